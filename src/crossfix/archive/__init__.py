"""Records from exports and services, repaired into one archive."""
