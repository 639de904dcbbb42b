"""The `cvu` command: `commands` reads the command line, and `running` runs the notebooks through `kernel`."""

from cvu.runner.cli.commands import main

__all__ = ["main"]
