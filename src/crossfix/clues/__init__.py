"""Find the places that a caption, or the text in a picture, points to."""
