"""Opening and running a trained prior, without torch."""
