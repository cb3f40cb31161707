"""Compare a photo with a view: match their patches, and verify the geometry of the matches."""
