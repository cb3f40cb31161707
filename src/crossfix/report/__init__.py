"""Charts, maps and pages that work without a network."""
