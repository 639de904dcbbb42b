"""`cvu run --repeat`: give each notebook what it ran with, except what it set for itself, which is checked."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from cvu.cli import provenance
from cvu.cli.notebooks import own_parameters_of_any
from cvu.cli.provenance import Record
from cvu.display.prose import listed
from cvu.experiment import Experiment
from cvu.study import paper_study

log = logging.getLogger("cvu")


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


def check(record: Record, notebook: Path, runs: Sequence[Record], withheld: Collection[str]) -> None:
    """Refuse if a backbone, or a setting that was left to the notebook, is not what it was. The main run is first."""
    entry = provenance.entry_of(record, notebook)
    before = provenance.as_it_ran(record, entry)
    own = sorted(provenance.differences(before, runs[0]) & set(withheld))
    earlier = [before, *(record | run for run in entry.get("runs", ()))]
    changed = {name for then in earlier for now in runs for name in provenance.changed_backbones(then, now)}
    provenance.refuse_to_repeat(sorted(changed) or [f"the {name} in {notebook}" for name in own])


def check_inputs(record: Record | None, notebook: Path, inputs: dict[str, str]) -> None:
    before = provenance.entry_of(record, notebook).get("inputs", {})
    provenance.refuse_to_repeat([name for name, identity in inputs.items() if before.get(name, identity) != identity])


def compare_wordings(record: Record, command: Record) -> None:
    """A slow backbone brings whichever wordings are stored, and those may have changed."""
    before = {each["name"]: each.get("wordings") for each in record["backbones"]}
    for each in command["backbones"]:
        if (then := before.get(each["name"])) and each.get("wordings", then) != then:
            log.warning(
                "%s had the wordings %s, and now has %s. Add -p wordings %s for the same tables.",
                *(each["name"], listed(then), listed(each["wordings"]), ",".join(then)),
            )
