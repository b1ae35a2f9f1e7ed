"""The device to train on, and the other processes that `torchrun` started."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import distributed

from learned.training.cpu_layers import QuickerLayers


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    rank: int = 0
    processes: int = 1

    @property
    def name(self) -> str:
        if self.device.type == "cuda":
            one = torch.cuda.get_device_name(self.device)
        else:
            one = f"CPU, {torch.get_num_threads()} threads"
        return one if self.processes == 1 else f"{self.processes} × {one}"

    def mixed_precision(self) -> AbstractContextManager[object]:
        """bfloat16 where the hardware has it; emulated, it would be slower than float32."""
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = torch.cpu._is_avx512_bf16_supported()
        return torch.autocast(self.device.type, torch.bfloat16, enabled=native)

    def quicker_layers(self) -> AbstractContextManager[object]:
        return QuickerLayers() if self.device.type == "cpu" else nullcontext()

    def agreed(self, value: float) -> float:
        """The first process's value, so that all take the same decision."""
        if self.processes == 1:
            return value
        shared = torch.tensor(value, dtype=torch.float64, device=self.device)
        distributed.broadcast(shared, 0)
        return shared.item()

    @contextmanager
    def one_first(self) -> Iterator[None]:
        """On each machine, one process does the work, and the others then find it done."""
        leads = int(os.environ.get("LOCAL_RANK", 0)) == 0
        if self.processes > 1 and not leads:
            distributed.barrier()
        yield
        if self.processes > 1 and leads:
            distributed.barrier()


@contextmanager
def claim(device: str | None) -> Iterator[Hardware]:
    """CUDA when it is present, unless `device` says otherwise."""
    if device is not None and not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise ValueError(f"device is {device!r}; expected cpu, cuda or cuda:N.")
    chosen = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    if chosen.type == "cuda":
        if not torch.cuda.is_available():
            raise ValueError("torch finds no CUDA device. Install its CUDA build, or train on the CPU.")
        chosen = torch.device("cuda", int(os.environ.get("LOCAL_RANK", chosen.index or 0)))
        torch.cuda.set_device(chosen)
    joins = int(os.environ.get("WORLD_SIZE", 1)) > 1 and not distributed.is_initialized()
    if joins:
        patience = timedelta(hours=2)  # the others wait while one process prepares the data
        distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo", timeout=patience)
    try:
        with torch.random.fork_rng([chosen.index] if chosen.type == "cuda" else []):
            if distributed.is_initialized():
                yield Hardware(chosen, distributed.get_rank(), distributed.get_world_size())
            else:
                yield Hardware(chosen)
    finally:
        if joins:
            distributed.destroy_process_group()
