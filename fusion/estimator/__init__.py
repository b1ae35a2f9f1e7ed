"""The error-state Kalman filter. docs/architecture.md follows a sample through it."""
