"""A module for each stage of an activation. `urls` says who may call each view."""
