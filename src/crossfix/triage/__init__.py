"""Suggest what a photo or video shows, and find its reposts. Nothing is discarded."""

from crossfix.triage.assess import Assessment, Triage
from crossfix.triage.prompts import PictureKind

__all__ = ["Assessment", "PictureKind", "Triage"]
