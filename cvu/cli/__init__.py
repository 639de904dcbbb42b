"""The `cvu` command: `commands` reads the command line, and `pipeline` runs the notebooks through `kernel`."""

from cvu.cli.commands import main

__all__ = ["main"]
