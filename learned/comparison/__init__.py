"""Every architecture trained on the same data and budget, and scored beside the classical baselines."""
