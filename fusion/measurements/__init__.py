"""Measurement models, one file per kind of sensor."""
