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
    help="Set a parameter of the notebooks. You can give -p several times.",
)
file_option = click.option(
    "-f",
    "--parameters-file",
    "files",
    type=Path,
    multiple=True,
    metavar="FILE",
    help="Read parameters from a YAML file. A value given with -p overrides the one in the file.",
)
# A line that holds only \b tells click to leave the next paragraph as it is.
NOTEBOOKS_AND_PARAMETERS = """
A NOTEBOOK is a number such as 02, a name, or the path of an .ipynb file or a jupytext .py file. If you name none,
the command takes the paper's notebooks, 00 to 07. Write `all` for every notebook.

\b
These are the parameters that you will need most:
  backbones  The models to test, with commas between them. Each is a preset
             (siglip), a checkpoint (hf:./my-model) or a file of scores
             (mine.csv). The default is siglip,siglip2.
  study      A YAML file that changes the scenes or the queries.
  seed       The seed from which the scenes are drawn.
  epsilon    How far each cue has to lead for a swap to count as a reversal.
  n_boot     The number of bootstrap resamples behind each interval.

The others are base, template, wordings, device, precision and batch_size, and some notebooks have their own. The
repository's docs/reference.md describes them all.
"""


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cvu")
def cvu() -> None:
    """Rerun the study of conditional visual evidence utility, on its own models or on yours.

    Start with `cvu run`, which reproduces the paper in about a minute and writes results/report.html. To learn more
    about a command, type `cvu COMMAND --help`.
    """


@cvu.command(epilog=NOTEBOOKS_AND_PARAMETERS)
@notebooks_argument
@parameter_option
@file_option
@click.option(
    "--out", type=Path, default="results", show_default=True, metavar="DIR", help="Save the results in this folder."
)
@click.option("--repeat", type=Path, metavar="FILE", help="Repeat an earlier run. FILE is that run's provenance.json.")
@click.option("--jobs", "-j", type=click.IntRange(min=1), default=1, metavar="N", help="Run N notebooks at once.")
@click.option("--figure-width", metavar="PT", help="Draw the figures PT points wide, to fit a column of your paper.")
def run(
    notebooks: Sequence[str],
    pairs: Pairs,
    files: Files,
    out: Path,
    repeat: Path | None,
    jobs: int,
    figure_width: str | None,
) -> None:
    """Run notebooks, and save their tables, figures and a report.

    If a model has not scored the study's pictures yet, it does so first. Its scores are kept for later runs.

    \b
    Examples:
      cvu run                                    reproduce the paper
      cvu run 02 -p backbones mine.csv           test a file of scores
      cvu run 02 -p seed 1 --out runs/seed-1     draw other scenes
      cvu run 19 -p utilities table.csv -p costs 0.1
                                                 fit a policy to your evidence
    """
    from cvu.runner.cli import arguments, repeating, running
    from cvu.runner.cli.notebooks import select

    given = arguments.gather(files, pairs)
    tasks = repeating.tasks(repeat, notebooks) if repeat else [repeating.Task(each) for each in select(notebooks)]
    running.run(tasks, arguments.checked(given, [task.notebook for task in tasks]), out, jobs, figure_width)


@cvu.command(epilog=NOTEBOOKS_AND_PARAMETERS)
@notebooks_argument
@parameter_option
@file_option
@click.option("--fresh", is_flag=True, help="Run a preset's model even if its scores come with cvu.")
@click.option("--ship", is_flag=True, help="For maintainers: also write a preset's scores to data/scores.")
@click.option(
    "--design", "designs", multiple=True, metavar="NAME", help="Also score a built-in design, such as 'varied poses'."
)
def score(
    notebooks: Sequence[str], pairs: Pairs, files: Files, fresh: bool, ship: bool, designs: Sequence[str]
) -> None:
    """Score the pictures now, and run the notebooks later.

    Scoring is the slow part of a run, so you may want to do it in a job of its own. This command scores what the given
    notebooks need, and stores it where `cvu run` will find it.

    \b
    Example:
      cvu score -p backbones hf:./my-model
    """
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
    """Write the pictures and queries to DIR, to score elsewhere.

    Score each picture in DIR/crops.csv against each query in DIR/queries.csv, and save a table with the columns crop,
    query and logit. Then give that file to `cvu run` as a backbone. DIR also gets the scenes and the
    backbones' scores, in case you want to analyse them with other tools.

    Give the same study as you will give to `cvu run`. To include the further pictures of a later notebook, name that
    NOTEBOOK, or write `all`. `cvu run --help` explains the notebooks and the parameters.

    \b
    Example:
      cvu export stimuli -p study trial.yaml
    """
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
    """Combine the tables of several runs, as after a sweep.

    Each DIR is the results folder of one run. Tables of the same name are stacked into one file in OUT/tables, with a
    column for the run and for each parameter that differs between the runs.

    \b
    Example:
      cvu collect grid runs/*
    """
    from cvu.runner.cli import collecting

    collecting.collect(out, folders)


@cvu.command()
def verify() -> None:
    """Check that the study's plans and scores are unchanged.

    Each design was recorded with a hash before it was scored. This command compares the designs, the plans and the
    scores that come with cvu against their hashes.
    """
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
    """Copy the notebooks to DIR.

    You can edit the copies, or run them with papermill. DIR also gets template.py, a short notebook from which you
    can start your own.
    """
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
        "To run a copy, give the path of the .py or .ipynb file that you edited. A number alone runs the original."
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
