"""What a whole log shows of its own clocks and mounting."""
