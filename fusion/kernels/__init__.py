"""The numba core: arrays in, arrays out, nothing checked. docs/filter.md derives the equations."""
