"""One model under two questions: the plain one about a whole query, and the fair one about what it can see.

Each question is an experiment with the model's raw scores and then its centred ones, or with none if it was not run.
"""

import pandas as pd

from cvu.analysis import contrast, validity
from cvu.backbones.names import CENTRED
from cvu.display.prose import extent, how_many, whether
from cvu.experiment import Experiment, stacked

CONFIRMING = "smolvlm500"  # the model that the predictions of data/protocol/fair_tests.md were frozen for
PREDICTIONS = ("Γ is above zero", "deranged Γ is within 10 of zero", "Γ is higher than under the plain question")
OFF_PLAN = f"The prediction for {CONFIRMING} was frozen for the paper's own study, seed, margin and wording."


def results(plain: Experiment, fair: Experiment) -> pd.DataFrame:
    """Γ and top-1 accuracy under each question that was run, with intact and with deranged queries."""
    tables = {
        (question, logits): contrast.derangement(model.with_scores({name: scores}))
        for question, model in {"plain": plain, "fair": fair}.items()
        for logits, (name, scores) in zip(["raw", "centred"], model.scores.items())
    }
    return stacked(tables, ["question", "logits"]) if tables else pd.DataFrame()


def gamma_difference(run: Experiment, name: str, minus: str) -> pd.DataFrame:
    """One backbone's Γ minus another's, on the same resamples."""
    draws = run.boot.contrast(contrast.reversed_scenes(run.utilities(), run.epsilon), run.scenes.positive)
    table = contrast.gamma_interval(draws[name] - draws[minus], run.scenes.n_scarcer, "gamma_difference")
    return run.marked(table.assign(backbone=name, minus=minus)[["backbone", "minus", *table]])


def predictions(plain: Experiment, fair: Experiment) -> pd.DataFrame:
    """The `PREDICTIONS` for the centred scores, and whether each `holds` in each mode.

    Empty unless the run is a replication, or one could try other settings until they hold.
    """
    if not (plain and fair and fair.is_replication):
        return pd.DataFrame()
    plain_name, name = list(plain.scores)[1], list(fair.scores)[1]  # the centred ones
    table = contrast.derangement(fair.with_scores({name: fair.scores[name]}))
    intact, deranged = table.query("queries == 'intact'"), table.query("queries == 'deranged'")
    both = fair.with_scores({plain_name: plain.scores[plain_name], name: fair.scores[name]})
    rise = gamma_difference(both, name, plain_name).rename(columns={"gamma_difference": "gamma"})
    parts = [
        intact.assign(holds=intact["low"] > 0),
        deranged.assign(holds=deranged["gamma"].abs() <= 10),
        rise.assign(holds=rise["low"] > 0),
    ]
    table = stacked(dict(zip(PREDICTIONS, parts)), "prediction")
    return table[["prediction", "backbone", "mode", "gamma", "low", "high", "holds", "valid"]]


def verdict(predicted: pd.DataFrame, fair: Experiment) -> str:
    """By the frozen rule. It gives none to a model that fails the paper's check, which was then our validity check."""
    name = predicted["backbone"].iloc[0].removeprefix(CENTRED).removeprefix("probes ")
    passed = f"{name} passes {how_many(predicted['holds'], 'frozen tests')}"
    if not validity.selectivity(fair).query("intended")["passes"].all():
        return f"No verdict on the prediction: {passed}, but fails the check with probes that its plan requires."
    if not predicted["holds"][predicted["prediction"] == PREDICTIONS[0]].any():
        return f"The prediction is refuted: {passed}."
    return f"The prediction is confirmed{'' if predicted['holds'].all() else ' in part'}: {passed}."


def finding(table: pd.DataFrame) -> tuple[str, str]:
    """What `results` mean. The plain question gets no verdict, since a model that sees well can fail it."""
    name = table["backbone"].iloc[0].removeprefix("probes ")
    rows = dict(list(table.groupby(["question", "logits", "queries"])))
    text = [
        f"Under the {question} question, Γ is {extent(rows[question, 'raw', 'intact']['gamma'], 0)} raw and "
        f"{extent(rows[question, 'centred', 'intact']['gamma'], 0)} centred."
        for question in table["question"].unique()
    ]
    if (fair := rows.get(("fair", "centred", "intact"))) is None:
        return f"{name} was asked only the plain question, which cannot tell.", " ".join(text)
    text.append(f"With every cue, its centred scores find the target in {extent(fair['top1'], 0, '%')} of scenes.")
    if (wrong := rows.get(("fair", "centred", "deranged"))) is not None:
        text.append(f"With a wrong query, their Γ is {extent(wrong['gamma'], 0)}.")
    asked = f"When {name} is asked about what it can see, its reversals"
    lead = whether(fair, fair["low"] > 0, f"{asked} follow the design", f"{asked} are not shown to follow the design")
    return lead, " ".join(text)
