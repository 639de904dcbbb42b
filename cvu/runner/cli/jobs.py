"""Run notebooks in order, or side by side. The work is in their kernels, so a thread that waits for each is enough."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from papermill.iorw import local_file_io_cwd

T = TypeVar("T")


class JobControl(NamedTuple):
    """What a task is given. It may get ready at once, such as by starting its kernel, while earlier ones still run."""

    wait_for_slot: Callable[[], None]  # to be called before its real work
    stop: threading.Event  # it has to end soon after this is set


def run_all(tasks: Sequence[Callable[[JobControl], T]], jobs: int) -> list[T]:
    """So many `jobs` work at once, in order, while one more gets ready. The results keep that order.

    A failure or an interrupt stops them all. It is raised when all have ended, so that nothing is left running.
    """
    stop, ended, failures = threading.Event(), threading.Condition(), []
    results: dict[int, T] = {}

    def attempt(position: int) -> None:
        def wait_for_slot() -> None:
            with ended:
                ended.wait_for(lambda: position < len(results) + jobs or stop.is_set())
            if stop.is_set():
                raise InterruptedError

        try:
            if not stop.is_set():
                results[position] = tasks[position](JobControl(wait_for_slot, stop))
        except BaseException as error:
            failures.append(error)
            stop.set()
        with ended:
            ended.notify_all()

    # papermill keeps the current folder in a global, which overlapping notebooks would leave set.
    with local_file_io_cwd(), ThreadPoolExecutor(jobs + 1) as pool:
        try:
            list(pool.map(attempt, range(len(tasks))))
        finally:
            stop.set()
    if failures:
        raise failures[0]  # the others were stopped by it
    return [results[position] for position in range(len(tasks))]
