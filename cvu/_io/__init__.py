"""Plumbing: reading and writing files, checking settings, and wording errors."""
