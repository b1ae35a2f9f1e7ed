"""Optional dependencies, and how to get them."""

from importlib.util import find_spec


def require(extra: str, *modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise ModuleNotFoundError(
                f'this needs {module}: pip install "fusion-nav[{extra}]", '
                f'or in a clone, pip install ".[{extra}]"',
                name=module,
            )
