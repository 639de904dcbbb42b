"""Folders of results. A kernel's `journal` notes what it ran, as an entry of `provenance`, and `adding` saves both."""
