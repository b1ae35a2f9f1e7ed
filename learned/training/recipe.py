"""How to train: ours, and the papers'."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

RECIPES = ("fast", "papers")


@dataclass(frozen=True)
class Augmentation:
    """Random changes to each training segment, beside a random heading. Zero turns one off.

    A spread is the largest log factor, up or down; a chance is the share of segments.
    """

    mirror: float = 0.5  # chance
    reverse: float = 0.05  # chance of playing backwards, which is much like walking backwards
    tempo: float = 0.15  # spread
    size: float = 0.15  # spread of all distances
    vigour: float = 0.2  # spread of the gait's bounce and sway, at the same mean speed
    harshness: float = 0.5  # spread of everything above the gait's own frequencies
    lever_arm: float = 0.05  # m, standard deviation of where the sensor sits
    drift: float = 0.2  # m/s, the largest smooth motion that is added
    wobble: float = 0.1  # chance of another segment's rotation on top
    gyro_gain: float = 0.2  # spread of the roll and pitch rates
    gyro_bias: float = 0.01  # rad/s, standard deviation
    accel_bias: float = 0.1  # m/s², likewise
    rattle: float = 0.0  # chance of a resonance, as of castors or a loose mount
    noise: float = 0.1  # m/s² a sample at most, and a fifth of it in rad/s
    # For the rigid network, on a robot that moves sideways about as freely as forwards:
    spin: float = 0.0  # chance of turning the IMU about the robot's up axis
    blend: float = 0.0  # chance of mixing with another segment

    @classmethod
    def none(cls) -> Augmentation:
        return cls(**dict.fromkeys(vars(cls()), 0.0))

    @classmethod
    def for_robots(cls) -> Augmentation:
        """No changes of gait: a vehicle that is played faster or larger no longer obeys its own physics."""
        errors = replace(cls.none(), gyro_bias=0.005, accel_bias=0.03, noise=0.05)
        return replace(errors, mirror=0.5, spin=1.0, blend=0.7)


@dataclass(frozen=True)
class Recipe:
    """Training ends after `steps`, or when its time is up. Left at None, they come from `epochs`."""

    name: str = "fast"
    head: str = "3d"
    standardize: bool = True
    batch_seconds: float = 128.0  # of data a step, on each process
    segment: float = 4.0  # s
    steps: int | None = None
    epochs: float = 300.0
    epoch_overlap: float = 1.0  # how many times an epoch shows each second of the data
    learning_rate: float = 1e-3
    weight_decay: float = 0.05
    gradient_clip: float = 1.0  # zero turns it off
    plateau_factor: float = 0.0  # the cut after ten epochs without gain; zero gives a cosine schedule
    averaging: float = 0.02  # the share of the run that the weights are averaged over
    source_balance: float = 0.5  # a source is drawn by its hours to this power
    loss: str = "horizons"  # or "papers"
    augmentation: Augmentation = field(default_factory=Augmentation)

    def __post_init__(self) -> None:
        for name in ("batch_seconds", "segment", "steps", "epochs", "epoch_overlap", "learning_rate"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise ValueError(f"{name} is {value}; expected a number above zero.")
        if self.loss not in ("horizons", "papers"):
            raise ValueError(f"loss is {self.loss!r}; expected 'horizons' or 'papers'.")

    @property
    def batch(self) -> int:
        """Segments a step."""
        return max(round(self.batch_seconds / self.segment), 1)

    @classmethod
    def preset(
        cls, name: str, architecture: str, platform: str = "pedestrian", fine_tuning: bool = False
    ) -> Recipe:
        """`fast`, which is ours, or `papers`, each as it applies to an architecture and a platform."""
        if fine_tuning:
            afresh = cls.preset(name, architecture, platform)
            return replace(afresh, learning_rate=afresh.learning_rate / 5)
        if name not in RECIPES:
            raise ValueError(f"there is no recipe {name!r}; choose from {', '.join(RECIPES)}.")
        recurrent = architecture in ("lstm", "lstm-plain", "ionet")
        if name == "fast":
            if architecture == "rigid":
                fast = cls(segment=24.0, batch_seconds=256, learning_rate=5e-3, weight_decay=0.3)
            elif architecture == "equivariant":
                fast = cls(segment=32.0, learning_rate=3e-3)
            else:
                fast = cls(learning_rate=3e-3 if recurrent or architecture == "tcn" else 1e-3)
            return replace(fast, augmentation=Augmentation.for_robots()) if platform == "rigid" else fast
        papers = cls(
            name="papers",
            head="2d",
            standardize=False,
            segment=1.0,
            epochs=100,
            epoch_overlap=20,
            learning_rate=1e-4,
            weight_decay=0.0,
            gradient_clip=0.0,
            plateau_factor=0.1,
            averaging=0.0,
            source_balance=1.0,
            loss="papers",
            augmentation=Augmentation.none(),
        )
        if architecture == "ionet":
            return replace(papers, batch_seconds=256, segment=2.0, learning_rate=1.5e-3)
        if recurrent or architecture in ("tcn", "equivariant"):
            sequences = replace(papers, batch_seconds=144, segment=2.0, epoch_overlap=4)
            return replace(sequences, learning_rate=3e-4, plateau_factor=0.75)
        return papers
