"""A gallery's map: reading and downloading it, looking names up in it, and drawing it."""
