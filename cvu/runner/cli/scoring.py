"""`cvu score`: fill the store without running a notebook. A short look at the notebooks' code tells with what."""

import ast
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from cvu._io.errors import InputError, unknown
from cvu._io.progress import tell
from cvu.backbones import shipped
from cvu.backbones.opening import open_all, parse_all
from cvu.backbones.scorer import score_all
from cvu.experiment import Experiment, checked_stimuli, primary_template
from cvu.extra_backbone import one_backbone, with_only
from cvu.models.kinds.pairwise import Pairwise
from cvu.parameters import Parameters
from cvu.photos import pruning
from cvu.photos.folder import read_album
from cvu.photos.scoring import overview, score_views
from cvu.photos.views import Views
from cvu.runner.cli.notebooks import Notebook
from cvu.study import Study, designs, paper_study
from cvu.study.stimuli import EVERY_PROBE, Stimuli


def score(
    given: dict[str, Any], notebooks: Sequence[Notebook], named_designs: Collection[str], *, fresh: bool, ship: bool
) -> None:
    """`fresh` encodes even what is shipped, and `ship` also writes it to data/scores."""
    parameters = Parameters.among(given)
    stimuli = checked_stimuli(parameters)
    study = stimuli.study
    every_design = {"paper": stimuli} if any(_calls(notebook, "start") for notebook in notebooks) else {}
    every_design |= further_stimuli(study, notebooks)
    for name in named_designs:
        if name not in (built_in := designs.to_score(study)):
            raise unknown("design for this study", name, built_in)
        every_design[name] = Stimuli(built_in[name])
    folders = _arguments(notebooks, given, "search_photos", 0)
    to_prune = _arguments(notebooks, given, "prune_photos", 0)
    if ship and not (study == paper_study() and {*folders, *to_prune} <= {None} and _can_ship(parameters)):
        raise InputError(
            "--ship takes only presets, on the project's own pictures in float32, and an encoder's every wording."
        )
    searches = [Views(read_album(folder, study.style.resolution), study) for folder in folders]
    scorers = open_all(parameters.allowing("everything"), shipped=not (fresh or ship))
    wordings = parameters.wordings_with(parameters.template, "T1")
    shipped_too = {*(wordings or ["T1"]), EVERY_PROBE}
    by_name = {each.backbone.name: shipped_too for each in scorers if ship and isinstance(each, Pairwise)}
    found = score_all(scorers, list(every_design.values()), wordings, by_name)
    tables = {name: dict(zip(every_design, each)) for name, each in found.items()}
    for name, by_design in tables.items():
        if "paper" in by_design:
            primary_template(parameters, {name: by_design["paper"]})  # refuses what a notebook would
    for views in searches:
        tell(overview(views))
        of_views, not_run = score_views(scorers, views)
        for reason in not_run:
            tell(f"Not run: {reason}")
        for name, scores in of_views.items():
            tables[name]["objects"] = scores
    for folder in to_prune:
        album = None if folder is None else read_album(folder, pruning.SIDE)
        for note in album.passed_over if album else ():
            tell(note)
        for reason in pruning.prune_all(scorers, album)[1]:
            tell(f"Not run: {reason}")
    for scorer in scorers:
        if ship:
            for design, scores in tables[scorer.backbone.name].items():
                shipped.write(scorer.backbone.preset, design, scores, scorer.record()["model"])
        tell(f"{scorer.backbone.name}: its scores are ready.")
    for backbone in _arguments(notebooks, given, "include", 1) + _arguments(notebooks, given, "both_questions", 1):
        if backbone in given.values():
            with_only(Experiment.load(parameters), one_backbone(backbone), may_score=True)


def further_stimuli(study: Study, notebooks: Iterable[Notebook]) -> dict[str, Stimuli]:
    """The built-in designs that these notebooks pass to `vary`, and that need scores of their own."""
    calls = []
    for call in (call for notebook in notebooks for call in _calls(notebook, "vary") if call.args):
        literals = [str(each.value) for each in call.args[1:] if isinstance(each, ast.Constant)]
        calls.append([_last_name(call.args[0]), *literals])
    return {name: Stimuli(design) for name, design in designs.to_score(study, calls).items() if design != study}


def _arguments(notebooks: Iterable[Notebook], given: dict[str, Any], function: str, position: int) -> list[Any]:
    """The values of the parameters that notebooks pass to a function. Cues of their own are beyond a command."""
    values = []
    for notebook in notebooks:
        for call in _calls(notebook, function):
            name = _last_name(call.args[position]) if len(call.args) > position else ""
            if name in notebook.defaults and all(keyword.arg != "cues" for keyword in call.keywords):
                values.append(given.get(name, notebook.defaults[name]))
    return list(dict.fromkeys(values))


def _calls(notebook: Notebook, function: str) -> list[ast.Call]:
    return [node for node in notebook.syntax if isinstance(node, ast.Call) and _last_name(node.func) == function]


def _last_name(node: ast.expr) -> str:
    return ast.unparse(node).rpartition(".")[2]


def _can_ship(parameters: Parameters) -> bool:
    has_every_wording = not parameters.wordings_with("T1")
    return parameters.precision == "float32" and all(
        each.preset and (has_every_wording or each.is_generative) for each in parse_all(parameters.backbones)
    )
