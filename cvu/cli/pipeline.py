"""`cvu run` and `cvu score`: score what is missing, execute the notebooks, and gather their results."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import nbformat

from cvu import _record
from cvu._io.errors import InputError
from cvu._io.files import file_sha256, write_atomically
from cvu.analysis import validity
from cvu.backbones import open_all, parse_all, score_all, shipped
from cvu.cli import collecting, kernel, outputs, provenance, results
from cvu.cli.arguments import common_parameters, require_used
from cvu.cli.notebooks import declared_designs, declared_files, declared_parameters
from cvu.experiment import Experiment, checked_design
from cvu.parameters import Parameters
from cvu.study import Study, designs, paper_study
from cvu.study.stimuli import Stimuli

log = logging.getLogger("cvu")


def further_stimuli(study: Study, notebooks: Iterable[Path]) -> dict[str, Stimuli]:
    """The built-in designs that these notebooks declare, and that need scores of their own."""
    further = designs.to_score(study, [call for path in notebooks for call in declared_designs(path)])
    return {name: Stimuli(design) for name, design in further.items() if design != study}


def score(parameters: Parameters, notebooks: Sequence[Path], *, fresh: bool = False, ship: bool = False) -> None:
    """Fill the store. `fresh` encodes even what is shipped, and `ship` also writes it to data/scores."""
    study, stimuli = checked_design(parameters)
    every_design = {"paper": stimuli} | further_stimuli(study, notebooks)
    is_standard = study == paper_study() and parameters.precision == "float32" and parameters.wordings is None
    if ship and not (is_standard and all(backbone.preset for backbone in parse_all(parameters.backbones))):
        raise InputError("--ship takes only presets, on the paper's study with every wording, in float32.")
    scorers = open_all(parameters, refresh=True, shipped=not (fresh or ship))
    found = score_all(scorers, list(every_design.values()), parameters.wordings_with(parameters.template, "T1"))
    for scorer in scorers:
        if ship:
            for design, scores in zip(every_design, found[scorer.backbone.name]):
                shipped.write(scorer.backbone.preset, design, scores, scorer.record()["model"])
        log.info("%s: its scores are ready.", scorer.backbone.name)


def run(given: dict[str, Any], notebooks: Sequence[Path], out: Path, repeating: dict[str, Any] | None = None) -> None:
    parameters = common_parameters(given, notebooks)
    recorded = {"backbones", "study", *repeating["parameters"]} if repeating else set()
    asked_for = parameters.model_dump(mode="json", include=parameters.model_fields_set - recorded)
    require_used(asked_for, notebooks)
    if (out / provenance.FILE_NAME).exists():
        provenance.read(out / provenance.FILE_NAME)  # to name a fault in it without waiting for a turn
    with outputs.writing(out, provenance.FILE_NAME) as destination:
        earlier = provenance.read(out / provenance.FILE_NAME) if destination.written else None
        if (out / collecting.FILE_NAME).exists():
            raise InputError(f"{out} holds the tables of `cvu collect`. Use another folder.")
        destination.check([results.REPORT, *(name for path in notebooks for name in _foreseen(path, earlier))])
        experiment = Experiment.load(parameters, refresh=True)
        command = provenance.describe(experiment)
        if repeating:
            provenance.check_same_inputs(repeating, experiment)
        for caution in validity.cautions(experiment):
            log.warning("Caution. %s", caution)
        # Here, and not in a kernel, so that the user sees the progress.
        further = further_stimuli(experiment.study, notebooks)
        score_all(experiment.sources, list(further.values()), parameters.wordings_with("T1"))

        own = {name: value for name, value in given.items() if name not in Parameters.model_fields}
        changed = {name for name, value in parameters if value != Parameters.model_fields[name].default}
        passed = parameters.model_dump(mode="json", include=changed) | asked_for | own
        executed = []
        for position, path in enumerate(notebooks, start=1):
            log.info("[%d/%d] %s", position, len(notebooks), path.stem)
            executed.append(done := _execute(path, passed, destination.work / str(position)))
            if done.runs:
                main = provenance.main_run(command, done.runs, asked_for, path)
                done.runs = [main, *(other for other in done.runs if other is not main)]
                if repeating:
                    provenance.check_same_backbones(repeating, main)
        results.save(executed, command, parameters.model_fields_set, earlier, destination)
    log.info("Done. Open %s.", out / results.REPORT)


def _foreseen(notebook: Path, earlier: dict[str, Any] | None) -> list[str]:
    """The files that a notebook will write, as far as its code and its last run tell."""
    last = (earlier or {}).get("executed", {}).get(notebook.stem, {})
    return [f"notebooks/{notebook.stem}.ipynb", *declared_files(notebook), *(last.get("files") or ())]


def _execute(path: Path, passed: dict[str, Any], output: Path) -> results.Executed:
    source, report = file_sha256(path), output.with_suffix(".runs")
    own = {name: passed.get(name) for name in sorted(declared_parameters(path) - set(Parameters.model_fields))}
    notebook = kernel.execute(path, passed, output, report=report)
    write_atomically(output / "notebooks" / f"{path.stem}.ipynb", (nbformat.writes(notebook) + "\n").encode())
    return results.Executed(path, source, own, _record.reported(report), output)
