"""Ordinary photographs as evidence: `folder` → `hiding` → `views` → `scoring` → `search`."""

from cvu.photos.folder import load_photo
from cvu.photos.hiding import CUES

__all__ = ["CUES", "load_photo"]
