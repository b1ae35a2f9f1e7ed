"""The classical methods that the papers compare with."""

from learned.baselines.pdr import pdr
from learned.baselines.ridi import Ridi

__all__ = ["Ridi", "pdr"]
