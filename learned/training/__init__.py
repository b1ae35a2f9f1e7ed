"""From recordings with truth to a prior's file."""
