"""The `cvu` command. Heavy modules are imported inside the commands, so that --help is instant."""

import logging
import os
import shlex
import sys
import uuid
from collections.abc import Sequence
from pathlib import Path

import click

from cvu._io.errors import OUT_OF_MEMORY, InputError, not_utf8
from cvu._io.files import COMMAND_VARIABLE, NOTEBOOKS, write_atomically
from cvu.cli._interrupts import stopping_as_on_ctrl_c

Pairs = Sequence[tuple[str, str]]

notebooks_argument = click.argument("notebooks", nargs=-1, metavar="[NOTEBOOK]...")
parameter_option = click.option(
    "-p",
    "--parameter",
    "pairs",
    nargs=2,
    multiple=True,
    metavar="NAME VALUE",
    help="backbones, base, study, seed, epsilon, template, wordings, n_boot, device, precision, batch_size, "
    "or a notebook's own.",
)
file_option = click.option(
    "-f", "--parameters-file", "files", type=Path, multiple=True, metavar="FILE", help="Parameters in YAML. -p wins."
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cvu")
def cvu() -> None:
    """Conditional visual evidence utility: rerun the study on any model.

    A NOTEBOOK is a number, a name, or the path of an .ipynb or a jupytext .py.
    None means the paper's (00 to 07), and `all` adds the rest.
    """


@cvu.command()
@notebooks_argument
@parameter_option
@file_option
@click.option("--out", type=Path, default="results", show_default=True, metavar="DIR", help="Where the results go.")
@click.option("--repeat", type=Path, metavar="FILE", help="Repeat the run that a provenance.json describes.")
@click.option("--jobs", "-j", type=click.IntRange(min=1), default=1, metavar="N", help="Execute N notebooks at once.")
@click.option("--figure-width", metavar="PT", help="Lay the figures out for a column, such as 237 pt.")
def run(
    notebooks: Sequence[str],
    pairs: Pairs,
    out: Path,
    repeat: Path | None,
    files: Sequence[Path] = (),
    jobs: int = 1,
    figure_width: str | None = None,
) -> None:
    """Score what is missing, then execute the notebooks, in order by default."""
    from cvu.cli import arguments, kernel, pipeline, provenance, repeating
    from cvu.cli.notebooks import select

    given, record = arguments.gather(files, pairs), provenance.read(repeat) if repeat else None
    paths = select(notebooks or (record["notebooks"] if record else ()))
    recorded = repeating.recorded_parameters(record, repeat, paths) if record and repeat else {}
    try:
        pipeline.run(recorded | given, paths, out, record, overriding=given, jobs=jobs, figure_width=figure_width)
    except kernel.NotebookFailed as error:
        raise click.ClickException(str(error)) from None


@cvu.command()
@notebooks_argument
@parameter_option
@file_option
@click.option("--fresh", is_flag=True, help="Encode a preset even where its scores are shipped.")
@click.option("--ship", is_flag=True, help="Also write a preset's tables to the project's data/scores.")
@click.option("--design", "designs", multiple=True, metavar="NAME", help="One further design, such as photographs.")
def score(
    notebooks: Sequence[str],
    pairs: Pairs,
    fresh: bool,
    ship: bool,
    files: Sequence[Path] = (),
    designs: Sequence[str] = (),
) -> None:
    """Only fill the score store, for the notebooks given."""
    from cvu.cli import arguments, pipeline
    from cvu.cli.notebooks import declared_backbones, declared_photos, select

    paths, given = select(notebooks), arguments.gather(files, pairs)
    parameters, included = arguments.common_parameters(given, paths), declared_backbones(paths, given)
    pipeline.score(
        parameters,
        paths,
        fresh=fresh,
        ship=ship,
        named_designs=designs,
        included=included,
        photos=declared_photos(paths, given),
    )


@cvu.command()
@click.argument("folder", type=Path, metavar="DIR")
@notebooks_argument
@parameter_option
@file_option
def export(folder: Path, notebooks: Sequence[str], pairs: Pairs, files: Sequence[Path] = ()) -> None:
    """Write the pictures, queries, scenes, scores and raw rows to DIR."""
    from cvu.cli import arguments, exporting
    from cvu.cli.notebooks import select

    if str(folder).isdecimal() or str(folder) == "all":
        click.echo(f"The first argument is the folder, so this exports to {folder}/.", err=True)
    paths = select(notebooks)
    exporting.export(arguments.common_parameters(arguments.gather(files, pairs), paths), paths, folder)


@cvu.command()
@click.argument("out", type=Path)
@click.argument("folders", type=Path, nargs=-1, required=True, metavar="DIR...")
def collect(out: Path, folders: Sequence[Path]) -> None:
    """Stack the tables of several runs into OUT/tables."""
    from cvu.cli import collecting

    collecting.collect(out, folders)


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
    """Copy the notebooks and a template to DIR, to edit them."""
    import nbformat

    from cvu.cli.notebooks import read, shipped

    files = {
        path.name: path.read_bytes()
        for path in [*NOTEBOOKS.glob("[0-9]*"), NOTEBOOKS / "template.py", NOTEBOOKS / "jupytext.toml"]
    }
    files |= {f"{path.stem}.ipynb": nbformat.writes(read(path)).encode() for path in shipped() if path.suffix == ".py"}
    if taken := sorted(name for name in files if (folder / name).exists()):
        raise InputError(f"{folder / taken[0]} exists, and would be overwritten. Choose an empty folder.")
    for name, content in files.items():
        write_atomically(folder / name, content)
    click.echo(
        f"Copied the notebooks, and template.py to start your own from.\n"
        f"Edit them:   jupyter lab {shlex.quote(str(folder))}\n"
        f"Run a copy:  cvu run {shlex.quote(str(folder / 'template.py'))}\n"
        "Give the path of the .py or .ipynb that you edited. A bare number runs the original."
    )


def main(arguments: Sequence[str] | None = None) -> None:
    log = logging.getLogger("cvu")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    os.environ[COMMAND_VARIABLE] = uuid.uuid4().hex
    try:
        with stopping_as_on_ctrl_c():
            cvu.main(arguments, prog_name="cvu")
    except (InputError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except UnicodeEncodeError as error:
        click.echo(f"Error: {not_utf8(error.object)}", err=True)
        sys.exit(2)
    except MemoryError:
        click.echo(f"Error: {OUT_OF_MEMORY}", err=True)
        sys.exit(1)
    finally:
        del os.environ[COMMAND_VARIABLE]
