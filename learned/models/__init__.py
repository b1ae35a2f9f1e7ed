"""The torch networks, one file per family."""
