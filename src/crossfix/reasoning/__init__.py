"""Weigh a photo against a place over the indicators, and measure how far raters agree."""
