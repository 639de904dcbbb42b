"""`cvu run` and `cvu score`: score what is missing, execute the notebooks, and gather their results."""

import logging
import threading
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import nbformat

from cvu import _record
from cvu._io.errors import InputError, unknown
from cvu._io.files import file_sha256, write_atomically
from cvu.analysis import validity
from cvu.backbones import Backbone, open_all, parse_all, score_all, shipped
from cvu.backbones.kinds import KINDS
from cvu.backbones.pairwise import Pairwise
from cvu.cli import _jobs, collecting, kernel, outputs, provenance, results
from cvu.cli import repeating as repeat
from cvu.cli.arguments import common_parameters, require_used
from cvu.cli.notebooks import (
    declared_backbones,
    declared_designs,
    declared_files,
    declared_photos,
    needs_the_study,
    own_parameters,
    own_parameters_of_any,
)
from cvu.display._page import WIDTH_VARIABLE, figure_points
from cvu.experiment import Experiment, checked_design
from cvu.parameters import Parameters
from cvu.photos.folder import read_album
from cvu.photos.scoring import overview, score_views
from cvu.photos.views import Views
from cvu.study import Study, designs, paper_study
from cvu.study.stimuli import Stimuli

log = logging.getLogger("cvu")


def further_stimuli(study: Study, notebooks: Iterable[Path]) -> dict[str, Stimuli]:
    """The built-in designs that these notebooks declare, and that need scores of their own."""
    further = designs.to_score(study, [call for path in notebooks for call in declared_designs(path)])
    return {name: Stimuli(design) for name, design in further.items() if design != study}


def score(
    parameters: Parameters,
    notebooks: Sequence[Path],
    *,
    fresh: bool = False,
    ship: bool = False,
    named_designs: Collection[str] = (),
    included: Iterable[Any] = (),
    photos: Sequence[Any] = (),
) -> None:
    """Fill the store. `fresh` encodes even what is shipped, and `ship` also writes it to data/scores.

    `included` are the backbones that a notebook sets beside the run's, and `photos` the folders that one searches.
    """
    study, stimuli = checked_design(parameters)
    every_design = ({"paper": stimuli} if _any_needs_the_study(notebooks) else {}) | further_stimuli(study, notebooks)
    searches = [_views_of(folder, study) for folder in photos]
    for name in named_designs:
        if name not in (built_in := designs.to_score(study)):
            raise unknown("design for this study", name, built_in)
        every_design[name] = Stimuli(built_in[name])
    is_standard = study == paper_study() and parameters.precision == "float32" and set(photos) <= {None}
    if ship and not (is_standard and all(_can_ship(each, parameters) for each in parse_all(parameters.backbones))):
        raise InputError(
            "--ship takes only presets, on the project's own pictures in float32, and an encoder's every wording."
        )
    scorers = open_all(parameters.allowing("everything"), refresh=True, shipped=not (fresh or ship))
    found = score_all(scorers, list(every_design.values()), parameters.wordings_with(parameters.template, "T1"))
    tables = {name: dict(zip(every_design, each)) for name, each in found.items()}
    for views in searches:
        of_views, not_run = score_views(scorers, views)
        for reason in not_run:
            log.warning("Not run: %s", reason)
        for name, scores in of_views.items():
            tables[name]["objects"] = scores
    for scorer in scorers:
        for design, scores in tables[scorer.backbone.name].items() if ship else ():
            shipped.write(scorer.backbone.preset, design, scores, scorer.record()["model"])
        log.info("%s: its scores are ready.", scorer.backbone.name)
    for backbone in included:
        Experiment.load(parameters).of_backbone(backbone, on_request=True)


def _any_needs_the_study(notebooks: Sequence[Path]) -> bool:
    return not notebooks or any(map(needs_the_study, notebooks))


def _views_of(folder: Any, study: Study) -> Views:
    views = Views(read_album(folder, study.style.resolution), study)
    log.info("%s", overview(views))
    return views


def _can_ship(backbone: Backbone, parameters: Parameters) -> bool:
    return bool(backbone.preset) and (issubclass(KINDS[backbone.kind], Pairwise) or not parameters.wordings_with("T1"))


