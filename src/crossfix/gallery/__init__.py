"""The searchable places of an area: how they are stored, built and indexed."""
