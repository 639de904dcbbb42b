"""The `cvu` command: `commands` reads the command line, and `pipeline` runs the notebooks through `kernel`."""

from cvu.cli.commands import (
    Pairs,
    copy_notebooks,
    cvu,
    export,
    main,
    notebooks_argument,
    parameter_option,
    run,
    score,
    verify,
)

__all__ = [
    "Pairs",
    "copy_notebooks",
    "cvu",
    "export",
    "main",
    "notebooks_argument",
    "parameter_option",
    "run",
    "score",
    "verify",
]
