"""A study together with the scores of its backbones: everything that an analysis starts from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cvu import designs, observers
from cvu.backbones import parse_all
from cvu.bootstrap import Bootstrap
from cvu.errors import InputError, unknown
from cvu.parameters import Parameters
from cvu.scenes import Scenes, generate
from cvu.scores import MODES, Scores
from cvu.sources import Source
from cvu.stimuli import Stimuli
from cvu.study import Study, load_study

Condition = tuple[str, str]  # backbone and mode
CONDITION = ["backbone", "mode"]
_SCENE_SETTINGS = {"seed", "scenes_per_regime", "semantic_scenes_per_regime", "regimes"}


@dataclass(frozen=True)
class Experiment:
    """It is false when no backbone has scores for it; `not_run` then says why."""

    parameters: Parameters
    study: Study
    scores: dict[str, Scores]
    template: str
    sources: tuple[Source, ...] = ()
    not_run: tuple[str, ...] = ()
    _utilities: dict[str, dict[Condition, np.ndarray]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def load(cls, parameters: Parameters, *, refresh: bool = False) -> "Experiment":
        """Check everything that can be checked, and then score what is missing."""
        study, stimuli = checked_design(parameters)
        sources = tuple(Source(backbone, parameters, refresh=refresh) for backbone in parse_all(parameters.backbones))
        if not sources:
            raise InputError("backbones: give at least one.")
        scores = {}
        for source in sorted(sources, key=lambda source: source.backbone.is_encoder):  # slow work last
            scores[source] = source.scores(stimuli)
            source.release()
        named = {source.backbone.name: scores[source] for source in sources}
        return cls(parameters, study, named, primary_template(parameters, named), sources)

    def __bool__(self) -> bool:
        return bool(self.scores)

    @property
    def names(self) -> tuple[str, ...]:
        return self.study.names

    @property
    def epsilon(self) -> float:
        return self.parameters.epsilon

    @property
    def stimuli(self) -> Stimuli:
        return next(iter(self.scores.values())).stimuli

    @cached_property
    def scenes(self) -> Scenes:
        return generate(self.study)

    @property
    def boot(self) -> Bootstrap:
        return Bootstrap(self.parameters.n_boot, self.study.bootstrap_seed)

    @property
    def replanning_boot(self) -> Bootstrap:
        return Bootstrap(self.parameters.n_boot, self.study.replanning_seed)

    def utilities(self, scenes: Scenes | None = None, template: str | None = None) -> dict[Condition, np.ndarray]:
        """`U[scene, state]` for each backbone that has the wording, in each mode."""
        template = template or self.template
        if scenes is not None:
            return self._each(Scores.utilities, scenes, template)
        if template not in self._utilities:
            self._utilities[template] = self._each(Scores.utilities, self.scenes, template)
        return self._utilities[template]

    def hits(self, scenes: Scenes | None = None) -> dict[Condition, np.ndarray]:
        """Top-1 accuracy `[scene, state]`, in percent."""
        hits = self._each(Scores.hits, self.scenes if scenes is None else scenes, self.template)
        return {condition: 100 * hit for condition, hit in hits.items()}

    def _each(self, measure: Callable[..., np.ndarray], scenes: Scenes, template: str) -> dict[Condition, np.ndarray]:
        covering = {name: scores for name, scores in self.scores.items() if scores.covers(template)}
        return {
            (name, mode): measure(scores, scenes, mode, template) for name, scores in covering.items() for mode in MODES
        }

    def under_t1(self) -> "Experiment":
        """For comparison with designs that are scored under T1 alone. Unchanged if some backbone lacks T1."""
        return replace(self, template="T1") if all(each.covers("T1") for each in self.scores.values()) else self

    def with_scores(self, scores: dict[str, Scores]) -> "Experiment":
        return replace(self, scores=scores, sources=())

    def vary(self, design: Callable[..., Study], *arguments: Any) -> "Experiment":
        """The same backbones on `design(study, *arguments)`. Those that have no scores for it drop out."""
        try:
            study = design(self.study, *arguments)
        except designs.NotApplicable as reason:
            return replace(self, scores={}, not_run=(str(reason),))
        if study.model_dump_json(exclude=_SCENE_SETTINGS) == self.study.model_dump_json(exclude=_SCENE_SETTINGS):
            return replace(self, study=study)
        stimuli, scores, not_run = Stimuli(study), {}, []
        for source in self.sources:
            found = source.scores(stimuli, further=True)
            source.release()
            if found.covers("T1"):
                scores[source.backbone.name] = found
            else:
                not_run.append(f"{source.backbone.name} has no scores for these pictures under T1.")
        return replace(self, study=study, scores=scores, template="T1", not_run=tuple(not_run))

    def observed_by(
        self, design: Callable[[Study], Study], makers: dict[str, Callable[[Stimuli], Scores]]
    ) -> "Experiment":
        """A design with synthetic observers in place of the backbones."""
        bare = replace(self, sources=()).vary(design)
        if bare.not_run:
            return bare
        stimuli = Stimuli(bare.study)
        return bare.with_scores(observers.labelled({name: make(stimuli) for name, make in makers.items()}))


def checked_design(parameters: Parameters) -> tuple[Study, Stimuli]:
    study = load_study(parameters.study)
    if parameters.template not in study.template_names:
        raise unknown("template", parameters.template, study.template_names)
    if len(set(generate(study).positive)) < 2:
        raise InputError("regimes: Γ needs both oracle-positive and oracle-negative scenes, and these give one kind.")
    return study, Stimuli(study)


def primary_template(parameters: Parameters, scores: Mapping[str, Scores]) -> str:
    """The wording that was asked for. In place of a T1 that some file lacks, the first that all of them have."""
    shared: list[str] | None = None
    for name, table in scores.items():
        if not table.templates:
            example = table.stimuli.queries["query"].iat[0]
            raise InputError(f"{name} scores none of the study's wordings. Its queries should read like '{example}'.")
        shared = [template for template in table.templates if shared is None or template in shared]
        if not shared or (parameters.template not in shared and parameters.template != "T1"):
            raise InputError(
                f"template: {name} covers only {', '.join(table.templates)}, and every backbone needs "
                "the primary wording. Choose one that they share with -p template."
            )
    return shared[0] if shared and parameters.template not in shared else parameters.template


def per_scene(
    conditions: Mapping[Any, Any],
    measure: Callable[..., ArrayLike],
    columns: pd.Index | None = None,
    levels: list[str] = CONDITION,
) -> pd.DataFrame:
    """A row for each scene and a column for each condition; or several, if `measure` returns `columns`."""
    blocks = [np.asarray(measure(value), float) for value in conditions.values()]
    inner = [()] if columns is None else [label if isinstance(label, tuple) else (label,) for label in columns]
    names = levels + ([] if columns is None else list(columns.names))
    index = pd.MultiIndex.from_tuples([(*key, *label) for key in conditions for label in inner], names=names)
    return pd.DataFrame(np.column_stack(blocks), columns=index)


def stacked(tables: Mapping[Any, pd.DataFrame], level: str) -> pd.DataFrame:
    """Tidy tables one below the other, told apart by a new first column."""
    return pd.concat(tables, names=[level]).reset_index(level).reset_index(drop=True)
