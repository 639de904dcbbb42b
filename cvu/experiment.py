"""A study together with the scores of its backbones: everything that an analysis starts from.

A *backbone* is whatever gave a table of scores, such as SigLIP. A *condition* is one backbone in one mode. Results are
kept by condition, and `per_scene` lays them side by side for the bootstrap.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cvu import lattice, recorder
from cvu._io.errors import InputError, unknown
from cvu.backbones import observers
from cvu.backbones.opening import open_all
from cvu.backbones.scorer import Scorer, score_design
from cvu.bootstrap import N_SCENES, Bootstrap
from cvu.display import marks
from cvu.parameters import Parameters
from cvu.scores import MODES, Scores
from cvu.study.designs import NotApplicable
from cvu.study.scenes import Scenes, generate
from cvu.study.settings import Study, is_frozen
from cvu.study.stimuli import EVERY_PROBE, Stimuli

Condition = tuple[str, str]  # backbone and mode
CONDITION = ["backbone", "mode"]
MAX_NATS = 100
_SCENE_SETTINGS = {"seed", "scenes_per_regime", "semantic_scenes_per_regime", "regimes"}


@dataclass(frozen=True)
class Experiment:
    """A study with its scores. It is the `run` that `start` returns.

    `names` lists the cues in the order of their bits, `epsilon` is the margin, and `boot` resamples the scenes.
    `scenes` has the name of each scene's `regime[scene]`, and whether the oracle has a reversal in it,
    `positive[scene]`. It also has the `counts[scene, state]` of objects that match the target, and the utilities
    that follow from them, `oracle[scene, state]`. If no backbone has scores, a run is false, and `not_run` says why.

    >>> from cvu import start
    >>> run = start()
    This run: ...
    >>> run.names, run.scenes.oracle.shape, int(run.scenes.positive.sum())
    (('color', 'shape', 'texture'), (800, 8), 400)
    """

    parameters: Parameters
    study: Study
    scores: dict[str, Scores]
    template: str
    scorers: tuple[Scorer, ...] = ()  # where the scores came from, and where those of other pictures can
    not_run: tuple[str, ...] = ()
    _utilities: dict[str, dict[Condition, np.ndarray]] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        marks.remember(self.valid)  # every run, so that a table that is built from this one never gets another's mark

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A run that comes back from a worker process is remembered too."""
        vars(self).update(state)
        self.__post_init__()

    @classmethod
    def load(cls, parameters: Parameters) -> "Experiment":
        """Check everything that can be checked, score what is missing, and record it."""
        if parameters.epsilon > MAX_NATS:
            raise InputError(f"epsilon: a margin in nats can be at most {MAX_NATS} (got {parameters.epsilon:g}).")
        stimuli, scorers = _opened(parameters)
        wordings = parameters.wordings_with(parameters.template)
        scores = score_design(scorers, stimuli, wordings, by_name=recorder.current().repeated_wordings)
        run = cls(parameters, stimuli.study, scores, primary_template(parameters, scores), scorers)
        recorder.current().ran(parameters, stimuli, scorers)
        return run

    @classmethod
    def unscored(cls, parameters: Parameters) -> "Experiment":
        """For a notebook that brings evidence of its own. The run is recorded, and the study's pictures are left."""
        stimuli, scorers = _opened(parameters)
        recorder.current().ran(parameters, stimuli, scorers)
        marks.remember({scorer.backbone.name: None for scorer in scorers})
        return cls(parameters, stimuli.study, {}, parameters.template, scorers)

    def __bool__(self) -> bool:
        return bool(self.scores)

    @property
    def names(self) -> tuple[str, ...]:
        return self.study.names

    @property
    def epsilon(self) -> float:
        return self.parameters.epsilon

    @property
    def is_replication(self) -> bool:
        """Whether its study, margin and wording are the frozen ones. Any other run is a variation."""
        return is_frozen(self.study) and (self.epsilon, self.template) == (0.05, "T1")

    @property
    def stimuli(self) -> Stimuli:
        if not self:
            raise InputError(f"This design was not run. {' '.join(self.not_run) or 'It has no backbones.'}")
        return next(iter(self.scores.values())).stimuli

    @cached_property
    def scenes(self) -> Scenes:
        return generate(self.study)

    @cached_property
    def valid(self) -> dict[str, bool | None]:
        """Whether each backbone passes the validity check, on this run's pictures and under its wording."""
        return {name: scores.is_valid(self.template) for name, scores in self.scores.items()}

    def marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """Add the column `valid` to a table, to say which of this run's backbones pass the validity check.

        `show` usually adds that column itself. You need this if one label has both passed and failed the check, as
        another model or on another design.

        >>> import pandas as pd
        >>> from cvu import start
        >>> start("siglip").marked(pd.DataFrame({"backbone": ["siglip"]})).valid.tolist()
        This run: ...
        [True]
        """
        return marks.marked(table, self.valid)

    @property
    def boot(self) -> Bootstrap:
        return Bootstrap(self.parameters.n_boot, self.study.bootstrap_seed)

    @property
    def replanning_boot(self) -> Bootstrap:
        return Bootstrap(self.parameters.n_boot, self.study.replanning_seed)

    def utilities(self, scenes: Scenes | None = None, template: str | None = None) -> dict[Condition, np.ndarray]:
        """The utility of every state, in nats, as `{(backbone, mode): U[scene, state]}`.

        It uses the run's own scenes and wording, unless you give others. A backbone that has no scores at all for
        another wording is left out. Any other missing score raises an error.

        >>> import numpy as np
        >>> from cvu import start
        >>> U = start().utilities()["siglip", "direct"]
        This run: ...
        >>> U.shape, round(float(np.exp(U[0, 0b000])), 2)  # with no evidence, one chance in 25
        ((800, 8), 0.04)
        """
        template = template or self.template
        if scenes is not None:
            return self._for_each_condition(Scores.utilities, scenes, template)
        if template not in self._utilities:
            self._utilities[template] = self._for_each_condition(Scores.utilities, self.scenes, template)
        return self._utilities[template]

    def hits(self, scenes: Scenes | None = None) -> dict[Condition, np.ndarray]:
        """`{(backbone, mode): [scene, state]}`: top-1 accuracy, in percent."""
        hits = self._for_each_condition(Scores.hits, self.scenes if scenes is None else scenes, self.template)
        return {condition: 100 * hit for condition, hit in hits.items()}

    def _for_each_condition(
        self, measure: Callable[..., np.ndarray], scenes: Scenes, template: str
    ) -> dict[Condition, np.ndarray]:
        """A method of `Scores`, for each backbone and mode."""
        if template not in (self.template, *self.study.template_names):
            raise unknown("template", template, self.study.template_names)
        measured = {}
        for backbone, scores in self.scores.items():
            if template == self.template or not scores.lacks(template):
                for mode in MODES:
                    measured[backbone, mode] = measure(scores, scenes, mode, template)
        return measured

    def under_t1(self) -> "Experiment":
        """For comparison with designs that are scored under T1 alone. Unchanged if some backbone lacks T1."""
        return replace(self, template="T1") if all(each.covers("T1") for each in self.scores.values()) else self

    def with_scores(self, scores: dict[str, Scores]) -> "Experiment":
        """Other tables in place of the backbones'. Those that are unchanged keep their scorer."""
        kept = {name for name, table in scores.items() if table is self.scores.get(name)}
        return replace(self, scores=scores, scorers=tuple(each for each in self.scorers if each.backbone.name in kept))

    def at_temperature(self, temperature: float) -> "Experiment":
        return self.with_scores({name: each.scaled(1 / temperature) for name, each in self.scores.items()})

    def scale_free(self) -> "Experiment":
        return self.with_scores({name: each.scale_free(self.template) for name, each in self.scores.items()})

    def vary(self, design: Callable[..., Study], *arguments: Any) -> "Experiment":
        """Run the same backbones on another study, which `design(study, *arguments)` returns.

        Any new pictures or texts are scored, under the wording T1. A backbone that cannot score them drops out, and
        `not_run` says why.

        >>> from cvu import start
        >>> len(start().vary(lambda study: study.but(seed=7, scenes_per_regime=10)).scenes)
        This run: ...
        40
        """
        try:
            study = design(self.study, *arguments)
        except NotApplicable as reason:
            return replace(self, scores={}, not_run=(str(reason),))
        if _differ_only_in_scenes(study, self.study):
            return replace(self, study=study)
        return self._scored_on(study)

    def _scored_on(self, study: Study) -> "Experiment":
        scores, not_run = {}, []
        tables = score_design(self.scorers, Stimuli(study), self.parameters.wordings_with("T1"))
        for name, table in tables.items():
            if table.covers("T1"):
                scores[name] = table
            else:
                not_run.append(table.why_unscored or f"{name} has no scores for these pictures under T1.")
        not_run += [
            f"{name} is a finished table, which cannot score other pictures. Call vary before with_scores."
            for name in self.scores
            if name not in tables
        ]
        return replace(self, study=study, scores=scores, template="T1", not_run=tuple(not_run))

    def observed_by(
        self, design: Callable[[Study], Study], makers: dict[str, Callable[[Stimuli], Scores]]
    ) -> "Experiment":
        """A design with synthetic observers in place of the backbones."""
        bare = self.with_scores({}).vary(design)
        if bare.not_run:
            return bare
        stimuli = Stimuli(bare.study)
        return bare.with_scores(observers.labelled({name: make(stimuli) for name, make in makers.items()}))


