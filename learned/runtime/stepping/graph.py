"""The nodes and weights in an ONNX file's bytes. The `onnx` package is too heavy for the base install."""

import struct
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

# The field numbers and type codes are those of onnx.proto.
DTYPES = {1: "<f4", 6: "<i4", 7: "<i8", 9: "?", 10: "<f2", 11: "<f8"}
_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


class Node(NamedTuple):
    operator: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, Any]


def read_graph(content: bytes) -> tuple[list[Node], dict[str, np.ndarray]]:
    """The nodes in the order that they run, and the weights by name."""
    graph = _fields(_fields(memoryview(content))[7][0])
    nodes = [
        Node(_texts(node[4])[0], _texts(node[1]), _texts(node[2]), dict(map(_attribute, node[5])))
        for node in map(_fields, graph[1])
    ]
    return nodes, {_texts(tensor[8])[0]: _array(tensor) for tensor in map(_fields, graph[5])}


def _attribute(message: memoryview) -> tuple[str, Any]:
    fields = _fields(message)
    (name,) = _texts(fields[1])
    if fields[2]:
        return name, struct.unpack("<f", fields[2][0])[0]
    if fields[5]:
        return name, _array(_fields(fields[5][0]))
    return name, fields[3][0] if fields[3] else fields[8]


def _array(tensor: dict[int, list[Any]]) -> np.ndarray:
    return np.frombuffer(tensor[9][0], DTYPES[tensor[2][0]]).reshape(tensor[1])


def _texts(values: list[memoryview]) -> list[str]:
    return [str(value, "utf-8") for value in values]


def _fields(message: memoryview) -> dict[int, list[Any]]:
    """A protobuf message's values by field number: integers, or bytes for all else."""
    fields: dict[int, list[Any]] = defaultdict(list)
    at = 0
    while at < len(message):
        key, at = _varint(message, at)
        number, kind = divmod(key, 8)
        if kind == _VARINT:
            value, at = _varint(message, at)
            fields[number].append(value - (value >> 63 << 64))
        else:
            size, at = _varint(message, at) if kind == _BYTES else (_FIXED_SIZES[kind], at)
            fields[number].append(message[at : at + size])
            at += size
    return fields


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while message[at] > 127:
        value |= (message[at] & 127) << shift
        at, shift = at + 1, shift + 7
    return value | message[at] << shift, at + 1
