"""Activations: their settings, their gallery, closing and purging."""
