"""A generative model beside the encoders: its yes-bias, what centring changes, and transfer between the two kinds."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from cvu.analysis import contrast, replanning, validity
from cvu.backbones.names import CENTRED
from cvu.bootstrap import interval
from cvu.experiment import Experiment, stacked
from cvu.scores import Scores


def how_asked(run: Experiment) -> list[str]:
    """A sentence for each backbone that answers questions, from the record of its scoring."""
    models = {scorer.backbone.name: scorer.record().get("model", {}) for scorer in run.scorers}
    example = run.study.ask(run.stimuli.query_text(run.scenes[:1], run.template)[0]) if run else ""
    return [
        f"{name} is asked, for example: “{example}” On average, yes and no take {about['yes_or_no']:.2%} of the "
        "probability of its first token."
        for name, about in models.items()
        if "yes_or_no" in about
    ]


def with_centred(run: Experiment) -> dict[str, Scores]:
    """Each backbone's scores, raw and centred."""
    return run.scores | {CENTRED + name: scores.centred() for name, scores in run.scores.items()}


def bias_by_object(run: Experiment) -> pd.DataFrame:
    """Each whole object's logits over the queries, ranked by their mean. A centred twin keeps the raw ranks."""
    tables: dict[str, pd.DataFrame] = {}
    for name, scores in run.scores.items():
        logit, is_own = scores.of_whole_objects(run.template), scores.stimuli.matches(run.template).all(-1)
        low, high = np.percentile(logit, [5, 95], axis=1)
        table = pd.DataFrame({"mean": logit.mean(1), "p5": low, "p95": high, "own": logit[is_own]})
        twin = tables.get(name.removeprefix(CENTRED))
        tables[name] = table.assign(rank=table["mean"].round(9).rank(method="first") if twin is None else twin["rank"])
    return stacked(tables, "backbone")


def bias(run: Experiment) -> pd.DataFrame:
    rows = []
    for name, scores in run.scores.items():
        logit = scores.of_whole_objects(run.template)
        rows.append([name, logit.mean(1).min(), logit.mean(1).max(), validity.bias_share(logit)])
    return pd.DataFrame(rows, columns=["backbone", "lowest_mean", "highest_mean", "bias_share"])


def centring_effect(run: Experiment) -> pd.DataFrame:
    """Γ centred minus Γ raw, on the same resamples, for each backbone that has a centred twin."""
    draws = run.boot.contrast(contrast.reversed_scenes(run.utilities(), run.epsilon), run.scenes.positive)
    differences = {name: draws[CENTRED + name] - draws[name] for name in run.scores if CENTRED + name in run.scores}
    if not differences:
        return pd.DataFrame()
    return interval(pd.concat(differences, axis=1, names=["backbone"]), "gamma_difference")


def transfer(run: Experiment, generative: Collection[str]) -> pd.DataFrame:
    """`replanning.baselines`, where one kind of model chooses and the other judges."""
    table = replanning.baselines(run)
    chooses, judges = (table[f"{side}_backbone"].isin(generative) for side in ("source", "target"))
    direction = np.where(chooses, "the generative model chooses", "another backbone chooses")
    # Deranged queries are another task, on another scale, so a difference from them would mean nothing.
    table.loc[table["rule"] == "deranged queries", ["gain_difference", "low", "high"]] = np.nan
    return table.assign(transfer=direction)[chooses != judges].reset_index(drop=True)
