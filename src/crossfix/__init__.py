"""Find where a disaster photo was taken."""
