"""Plumbing inside a notebook's kernel: which cells have run, what papermill has injected, and which cells to skip."""
