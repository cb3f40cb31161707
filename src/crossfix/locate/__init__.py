"""From a photo to a few places, with evidence and a confidence."""
