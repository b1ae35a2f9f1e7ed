"""A person on a route, carrying a device."""
