"""The `cvu` command. Heavy modules are imported inside the commands, so that --help is instant."""

import os
import shlex
import sys
import uuid
from collections.abc import Sequence
from pathlib import Path

import click

from cvu._io.errors import OUT_OF_MEMORY, InputError, not_utf8
from cvu._io.files import COMMAND_VARIABLE, NOTEBOOKS, write_atomically
from cvu.runner.cli._interrupts import stopping_as_on_ctrl_c

Pairs = Sequence[tuple[str, str]]
Files = Sequence[Path]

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
    files: Files,
    out: Path,
    repeat: Path | None,
    jobs: int,
    figure_width: str | None,
) -> None:
    """Execute the notebooks, in order by default. They score what is missing."""
    from cvu.runner.cli import arguments, repeating, running
    from cvu.runner.cli.notebooks import select

    given = arguments.gather(files, pairs)
    tasks = repeating.tasks(repeat, notebooks) if repeat else [repeating.Task(each) for each in select(notebooks)]
    running.run(tasks, arguments.checked(given, [task.notebook for task in tasks]), out, jobs, figure_width)


@cvu.command()
@notebooks_argument
@parameter_option
@file_option
@click.option("--fresh", is_flag=True, help="Encode a preset even where its scores are shipped.")
@click.option("--ship", is_flag=True, help="Also write a preset's tables to the project's data/scores.")
@click.option("--design", "designs", multiple=True, metavar="NAME", help="One further design, such as photographs.")
def score(
    notebooks: Sequence[str], pairs: Pairs, files: Files, fresh: bool, ship: bool, designs: Sequence[str]
) -> None:
    """Only fill the score store, for the notebooks given."""
    from cvu.runner.cli import arguments, scoring
    from cvu.runner.cli.notebooks import select

    chosen = select(notebooks)
    scoring.score(arguments.checked(arguments.gather(files, pairs), chosen), chosen, designs, fresh=fresh, ship=ship)


@cvu.command()
@click.argument("folder", type=Path, metavar="DIR")
@notebooks_argument
@parameter_option
@file_option
def export(folder: Path, notebooks: Sequence[str], pairs: Pairs, files: Files) -> None:
    """Write the pictures, queries, scenes, scores and raw rows to DIR."""
    from cvu.runner.cli import arguments, exporting
    from cvu.runner.cli.notebooks import select

    if str(folder).isdecimal() or str(folder) == "all":
        click.echo(f"The first argument is the folder, so this exports to {folder}/.", err=True)
    chosen = select(notebooks)
    exporting.export(arguments.checked(arguments.gather(files, pairs), chosen), chosen, folder)


@cvu.command()
@click.argument("out", type=Path)
@click.argument("folders", type=Path, nargs=-1, required=True, metavar="DIR...")
def collect(out: Path, folders: Sequence[Path]) -> None:
    """Stack the tables of several runs into OUT/tables."""
    from cvu.runner.cli import collecting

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

    from cvu.runner.cli.notebooks import shipped

    files = {f"{each.name}.ipynb": nbformat.writes(each.read()).encode() for each in shipped()}  # a wheel lacks one
    paths = [*NOTEBOOKS.glob("[0-9]*"), NOTEBOOKS / "template.py", NOTEBOOKS / "jupytext.toml"]
    files |= {path.name: path.read_bytes() for path in paths}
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
