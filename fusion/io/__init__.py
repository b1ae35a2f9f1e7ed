from pathlib import Path


def read(path):
    from fusion.io.hdf5 import read_recording

    return read_recording(Path(path))
