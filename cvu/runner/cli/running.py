"""`cvu run`: papermill in a loop, into a safe folder, with a report. Each kernel scores and records for itself."""

import ast
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import nbformat

from cvu._io.errors import InputError
from cvu._io.files import OUTPUT_VARIABLE
from cvu._io.progress import tell
from cvu.display._page import WIDTH_VARIABLE, figure_points
from cvu.parameters import SHARED
from cvu.runner.cli import jobs, kernel
from cvu.runner.cli.notebooks import Notebook
from cvu.runner.cli.repeating import Task
from cvu.runner.results import adding, private, provenance
from cvu.runner.results.folder import listing
from cvu.runner.results.journal import ENTRY_FILE_VARIABLE, EntryFile
from cvu.runner.results.provenance import Entry


def run(tasks: Sequence[Task], given: dict[str, Any], out: Path, n_jobs: int, figure_width: str | None) -> None:
    """`given` has the parameters of the command line, which win over any that a task repeats."""
    variables = {WIDTH_VARIABLE: str(figure_points(figure_width) or "")}
    for task in tasks:
        _refuse_secrets(task.parameters(given))
    tell_once = cache(tell)

    def execute(position: int, task: Task, control: jobs.JobControl) -> adding.Executed:
        def wait_and_announce() -> None:
            control.wait_for_slot()
            tell(f"[{position}/{len(tasks)}] {task.notebook.name}")

        notebook, parameters = task.notebook, task.parameters(given)
        output, entry_file = destination.work / str(position), destination.work / f"{position}.entry"
        entry = notebook.entry(parameters, task.folder)
        samples = task.before.samples if task.before else {}
        EntryFile(name=notebook.name, entry=entry, repeating=task.backbones(given), samples=samples).save(entry_file)
        own = {OUTPUT_VARIABLE: str(output), ENTRY_FILE_VARIABLE: str(entry_file)}
        with task.advising():
            announcing = control._replace(wait_for_slot=wait_and_announce)
            executed = kernel.execute(notebook, parameters, variables | own, task.folder, announcing)
        entry = EntryFile.read(entry_file).entry
        entry.has_finished = True
        _refuse_ignored(notebook, given, entry)
        task.check(entry, given)
        for caution in _cautions(executed):
            tell_once(caution)
        files = {name: (output / name).read_bytes() for name in listing(output)}
        files[f"notebooks/{notebook.name}.ipynb"] = f"{nbformat.writes(executed)}\n".encode()
        return adding.Executed(notebook.name, entry, files)

    with adding.opened(out) as (destination, earlier):
        executed = jobs.run_all([partial(execute, *each) for each in enumerate(tasks, start=1)], n_jobs)
        adding.add(destination, earlier, executed)
    tell(f"Done. Open {out / adding.REPORT}.")


def _refuse_secrets(parameters: dict[str, Any]) -> None:
    if secrets := [name for name, value in parameters.items() if private.is_secret(name, value)]:
        raise InputError(
            f"{', '.join(secrets)}: a parameter is written into the notebook, the report and provenance.json, so it "
            "cannot hold a key or a password. Have the notebook read that from the environment, with os.environ. "
            "If it is no secret, give it another name."
        )


def _refuse_ignored(notebook: Notebook, given: dict[str, Any], entry: Entry) -> None:
    """A sweep over a parameter that never reaches `start` would be one run, many times."""
    undeclared = SHARED - notebook.defaults.keys() if entry.runs else set()
    ignored = given.keys() & {*undeclared, *entry.unused} - provenance.CHANGE_NO_NUMBER
    reads = {node.id for node in notebook.syntax if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    if "seed" in reads - undeclared:  # it has a use of its own for that
        ignored -= {"seed"}
    if ignored:
        raise InputError(
            f"{notebook.path} did not run with the {', '.join(sorted(ignored))} that it was given. Declare each "
            "parameter in the cell tagged `parameters`, and pass it on unchanged: start(**parameters_in(globals()))."
        )


def _cautions(notebook: nbformat.NotebookNode) -> list[str]:
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return [output.data["text/plain"] for output in outputs if output.get("metadata", {}).get("cvu") == "run-caution"]
