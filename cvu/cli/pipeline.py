"""`cvu run` and `cvu score`: score what is missing, execute the notebooks, and gather their results."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import nbformat

from cvu._io.errors import InputError
from cvu._io.files import fingerprint, to_json, write_atomically
from cvu.analysis import validity
from cvu.backbones import open_all, parse_all, score_all, shipped
from cvu.cli import kernel, outputs, provenance, report
from cvu.cli.arguments import common_parameters, require_used
from cvu.cli.notebooks import declared_designs, declared_parameters, name_of, select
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
    earlier = provenance.read(out / provenance.FILE_NAME) if (out / provenance.FILE_NAME).exists() else None
    with outputs.staging(out) as stage:
        experiment = Experiment.load(parameters, refresh=True)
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
        for position, path in enumerate(notebooks, start=1):
            log.info("[%d/%d] %s", position, len(notebooks), path.stem)
            executed = kernel.execute(path, passed, stage)
            write_atomically(stage / "notebooks" / f"{path.stem}.ipynb", (nbformat.writes(executed) + "\n").encode())

        record = provenance.describe(experiment) | {
            "notebooks": [name_of(path) for path in notebooks],
            "notebook_parameters": own,
            "files": outputs.listing(stage),
        }
        record, stale = _reconcile(record, earlier, out) if earlier else (record, [])
        pages = [
            (stage if (stage / name).exists() else out) / name for name in record["files"] if name.endswith(".ipynb")
        ]
        write_atomically(stage / "report.html", report.build(pages).encode())
        write_atomically(stage / provenance.FILE_NAME, to_json(record))
        if stale:
            aside = out / "earlier" / fingerprint(earlier)[:8]
            outputs.move(out, aside, stale)
            log.info("Results made with other settings are now in %s.", aside)
    log.info("Done. Open %s.", out / "report.html")


def _reconcile(record: dict[str, Any], earlier: dict[str, Any], out: Path) -> tuple[dict[str, Any], list[str]]:
    """Join an earlier run on the same inputs; or list its files, which must not pass for this run's."""
    present = set(outputs.listing(out))
    kept = [name for name in earlier["files"] if name in present]
    if fingerprint(provenance.inputs(earlier)) != fingerprint(provenance.inputs(record)):
        return record, [*kept, *({"report.html", provenance.FILE_NAME} & present)]
    rerun = select(record["notebooks"])
    superseded = set().union(*map(declared_parameters, rerun))
    own = {name: value for name, value in earlier["notebook_parameters"].items() if name not in superseded}
    notebooks = {Path(name).stem: name for name in [*earlier["notebooks"], *record["notebooks"]]}
    return record | {
        "notebooks": [name for _, name in sorted(notebooks.items())],
        "notebook_parameters": own | record["notebook_parameters"],
        "files": sorted({*kept, *record["files"]}),
    }, []
