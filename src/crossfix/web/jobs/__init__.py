"""Background work: triage, searches and the judge."""
