"""What docs/architecture.md says of the code. The layers are import contracts, in pyproject.toml."""

import ast
import inspect
import re

from fusion.kernels import algorithm
from tests.helpers import ROOT

PACKAGE = ROOT / "fusion"
FILTER_KERNELS = (
    "algorithm consider covariance delay gaussian_sum height imu_buffer kalman measurement propagation "
    "receiver robust speeds zupt"
)
FILTER_CODE = [
    *(PACKAGE / "kernels" / f"{name}.py" for name in FILTER_KERNELS.split()),
    *PACKAGE.glob("estimator/*.py"),
]
# Numbers that stand outside the table, and why none of them is tuning.
NOT_TUNING = {
    "ekf.py": {0.999, 10.0, 0.01, 0.02},  # a setting's default, the lowest rate, and the rehearsal's stamps
    "georeference.py": {515.0, 360.0},  # the fastest that a receiver reports, and a whole turn
    "initialization.py": {1e-3},  # it stands for zero
    "migration.py": {0.1},  # format 1's tick
    "propagation.py": {0.1, 5e-4},  # which steps are counted as tiny
    "replay.py": {0.25},  # the spacing of checkpoints
}


def test_the_package_has_few_loose_modules():
    assert len(list(PACKAGE.glob("*.py"))) <= 12


def test_the_algorithm_fits_on_a_screen():
    assert len(inspect.getsourcelines(algorithm.run.py_func)[0]) < 60


def test_one_module_touches_the_covariance():
    users = [path.name for path in PACKAGE.rglob("*.py") if '["P"]' in path.read_text("utf-8")]
    assert users == ["error_state.py"]


def test_each_tuning_constant_has_a_reason_and_is_used():
    rows = re.findall(r"(?m)^(\w+) = (.*)", (PACKAGE / "kernels" / "tuning.py").read_text("utf-8"))
    code = "".join(path.read_text("utf-8") for path in PACKAGE.rglob("*.py") if path.name != "tuning.py")
    assert 0 < len(rows) <= 35
    for name, rest in rows:
        assert re.fullmatch(r"[\d.]+ +# .{20,}", rest), name
        assert re.search(rf"\b{name}\b", code), name


def test_no_tuning_hides_elsewhere():
    """Halves and small whole numbers are arithmetic, and very small or large ones guard against rounding."""
    for path in FILTER_CODE:
        nodes = ast.walk(ast.parse(path.read_text("utf-8")))
        numbers = {
            node.value for node in nodes if isinstance(node, ast.Constant) and type(node.value) is float
        }
        chosen = {number for number in numbers if 1e-6 < number < 1e5} - {0.5, 1.0, 2.0, 3.0}
        assert chosen == NOT_TUNING.get(path.name, set()), path.name
