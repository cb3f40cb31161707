"""Pictures: reading them, and what their pixels and tags say."""
