from pathlib import Path


def is_published_take(path):
    return False


def split_of(path):
    return None
