"""Experts check a sample of the judge's scores, blind, and their answers correct it."""
