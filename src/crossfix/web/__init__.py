"""The web app of `crossfix serve`: an activation from upload to archive."""
