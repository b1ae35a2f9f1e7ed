"""One live step of a prior's graph, as a single numba call.

A step is some 600 operations on a few dozen numbers each, and onnxruntime spends half a microsecond on
reaching each one. With the shapes fixed, the graph becomes a flat list of instructions instead.
"""
