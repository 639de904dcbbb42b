"""Run notebooks side by side. The work is in their kernels, so a thread that waits for each is enough."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from papermill.iorw import local_file_io_cwd

T = TypeVar("T")


def run_all(tasks: Sequence[Callable[[threading.Event], T]], jobs: int) -> list[T]:
    """Tasks start in order, and their results keep it. Each is given an event, and has to end soon after that is set.

    A failure or an interrupt sets it. It is raised when all have ended, so that nothing is left running.
    """
    stop, failures = threading.Event(), []

    def attempt(task: Callable[[threading.Event], T]) -> list[T]:
        try:
            return [] if stop.is_set() else [task(stop)]
        except BaseException as error:
            failures.append(error)
            stop.set()
            return []

    # papermill keeps the current folder in a global, which overlapping notebooks would leave set.
    with local_file_io_cwd(), ThreadPoolExecutor(jobs) as pool:
        try:
            results = [result for done in pool.map(attempt, tasks) for result in done]
        finally:
            stop.set()
    if failures:
        raise failures[0]  # the others were stopped by it
    return results
