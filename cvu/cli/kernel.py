"""Execute one notebook with papermill, in a kernel of this interpreter."""

import asyncio
import logging
import os
import tempfile
import threading
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from traitlets import default

from cvu._io.errors import OUT_OF_MEMORY, InputError
from cvu._io.files import OUTPUT_VARIABLE
from cvu._record import REPORT_VARIABLE
from cvu.cli import notebooks

_LONGEST_SOCKET_FOLDER = 95  # macOS allows 103 bytes for the whole path of a socket
# Our matrices gain little from threads. With one each, kernels share the cores, and no sum depends on their number.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1"}


class NotebookFailed(RuntimeError):
    """A cell raised something other than a user's mistake."""


def _kernel_manager(variables: dict[str, str], sockets: Path, stop: threading.Event) -> type[AsyncKernelManager]:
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
            await super().start_kernel(**options, env=_ONE_THREAD | os.environ | variables)
            self.watcher = asyncio.create_task(self._kill_when_stopped())

        async def _kill_when_stopped(self) -> None:
            while not stop.is_set():
                await asyncio.sleep(0.1)
            if self.provisioner:
                await self.provisioner.kill()

        async def cleanup_resources(self, restart: bool = False) -> None:  # type: ignore[override]
            if self.watcher:
                self.watcher.cancel()
                await asyncio.wait([self.watcher])
            await super().cleanup_resources(restart)

    return ThisInterpreter


def execute(
    path: Path,
    parameters: dict[str, Any],
    output: Path,
    *,
    report: Path | None = None,
    stop: threading.Event | None = None,
    environment: dict[str, str] | None = None,
) -> nbformat.NotebookNode:
    """Run a notebook in the current folder. Tables and figures go under `output`, and its runs into `report`.

    Another thread can set `stop`, which kills the kernel.
    """
    variables = {OUTPUT_VARIABLE: str(output), REPORT_VARIABLE: str(report or ""), **(environment or {})}
    logging.getLogger("papermill").setLevel(logging.ERROR)
    sockets = tempfile.TemporaryDirectory(prefix="cvu-")
    saved = Path(sockets.name, "executed.ipynb")
    try:
        notebook = papermill.execute_notebook(
            notebooks.read(path),
            saved,
            parameters=notebooks.parameters_for(path, parameters),
            kernel_name="python3",
            language="python",
            progress_bar=False,
            request_save_on_cell_execute=False,
            kernel_manager_class=_kernel_manager(variables, Path(sockets.name), stop or threading.Event()),
            shutdown_kernel="immediate",
            extra_arguments=["--IPKernelApp.log_level=CRITICAL"],
        )
    except papermill.PapermillExecutionError as error:
        mistakes: list[type] = [InputError, *InputError.__subclasses__()]
        if error.ename in [kind.__name__ for kind in mistakes]:  # only its name comes back from the kernel
            raise InputError(error.evalue) from None
        if error.ename == MemoryError.__name__:
            raise NotebookFailed(f"{path.stem} failed. {OUT_OF_MEMORY}") from None
        reason = "" if error.traceback else _last_printed(saved)  # IPython only prints a magic's error
        raise NotebookFailed(f"{path.stem} failed.\n{str(error).rstrip()}\n{reason}".rstrip()) from None
    except DeadKernelError:
        raise NotebookFailed(f"The kernel died in {path.stem}. It may have run out of memory.") from None
    finally:
        sockets.cleanup()
    _refuse_early_exit(path, notebook)
    return tidy(notebook)


def _last_printed(path: Path) -> str:
    cells = nbformat.read(path, as_version=4).cells
    return "".join([output.text for cell in cells for output in cell.get("outputs", []) if "text" in output][-1:])


def _refuse_early_exit(path: Path, notebook: nbformat.NotebookNode) -> None:
    """papermill stops at sys.exit(), and calls that a success."""
    for cell in notebook.cells:
        errors = [output.ename for output in cell.get("outputs", []) if output.output_type == "error"]
        if errors and "raises-exception" not in cell.metadata.get("tags", []):
            raise NotebookFailed(f"{path.stem} failed: {errors[0]} stopped it at In [{cell.execution_count}].")


def tidy(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """Drop timings, paths and random ids, so that the same results give the same bytes."""
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    notebook.metadata = nbformat.from_dict({"kernelspec": kernel, "language_info": {"name": "python"}})
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        cell.metadata = {"tags": cell.metadata["tags"]} if cell.metadata.get("tags") else {}
    return notebook
