"""Tell the user what is going on, where they are looking."""

import io
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from typing import TextIO

from tqdm import tqdm


def is_unattended() -> bool:
    """Whether this is a kernel that nobody can type into, as under papermill."""
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    return getattr(shell, "parent_header", {}).get("content", {}).get("allow_stdin") is False


@cache
def _terminal() -> TextIO:
    try:
        descriptor = sys.stderr.fileno()  # a kernel gives the one that it was started with
    except io.UnsupportedOperation:  # it has not taken that over
        descriptor = 2
    return open(descriptor, "w", buffering=1, errors="backslashreplace", closefd=False)


@contextmanager
def in_view() -> Iterator[None]:
    """In an unattended kernel, what is printed goes to the terminal at once, and stays out of the saved notebook."""
    if not is_unattended():
        yield
        return
    warnings.filterwarnings("ignore", "IProgress not found")  # libraries ask for a widget, where none would be seen
    with redirect_stdout(_terminal()), redirect_stderr(_terminal()):
        yield


def tell(text: str) -> None:
    with in_view():
        tqdm.write(text, file=sys.stderr)  # above a progress bar, if there is one


def duration(seconds: float) -> str:
    """
    >>> duration(20), duration(1500), duration(9000)
    ('under two minutes', 'about 25 minutes', 'about 2.5 hours')
    """
    if seconds < 120:
        return "under two minutes"
    if seconds < 7200:
        return f"about {seconds / 60:.0f} minutes"
    return f"about {seconds / 3600:,.1f} hours"
