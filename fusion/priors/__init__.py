"""The path from raw samples to a velocity regressor, and back to the filter."""
