"""Have a vision-language model, the judge, compare a photo with a place on each indicator."""
