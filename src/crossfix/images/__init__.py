"""Read pictures and videos, and interpret their pixels and tags."""
