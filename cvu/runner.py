"""`cvu run` and `cvu score`: score what is missing, execute the notebooks, and gather their results."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import nbformat

from cvu import designs, execution, outputs, provenance, report, shipped
from cvu.analysis import validity
from cvu.backbones import parse_all
from cvu.errors import InputError, unknown
from cvu.experiment import Experiment, checked_design
from cvu.files import NOTEBOOKS, fingerprint, to_json, write_atomically
from cvu.parameters import Parameters
from cvu.sources import Source
from cvu.stimuli import Stimuli
from cvu.study import Study

log = logging.getLogger("cvu")


def common_parameters(given: dict[str, Any], notebooks: Sequence[Path]) -> Parameters:
    """Check the parameters that all notebooks share, and that some chosen notebook declares each of the rest."""
    valid = set(Parameters.model_fields).union(*map(execution.declared_parameters, notebooks))
    for name in given.keys() - valid:
        if owners := [path.stem for path in execution.select(["all"]) if name in execution.declared_parameters(path)]:
            raise InputError(f"The parameter '{name}' belongs to {', '.join(owners)}, which is not being run.")
        raise unknown("parameter", name, sorted(valid))
    return Parameters.of(**{name: value for name, value in given.items() if name in Parameters.model_fields})


def further_stimuli(study: Study, notebooks: Iterable[Path]) -> dict[str, Stimuli]:
    further = designs.with_new_pictures(study, [path.stem for path in notebooks])
    return {name: Stimuli(design) for name, design in further.items() if design != study}


def score(parameters: Parameters, notebooks: Sequence[Path], *, fresh: bool = False, ship: bool = False) -> None:
    """Fill the store. `fresh` encodes even what is shipped, and `ship` also writes it to data/scores."""
    study, stimuli = checked_design(parameters)
    every_design = {"paper": stimuli} | further_stimuli(study, notebooks)
    sources = [Source(backbone, parameters, refresh=True) for backbone in parse_all(parameters.backbones)]
    if ship and (parameters.study or parameters.precision != "float32" or not all(s.backbone.preset for s in sources)):
        raise InputError("--ship takes only presets, on the paper's study, in float32.")
    for source in sorted(sources, key=lambda source: source.backbone.is_encoder):  # slow work last
        backbone = source.backbone
        if not backbone.is_encoder:
            source.scores(stimuli)
            continue
        missing = {name: each for name, each in every_design.items() if fresh or ship or not source.shipped(each)}
        for name, each in missing.items():
            scores = source.stored.score(each)
            if ship:
                shipped.write(backbone.preset, name, scores, source.stored.about())
        log.info("%s: %s", backbone.name, "its scores are in the store." if missing else "its scores are shipped.")
        source.release()


def run(given: dict[str, Any], notebooks: Sequence[Path], out: Path, repeating: dict[str, Any] | None = None) -> None:
    parameters = common_parameters(given, notebooks)
    earlier = provenance.read(out / provenance.FILE_NAME) if (out / provenance.FILE_NAME).exists() else None
    with outputs.staging(out) as stage:
        experiment = Experiment.load(parameters, refresh=True)
        if repeating:
            provenance.check_same_inputs(repeating, experiment)
        for caution in validity.cautions(experiment):
            log.warning("Caution. %s", caution)
        further = further_stimuli(experiment.study, notebooks)
        for source in experiment.sources:
            for stimuli in further.values():
                source.scores(stimuli, further=True)
            source.release()

        own = {name: value for name, value in given.items() if name not in Parameters.model_fields}
        passed = parameters.model_dump(mode="json", exclude_defaults=True) | own
        for position, path in enumerate(notebooks, start=1):
            log.info("[%d/%d] %s", position, len(notebooks), path.stem)
            executed = execution.execute(path, passed, stage)
            write_atomically(stage / "notebooks" / path.name, (nbformat.writes(executed) + "\n").encode())

        record = provenance.describe(experiment) | {
            "notebooks": [path.stem if path.parent == NOTEBOOKS else str(path.resolve()) for path in notebooks],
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
    rerun = execution.select(record["notebooks"])
    superseded = set().union(*map(execution.declared_parameters, rerun))
    own = {name: value for name, value in earlier["notebook_parameters"].items() if name not in superseded}
    notebooks = {Path(name).stem: name for name in [*earlier["notebooks"], *record["notebooks"]]}
    return record | {
        "notebooks": [name for _, name in sorted(notebooks.items())],
        "notebook_parameters": own | record["notebook_parameters"],
        "files": sorted({*kept, *record["files"]}),
    }, []
