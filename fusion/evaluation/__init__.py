"""Scoring a trajectory against truth; docs/evaluation.md states the protocol."""
