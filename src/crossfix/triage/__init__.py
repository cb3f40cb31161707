"""Suggest what a photo shows, and find its reposts. Nothing is discarded."""

from crossfix.triage.assess import Assessment, Triage
from crossfix.triage.prompts import Kind

__all__ = ["Assessment", "Kind", "Triage"]