def run(
    given: dict[str, Any],
    notebooks: Sequence[Path],
    out: Path,
    repeating: dict[str, Any] | None = None,
    *,
    overriding: Collection[str] = (),
    jobs: int = 1,
    figure_width: str | None = None,
) -> None:
    """When `repeating` a record, `given` has its parameters, and `overriding` names those that the user changed."""
    parameters, width = common_parameters(given, notebooks), figure_points(figure_width)
    recorded = {"backbones", "study", *repeating["parameters"]} - set(overriding) if repeating else set()
    asked_for = parameters.model_dump(mode="json", include=parameters.model_fields_set - recorded)
    require_used(asked_for, notebooks)
    owned = own_parameters_of_any(notebooks)
    own = {name: value for name, value in given.items() if name in owned}
    for name in sorted(own.keys() & Parameters.model_fields):
        log.warning("A notebook has a %s of its own, which it does not pass to start. Only that one is set.", name)
    if (out / provenance.FILE_NAME).exists():
        provenance.read(out / provenance.FILE_NAME)  # to name a fault in it without waiting for a turn
    with outputs.writing(out, provenance.FILE_NAME) as destination:
        earlier = provenance.read(out / provenance.FILE_NAME) if destination.written else None
        if (out / collecting.FILE_NAME).exists():
            raise InputError(f"{out} holds the tables of `cvu collect`. Use another folder.")
        destination.check([results.REPORT, *(name for path in notebooks for name in _foreseen(path, earlier))])
        searches = [_views_of(folder, parameters.load_study()) for folder in declared_photos(notebooks, own)]
        load = Experiment.load if _any_needs_the_study(notebooks) else Experiment.unscored
        experiment = load(parameters)
        command = provenance.describe(experiment)
        if repeating:
            provenance.check_same_inputs(repeating, experiment)
            repeat.compare_wordings(repeating, command)
        for caution in validity.cautions(experiment) if experiment else ():
            log.warning("Caution. %s", caution)
        # Here, and not in a kernel, so that the user sees the progress.
        further = further_stimuli(experiment.study, notebooks)
        score_all(experiment.sources, list(further.values()), parameters.wordings_with("T1"))
        for backbone in declared_backbones(notebooks, own):
            experiment.of_backbone(backbone, on_request=True)
        for views in searches:
            score_views(experiment.sources, views)

        changed = {name for name, value in parameters if value != Parameters.model_fields[name].default}
        shared = parameters.model_dump(mode="json", include=changed) | asked_for
        environment = {WIDTH_VARIABLE: str(width or "")}
        checking = threading.Lock()  # backbones are not made for threads

        def execute(position: int, path: Path, stop: threading.Event) -> results.Executed:
            log.info("[%d/%d] %s", position, len(notebooks), path.stem)
            with checking:
                provenance.refuse_changed([one.backbone.description for one in experiment.sources if one.has_changed()])
            withheld = repeat.set_by(repeating, path) - set(overriding)
            as_before = repeat.settings_for(repeating, path, experiment)
            passed = {name: value for name, value in (shared | as_before).items() if name not in withheld}
            done = _execute(path, passed, own, destination.work / str(position), stop=stop, environment=environment)
            repeat.check_inputs(repeating, path, done.inputs)
            if done.runs:
                expected = {*asked_for, *as_before.keys() - withheld - {"base"}}  # a base counts in its backbones
                main = provenance.main_run(command, done.runs, expected, path)
                done.runs = [main, *(other for other in done.runs if other is not main)]
                done.set_by_notebook = withheld | provenance.differences(command, main) - passed.keys()
                if repeating:
                    repeat.check(repeating, path, done.runs, withheld)
            return done

        executed = _jobs.run_all([partial(execute, *each) for each in enumerate(notebooks, start=1)], jobs)
        results.save(executed, command, earlier, destination)
    log.info("Done. Open %s.", out / results.REPORT)


def _foreseen(notebook: Path, earlier: dict[str, Any] | None) -> list[str]:
    """The files that a notebook will write, as far as its code and its last run tell."""
    last = provenance.entry_of(earlier, notebook)
    return [f"notebooks/{notebook.stem}.ipynb", *declared_files(notebook), *(last.get("files") or ())]


def _execute(
    path: Path, shared: dict[str, Any], given: dict[str, Any], output: Path, **options: Any
) -> results.Executed:
    """`given` has the notebooks' own parameters, and `options` are for `kernel.execute`."""
    source, report = file_sha256(path), output.with_suffix(".runs")
    own = {name: given.get(name) for name in sorted(own_parameters(path))}
    passed = {name: value for name, value in shared.items() if name not in own}
    passed |= {name: value for name, value in given.items() if name in own}
    notebook = kernel.execute(path, passed, output, report=report, **options)
    write_atomically(output / "notebooks" / f"{path.stem}.ipynb", (nbformat.writes(notebook) + "\n").encode())
    return results.Executed(path, source, own, _record.reported(report), output, _record.reported_inputs(report))
