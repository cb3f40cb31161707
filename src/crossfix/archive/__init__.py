"""Repair the records of exports and services, and merge them into one archive."""
