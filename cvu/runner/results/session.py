"""What a kernel can tell its journal when `cvu run` did not start it: which notebook this is, and where it ends."""

import multiprocessing
from typing import NamedTuple

from IPython import get_ipython
from IPython.core.interactiveshell import ExecutionResult

from cvu._io.files import fingerprint
from cvu._kernel import history, injected
from cvu._kernel.history import has_tag
from cvu.runner.results import private
from cvu.runner.results.provenance import Entry


def is_kernel() -> bool:
    """False in a script, and in a worker that a notebook has started."""
    return bool(get_ipython()) and not multiprocessing.parent_process()


def notebook(is_unattended: bool, saved: list[str]) -> tuple[str, Entry]:
    """Its name, and its entry before anything is loaded.

    Without a source it is known by its code or, if a person types that, by the first thing that it has `saved`.
    """
    given, source = injected.parameters(), history.source_file()
    if source:
        path = private.relative(source)
        digest = fingerprint(history.own_cells(history.read_cells(source)))
        return source.stem, Entry(source=path, sha256=digest, parameters=given, reads=[path])
    digest = fingerprint(history.own_cells_run() if is_unattended else saved[:1])
    return f"notebook-{digest[:8]}", Entry(source="", sha256=digest, parameters=given)


class LastCell(NamedTuple):
    code: str
    n_copies: int  # earlier cells may have the same code
    may_fail: bool

    def has_ended_with(self, result: ExecutionResult) -> bool:
        is_an_earlier_copy = 0 < history.cells_run().count(self.code) < self.n_copies
        if result.info.raw_cell.strip() != self.code or is_an_earlier_copy:
            return False
        was_interrupted = isinstance(result.error_in_exec, KeyboardInterrupt)
        return result.success or (self.may_fail and not was_interrupted)


def last_cell() -> LastCell | None:
    """Of those that papermill executes. It is None if the source is not known."""
    source = history.source_file()
    if not source:
        return None
    with_code = [cell for cell in history.read_cells(source) if cell.cell_type == "code" and cell.source.strip()]
    executed = [cell for cell in with_code if not has_tag(cell, "skip-execution", *history.PAPERMILLS_TAGS)]
    if not executed:
        return None
    code = [cell.source.strip() for cell in executed]
    return LastCell(code[-1], code.count(code[-1]), has_tag(executed[-1], "raises-exception"))


def code() -> str:
    """What has been run, as a jupytext source that takes the same parameters."""
    cells = history.cells_run()
    markers = ["# %%"] * len(cells)
    found = injected.find(cells, None)
    if found and found.values:
        values = private.without_secret_values(found.values)
        cells[found.place] = "\n".join(f"{name} = {value!r}" for name, value in values.items())
        for place in range(found.place + 1):  # any of these may have declared a parameter
            markers[place] = '# %% tags=["parameters"]'
    return "".join(f"{marker}\n{cell}\n\n" for marker, cell in zip(markers, cells))
