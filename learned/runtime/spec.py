"""How a network is to be fed, and what its output means."""

from dataclasses import dataclass

OUTPUT_PERIOD = 0.1  # s between the outputs of a sequence network


@dataclass(frozen=True)
class Spec:
    """Every `stride` samples at `rate` Hz, the network gives the mean velocity over the last `window`.

    kind: "window" sees each window alone. "sequence" runs along the samples and carries a state.
        "polar" is a window network that gives distance and change of heading.
    frame: the axes of input and output: "level" or "body".
    sigma: the error in m/s by axis, for whatever the network gives no covariance of.
    """

    kind: str = "window"
    rate: float = 200.0
    window: int = 200
    stride: int = 10
    frame: str = "level"
    sigma: tuple[float, ...] = (0.25, 0.25, 0.2)
