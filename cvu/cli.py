"""The `cvu` command. Heavy modules are imported inside the commands, so that --help is instant."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from cvu.errors import InputError

Pairs = Sequence[tuple[str, str]]

notebooks_argument = click.argument("notebooks", nargs=-1, metavar="[NOTEBOOK]...")
parameter_option = click.option(
    "-p",
    "--parameter",
    "pairs",
    nargs=2,
    multiple=True,
    metavar="NAME VALUE",
    help="backbones, study, epsilon, template, n_boot, device, precision, batch_size, or a notebook's own.",
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cvu")
def cvu() -> None:
    """Conditional visual evidence utility: rerun the study on any model.

    A NOTEBOOK is a number, a name or a path. None means the paper's (00 to 07), and `all` adds the rest.
    """


@cvu.command()
@notebooks_argument
@parameter_option
@click.option("--out", type=Path, default="results", show_default=True, metavar="DIR", help="Where the results go.")
@click.option("--repeat", type=Path, metavar="FILE", help="Repeat the run that a provenance.json describes.")
def run(notebooks: Sequence[str], pairs: Pairs, out: Path, repeat: Path | None) -> None:
    """Score what is missing, then execute the notebooks in order."""
    from cvu import execution, provenance, runner

    given, record = dict(pairs), None
    if repeat:
        record = provenance.read(repeat)
        given, notebooks = provenance.parameters_of(record, repeat) | given, notebooks or record["notebooks"]
    try:
        runner.run(given, execution.select(notebooks), out, record)
    except execution.NotebookFailed as error:
        raise click.ClickException(str(error)) from None


@cvu.command()
@notebooks_argument
@parameter_option
@click.option("--fresh", is_flag=True, help="Encode a preset even where its scores are shipped.")
@click.option("--ship", is_flag=True, help="Also write a preset's tables to the project's data/scores.")
def score(notebooks: Sequence[str], pairs: Pairs, fresh: bool, ship: bool) -> None:
    """Only fill the score store, for the notebooks given."""
    from cvu import execution, runner

    chosen = execution.select(notebooks)
    runner.score(runner.common_parameters(dict(pairs), chosen), chosen, fresh=fresh, ship=ship)


@cvu.command()
@click.argument("folder", type=Path, metavar="DIR")
@notebooks_argument
@parameter_option
def export(folder: Path, notebooks: Sequence[str], pairs: Pairs) -> None:
    """Write the pictures, queries, scenes, scores and raw rows to DIR."""
    from cvu import execution, export, runner

    chosen = execution.select(notebooks)
    export.export(runner.common_parameters(dict(pairs), chosen), chosen, folder)


@cvu.command()
def verify() -> None:
    """Check the frozen protocol and the shipped scores against their hashes."""
    from cvu import protocol

    checks = protocol.verify()
    failed = checks[checks["status"] != "ok"]
    for item, _, status in failed.itertuples(index=False):
        click.echo(f"{item} {status}", err=True)
    click.echo(f"{len(checks) - len(failed)} of {len(checks)} hashes match.")
    sys.exit(1 if len(failed) else 0)


@cvu.command("notebooks")
@click.argument("folder", type=Path, metavar="DIR")
def copy_notebooks(folder: Path) -> None:
    """Copy the notebooks to DIR, to edit them in JupyterLab."""
    from cvu.files import NOTEBOOKS, write_atomically

    files = {path.name: path.read_bytes() for path in [*NOTEBOOKS.glob("[0-9]*"), NOTEBOOKS / "jupytext.toml"]}
    if taken := sorted(name for name in files if (folder / name).exists()):
        raise InputError(f"{folder / taken[0]} exists, and would be overwritten. Choose an empty folder.")
    for name, content in files.items():
        write_atomically(folder / name, content)
    click.echo(f"Copied the notebooks. Open them with `jupyter lab {folder}`.")


def main(arguments: Sequence[str] | None = None) -> None:
    log = logging.getLogger("cvu")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        cvu.main(arguments, prog_name="cvu")
    except InputError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
