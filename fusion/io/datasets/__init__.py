"""The public data sets' own layouts."""
