"""`cvu run --repeat`: give each notebook what it ran with, except what it set for itself, which is checked."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from cvu.cli import provenance
from cvu.cli.notebooks import own_parameters_of_any
from cvu.cli.provenance import Record
from cvu.experiment import Experiment
from cvu.study import paper_study


def recorded_parameters(record: Record, path: Path, notebooks: Sequence[Path]) -> dict[str, Any]:
    """Without those that belong to other notebooks, or that each of these sets for itself."""
    owned = own_parameters_of_any(notebooks)
    own = {name: value for name, value in record["notebook_parameters"].items() if name in owned}
    recorded = provenance.parameters_of(record | {"notebook_parameters": {}}, path)
    left = owned | set.intersection(*(set_by(record, notebook) for notebook in notebooks))
    if "study" in left and record["study"]["seed"] != paper_study().seed:  # given beside a notebook's own study
        recorded["seed"] = record["study"]["seed"]
    return {name: value for name, value in recorded.items() if name not in left} | own


def set_by(record: Record | None, notebook: Path) -> set[str]:
    return set(provenance.entry_of(record, notebook).get("set_by_notebook", ()))


def settings_for(record: Record | None, notebook: Path, command: Experiment) -> dict[str, Any]:
    """Every shared parameter, defaults too, since the notebook's own defaults may be others.

    Empty if the record does not say what this notebook ran with, as those of the first release do not.
    """
    entry = provenance.entry_of(record, notebook)
    if not (entry.get("sha256") and entry["runs"]):
        return {}
    seed = {"seed": command.study.seed} if "study" in set_by(record, notebook) else {}  # otherwise the study has it
    return command.parameters.model_dump(mode="json") | seed


def check(record: Record, notebook: Path, main: Record, withheld: Collection[str]) -> None:
    """Refuse if a backbone, or a setting that was left to the notebook, is not what it was."""
    before = provenance.as_it_ran(record, provenance.entry_of(record, notebook))
    own = sorted(provenance.differences(before, main) & set(withheld))
    provenance.refuse_to_repeat(
        provenance.changed_backbones(before, main) or [f"the {name} in {notebook}" for name in own]
    )