def _differ_only_in_scenes(a: Study, b: Study) -> bool:
    """If so, they have the same crops and queries, and one table of scores serves both."""
    return a.model_dump_json(exclude=_SCENE_SETTINGS) == b.model_dump_json(exclude=_SCENE_SETTINGS)


def _opened(parameters: Parameters) -> tuple[Stimuli, tuple[Scorer, ...]]:
    record = recorder.current()
    stimuli, scorers = checked_stimuli(parameters), open_all(parameters)
    if not scorers:
        raise InputError("backbones: give at least one.")
    record.check(scorers)
    return stimuli, scorers


def checked_stimuli(parameters: Parameters) -> Stimuli:
    """Of the study, if it has the wordings that are asked for and both kinds of scene."""
    study = parameters.load_study()
    if parameters.template not in study.template_names:
        raise unknown("template", parameters.template, study.template_names)
    if strangers := sorted((parameters.wordings_with() or set()) - set(study.template_names)):
        raise unknown("wording", strangers[0], [*study.template_names, "all"])
    if len(set(generate(study).positive)) < 2:
        raise InputError("regimes: Γ needs both oracle-positive and oracle-negative scenes, and these give one kind.")
    return Stimuli(study)


def primary_template(parameters: Parameters, scores: Mapping[str, Scores]) -> str:
    """The wording that was asked for. In place of a T1 that some file lacks, the first that all of them have."""
    wanted = parameters.template
    shared: list[str] | None = None
    for name, table in scores.items():
        _require_a_wording(name, table)
        shared = [template for template in table.templates if shared is None or template in shared]
        if not shared or (wanted not in shared and wanted != "T1"):
            raise InputError(
                f"template: {name} covers only {', '.join(table.templates)}, and every backbone needs "
                "the primary wording. Choose one that they share with -p template."
            )
    return shared[0] if shared and wanted not in shared else wanted


