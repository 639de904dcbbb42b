"""Execute one notebook with papermill, in a kernel of this interpreter."""

import asyncio
import logging
import os
import tempfile
from pathlib import Path
from typing import Any

import click
import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from traitlets import default

from cvu._io.errors import OUT_OF_MEMORY, InputError
from cvu._kernel.history import has_tag
from cvu.runner.cli.jobs import JobControl
from cvu.runner.cli.notebooks import Notebook
from cvu.runner.results import private

_LONGEST_SOCKET_FOLDER = 95  # macOS allows 103 bytes for the whole path of a socket
# Our matrices gain little from threads. With one each, kernels share the cores, and no sum depends on their number.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1"}
# Done while a kernel waits for a slot. Only for our notebooks, since a user's may set variables before it imports.
_IMPORTS = "--IPKernelApp.exec_lines=import cvu.notebook, cvu.plots"
_GRACE = 5  # seconds in which an interrupted kernel can store what it has scored


class NotebookFailed(click.ClickException):
    """A cell raised something other than a user's mistake."""


def _kernel_manager(
    variables: dict[str, str], cwd: Path, sockets: Path, control: JobControl
) -> type[AsyncKernelManager]:
    class ThisInterpreter(AsyncKernelManager):
        """Ignores installed kernelspecs, one of which could start another environment's Python."""

        watcher: asyncio.Task | None = None

        @default("kernel_spec_manager")
        def _without_installed_specs(self) -> KernelSpecManager:
            return KernelSpecManager(kernel_dirs=[])

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            # Another process can take a free TCP port before the kernel binds it. Socket files have no such race.
            if os.name == "posix" and len(os.fsencode(sockets)) <= _LONGEST_SOCKET_FOLDER:
                self.transport, self.ip = "ipc", str(sockets / "k")
            await super().start_kernel(**options | {"cwd": str(cwd), "env": _ONE_THREAD | os.environ | variables})
            try:
                control.wait_for_slot()
            except InterruptedError:
                await self.shutdown_kernel(now=True)
                raise
            self.watcher = asyncio.create_task(self._kill_when_stopped())

        async def _kill_when_stopped(self) -> None:
            while not control.stop.is_set():
                await asyncio.sleep(0.1)
            await self.interrupt_kernel()
            await asyncio.sleep(_GRACE)
            if self.provisioner:
                await self.provisioner.kill()

        async def cleanup_resources(self, restart: bool = False) -> None:  # type: ignore[override]
            if self.watcher:
                self.watcher.cancel()
                await asyncio.wait([self.watcher])
            await super().cleanup_resources(restart)

    return ThisInterpreter


def execute(
    notebook: Notebook, parameters: dict[str, Any], variables: dict[str, str], cwd: Path, control: JobControl
) -> nbformat.NotebookNode:
    """With these further environment `variables`. The kernel starts at once, and its cells wait for a slot."""
    logging.getLogger("papermill").setLevel(logging.ERROR)
    sockets = tempfile.TemporaryDirectory(prefix="cvu-")
    saved, name = Path(sockets.name, "executed.ipynb"), notebook.name
    try:
        executed = papermill.execute_notebook(
            ready_for(notebook, parameters),
            saved,
            parameters=parameters,
            kernel_name="python3",
            language="python",
            progress_bar=False,
            request_save_on_cell_execute=False,
            coalesce_streams=True,  # what is printed arrives in pieces that depend on the timing
            kernel_manager_class=_kernel_manager(variables, cwd, Path(sockets.name), control),
            shutdown_kernel="immediate",
            extra_arguments=["--IPKernelApp.log_level=CRITICAL", *([_IMPORTS] if notebook.is_shipped else [])],
        )
    except papermill.PapermillExecutionError as error:
        mistakes: list[type] = [InputError, *InputError.__subclasses__()]
        if error.ename in [kind.__name__ for kind in mistakes]:  # only its name comes back from the kernel
            raise InputError(error.evalue) from None
        if error.ename == MemoryError.__name__:
            raise NotebookFailed(f"{name} failed. {OUT_OF_MEMORY}") from None
        reason = "" if error.traceback else _last_printed(saved)  # IPython only prints a magic's error
        raise NotebookFailed(f"{name} failed.\n{str(error).rstrip()}\n{reason}".rstrip()) from None
    except DeadKernelError:
        raise NotebookFailed(f"The kernel died in {name}. It may have run out of memory.") from None
    finally:
        sockets.cleanup()
    _refuse_early_exit(name, executed)
    return tidy(executed, cwd)


def ready_for(notebook: Notebook, parameters: dict[str, Any]) -> nbformat.NotebookNode:
    """papermill injects after the first cell tagged `parameters`, unless it finds a cell of its own to replace."""
    node = notebook.read()
    if parameters:
        last = max(place for place, cell in enumerate(node.cells) if has_tag(cell, "parameters"))
        node.cells.insert(last + 1, nbformat.v4.new_code_cell(metadata={"tags": ["injected-parameters"]}))
    return node


def _last_printed(path: Path) -> str:
    cells = nbformat.read(path, as_version=4).cells
    return "".join([output.text for cell in cells for output in cell.get("outputs", []) if "text" in output][-1:])


def _refuse_early_exit(name: str, notebook: nbformat.NotebookNode) -> None:
    """papermill stops at sys.exit(), and calls that a success."""
    for cell in notebook.cells:
        errors = [output.ename for output in cell.get("outputs", []) if output.output_type == "error"]
        if errors and not has_tag(cell, "raises-exception"):
            raise NotebookFailed(f"{name} failed: {errors[0]} stopped it at In [{cell.execution_count}].")


def tidy(notebook: nbformat.NotebookNode, cwd: Path) -> nbformat.NotebookNode:
    """Drop timings, paths and random ids, so that the same results give the same bytes. Fold what is tagged so."""
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    notebook.metadata = nbformat.from_dict({"kernelspec": kernel, "language_info": {"name": "python"}})
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        if has_tag(cell, "injected-parameters"):
            cell.source = private.short_paths(cell.source, cwd)
        cell.metadata = {"tags": cell.metadata["tags"]} if cell.metadata.get("tags") else {}
        if has_tag(cell, "hide-input"):
            cell.metadata["jupyter"] = {"source_hidden": True}
    return notebook
