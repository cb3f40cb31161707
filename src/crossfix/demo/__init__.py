"""A synthetic town, to try crossfix without any data."""
