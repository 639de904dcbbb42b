"""Bring one more backbone into a run, for a notebook that sets it beside the others.

A generative model needs minutes or hours, and it may be only the default of a notebook's parameter. So a slow preset
gives what is shipped or stored, and starts to score only when the user has asked for it.
"""

from dataclasses import replace
from typing import Any

from cvu import recorder
from cvu._io.errors import InputError
from cvu.backbones.names import CENTRED, Backbone
from cvu.backbones.opening import open_one, parse_all, require_distinct_names
from cvu.backbones.scorer import score_one
from cvu.experiment import Experiment
from cvu.parameters import Parameters


def one_backbone(given: Any) -> Backbone:
    """From a name, a path or a function, as in `backbones`."""
    backbones = parse_all(Parameters.of(backbones=given or ()).backbones)
    if len(backbones) != 1:
        raise InputError(f"Name one backbone (got {given!r:.80}).")
    return backbones[0]


def is_asked_for(given: Any) -> bool:
    """Whether the user chose this backbone. Only a preset can be a default of ours."""
    is_preset = bool(one_backbone(given).unwrapped.preset)
    return not is_preset or given in recorder.current().given.values()


def with_only(run: Experiment, backbone: Backbone, *, may_score: bool) -> Experiment:
    """The run's study with this backbone, which may be among its own. If it has no scores, `not_run` says why."""
    for scorer in run.scorers:
        if scorer.backbone.is_same_as(backbone):
            name = scorer.backbone.name
            return run.with_scores({name: run.scores[name]})
    require_distinct_names([*(scorer.backbone for scorer in run.scorers), backbone])

    record = recorder.current()
    is_repeated = backbone.name in record.repeated_wordings
    scorer = open_one(backbone, run.parameters.allowing("the study" if may_score or is_repeated else "nothing"))
    record.check([scorer])
    wordings = run.parameters.wordings_with(run.template) if run.parameters.wordings else {run.template}
    table = score_one(scorer, run.stimuli, wordings)
    if not table.covers(run.template):
        reason = table.why_unscored or f"{backbone.name} has no scores under {run.template}."
        return replace(run, scores={}, scorers=(), not_run=(reason,))

    record.ran(run.parameters, run.stimuli, [*run.scorers, scorer])
    not_run = (table.why_unscored,) if table.why_unscored else ()
    return replace(run, scores={backbone.name: table}, scorers=(scorer,), not_run=not_run)


def both_questions(run: Experiment, given: Any) -> tuple[Experiment, Experiment]:
    """Two runs: a backbone asked about whole queries, and then about each attribute apart, each raw and centred.

    Only the question that is `given` is paid for. The other is false unless its scores are at hand.
    """
    named = one_backbone(given)
    if named.inner and named.kind == "centred":
        named = named.inner

    def raw_and_centred(backbone: Backbone) -> Experiment:
        model = with_only(run, backbone, may_score=backbone is named and is_asked_for(given))
        centred = {CENTRED + name: scores.centred() for name, scores in model.scores.items()}
        return model.with_scores(model.scores | centred)

    as_named = raw_and_centred(named)
    if not named.inner:
        return as_named, raw_and_centred(named.inside("probes"))
    # It was given as `probes:X`, and X is the plain form. If the user gave it a label, that form's name follows it.
    has_label = named != named.inner.inside("probes")
    plain = replace(named.inner, name=f"plain {named.name}") if has_label else named.inner
    return raw_and_centred(plain), as_named