def _require_a_wording(name: str, table: Scores) -> None:
    if table.templates:
        return
    if table.covers(EVERY_PROBE):
        advice = "It has the probes alone, so write probes: in front of it."
    else:
        advice = f"Its queries should read like '{table.stimuli.queries['query'].iat[0]}'."
    raise InputError(table.why_unscored or f"{name} scores none of the study's wordings. {advice}")


def per_scene(
    conditions: Mapping[Any, Any],
    measure: Callable[..., ArrayLike],
    columns: pd.Index | Sequence[Any] | None = None,
    levels: list[str] = CONDITION,
) -> pd.DataFrame:
    """Apply `measure` to each condition's utilities. The result is a table `[scene, condition]` for the bootstrap.

    `measure(U)` returns one value for each scene. It may return `[scene, column]` instead, if you give the labels of
    those `columns` as a list or a named index.

    >>> import numpy as np
    >>> import pandas as pd
    >>> from cvu import per_scene
    >>> U = {("mine", "direct"): np.array([[-2.0, -1.0], [-2.0, 0.0]])}
    >>> per_scene(U, lambda u: u[:, 1] - u[:, 0])["mine", "direct"].tolist()
    [1.0, 2.0]
    >>> per_scene(U, lambda u: u, pd.Index(["none", "color"], name="state")).columns.names
    FrozenList(['backbone', 'mode', 'state'])
    """
    if not conditions:
        raise InputError("No backbone has scores for this design and wording, so there is nothing to measure.")
    blocks = [np.asarray(measure(value), float) for value in conditions.values()]
    values, index = np.column_stack(blocks), _column_index(list(conditions), levels, columns)
    if values.shape[1:] != (len(index),):
        raise InputError(
            f"The measure returned shape {blocks[0].shape}. It should give one value for each scene, "
            "or one for each scene and each of `columns`."
        )
    table = pd.DataFrame(values, columns=index)
    table.attrs[N_SCENES] = len(table)
    return table


def _column_index(conditions: list[Any], levels: list[str], columns: pd.Index | Sequence[Any] | None) -> pd.MultiIndex:
    """Each condition, with each of its `columns` if it has any."""
    if columns is None:
        return pd.MultiIndex.from_tuples([tuple(condition) for condition in conditions], names=levels)
    inner = [label if isinstance(label, tuple) else (label,) for label in columns]
    inner_levels = list(getattr(columns, "names", ["column"]))
    pairs = [(*condition, *label) for condition in conditions for label in inner]
    return pd.MultiIndex.from_tuples(pairs, names=levels + inner_levels)


def comparison_labels(names: tuple[str, ...]) -> pd.MultiIndex:
    """The `pair` and `history` of each of `lattice.comparisons`, in words."""
    pairs = [
        (f"{names[i]}-{names[j]}", lattice.state_name(history, names))
        for i, j, history in lattice.comparisons(len(names))
    ]
    return pd.MultiIndex.from_tuples(pairs, names=["pair", "history"])


def stacked(tables: Mapping[Any, pd.DataFrame], level: str | list[str]) -> pd.DataFrame:
    """Tidy tables one below the other, told apart by a new first column; or by several, if the keys are tuples."""
    levels = [level] if isinstance(level, str) else level
    return pd.concat(tables, names=levels).reset_index(levels).reset_index(drop=True)
