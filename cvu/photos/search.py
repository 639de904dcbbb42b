"""Search for each photograph among the others, and turn the scenes into utilities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from cvu import lattice, recorder
from cvu._io.errors import InputError
from cvu._io.progress import is_unattended, tell
from cvu.bootstrap import Bootstrap, effective_number, interval
from cvu.display.prose import listed
from cvu.evidence import findings
from cvu.evidence.summary import summarise
from cvu.evidence.table import CONFIDENCE, Evidence, Tables
from cvu.experiment import Experiment, per_scene, stacked
from cvu.notebook import caution, describe_run, not_run
from cvu.parameters import Parameters
from cvu.photos.folder import read_album
from cvu.photos.hiding import CUES, Hide
from cvu.photos.scoring import overview, score_views
from cvu.photos.views import WORDING, Views
from cvu.scores import MODES, Scores
from cvu.study.scenes import Scenes


@dataclass(frozen=True)
class Search:
    """Photographs with their scores. It is false when no backbone has any.

    `wrong` asks each scene for a caption that is not its target's.
    """

    parameters: Parameters
    views: Views
    scores: dict[str, Scores]
    origins: Mapping[str, str] = field(default_factory=dict)  # the model behind each backbone

    def __bool__(self) -> bool:
        return bool(self.scores)

    def evidence(self, mode: str = "direct", *, wrong: bool = False) -> Evidence:
        """A condition for each backbone, an example for each scene, and a cluster for each caption that is sought."""
        if not self:
            raise InputError("No backbone has scores for these photographs.")
        scenes = self.views.wrongly_asked if wrong else self.views.scenes
        targets = [self.views.album.photos[photo].caption for photo in self.views.sought]
        examples = pd.DataFrame({"example": [f"scene {number:04}" for number in scenes.id], "cluster": targets})
        U = {name: scores.utilities(scenes, mode, WORDING) for name, scores in self.scores.items()}
        return Evidence(self.views.names, U, examples, self.origins)

    def utilities(self, modes: Sequence[str] = ("direct",), *, wrong: bool = False) -> pd.DataFrame:
        """A table for `analyse_utilities` and `fit_planner`. With several modes, a condition is a backbone in one."""
        scenes, parts = self.views.wrongly_asked if wrong else self.views.scenes, {}
        for mode in modes:
            seen = {name: each.confidence(scenes, mode, WORDING)[..., None] for name, each in self.scores.items()}
            parts[mode] = replace(self.evidence(mode, wrong=wrong), signals=(CONFIDENCE,), seen=seen).to_frame()
        table = stacked(parts, "mode")
        table.insert(0, "backbone", table["condition"])
        return table.assign(condition=table["backbone"] + ", " + table["mode"]) if len(modes) > 1 else table

    def tables(self) -> Tables:
        """Those of `analyse_utilities`, each led by the columns `query` (right or wrong) and `mode`."""
        parts = {
            (query, mode): summarise(self.evidence(mode, wrong=query == "wrong"), self.parameters)
            for query in ("right", "wrong")
            for mode in reversed(MODES)
        }
        return {
            name: stacked({key: part[name] for key, part in parts.items()}, ["query", "mode"])
            for name in parts["right", "direct"]
        }

    def accuracy(self, *, wrong: bool = False) -> pd.DataFrame:
        """How often the target comes first, in percent, in each state. With nothing known, that is chance."""
        scenes, names = self.views.wrongly_asked if wrong else self.views.scenes, self.views.names
        states = lattice.states_by_size(len(names))
        hits = {(name, mode): each.hits(scenes, mode, WORDING) for name, each in self.scores.items() for mode in MODES}
        labels = pd.Index([lattice.state_name(state, names) for state in states], name="state")
        boot, effective = self.resampling(scenes)
        draws = boot.mean(per_scene(hits, lambda hit: 100 * hit[:, states], labels))
        return interval(draws, "accuracy", trials=effective, clusters=effective)

    def resampling(self, scenes: Scenes) -> tuple[Bootstrap, float]:
        """A bootstrap over the captions of the targets, and their effective number."""
        captions, boot = scenes.target_values[:, 0], Bootstrap(self.parameters.n_boot, self.views.study.bootstrap_seed)
        return boot.over(captions), effective_number(captions)

    def examples(self, n: int) -> dict[str, list[tuple[str, Image.Image]]]:
        """For `plots.gallery`: evenly spaced photographs, with each cue alone, each one hidden, and all shown."""
        views, names = self.views, self.views.names
        everything = views.n_states
        titles = {1 << k: f"{name} alone" for k, name in enumerate(names)}
        titles |= {everything - (1 << k): f"{name} hidden" for k, name in enumerate(names)} | {everything: "all cues"}
        photos = np.searchsorted(views.caption, (np.arange(n) + 0.5) * len(views.queries) // n)
        return {
            views.album.photos[photo].caption: [
                (title, views.picture(views.crop_of(photo, state))) for state, title in titles.items()
            ]
            for photo in photos
        }


def search_photos(photos: str | Path | None = None, *, cues: Mapping[str, Hide] = CUES, **parameters: Any) -> Search:
    """Hide cues in a folder of photographs, and score the views. Without a folder, it takes the shipped objects.

    `cues` maps 3 to 8 names to functions that hide them, which are applied in that order. The other keywords are those
    of `start`. The result's `utilities()` is a table for `analyse_utilities`, and its `accuracy()` has the accuracy in
    each state.

    >>> from cvu import search_photos
    >>> search_photos(backbones="siglip").utilities().columns.tolist()
    This run: siglip, on 198 photographs ...
    ['backbone', 'mode', 'condition', 'example', 'cluster', 'state', 'utility', 'confidence']
    """
    run = Experiment.unscored(Parameters.of(**parameters))
    views = Views(read_album(photos, run.study.style.resolution), run.study, cues)
    describe_run(f"{listed(scorer.backbone.name for scorer in run.scorers)}, on {overview(views)}")
    if photos is not None:
        recorder.current().read(photos, views.album.digest)
        if is_unattended():
            tell(overview(views))
    scores, reasons = score_views(run.scorers, views)
    search = Search(run.parameters, views, scores, {scorer.backbone.name: scorer.origin for scorer in run.scorers})
    for reason in reasons:
        not_run(reason)
    for text in _cautions(search):
        caution(text)
    return search


def _cautions(search: Search) -> list[str]:
    views, notes = search.views, []
    chance = 100 / views.scenes.variant.shape[1]
    found = {
        name: 100 * each.hits(views.scenes, "direct", WORDING)[:, -1].mean() for name, each in search.scores.items()
    }
    if poor := [f"{hits:.0f}% of scenes by {name}" for name, hits in found.items() if hits < (100 + chance) / 2]:
        notes.append(
            f"With nothing hidden, the target is found in only {listed(poor)}; chance is {chance:.0f}%. "
            "The reversals may then be errors of perception. Check the model, and that the captions fit."
        )
    return notes + (findings.on_independence(search.evidence()) if search else [])
