"""Background work: triage, searches, second looks and the judge."""
