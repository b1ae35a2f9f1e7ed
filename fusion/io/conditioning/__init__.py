"""From what a file holds to a recording: stamps, units and bad rows, whatever the format."""
