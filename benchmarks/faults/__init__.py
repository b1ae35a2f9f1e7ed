"""What real sensors do, and what it costs at default settings. Each case yields rows of a table."""
