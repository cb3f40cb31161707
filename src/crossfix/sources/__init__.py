"""Where reference imagery comes from. A source is any iterable of `Picture`."""
