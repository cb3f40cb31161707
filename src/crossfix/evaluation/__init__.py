"""Measure how well photos are located, how good a judge is, and how far raters agree."""
