"""One model under two questions: the plain one about a whole query, and the fair one about what it can see.

Each question is an experiment with the model's raw scores and then its centred ones, or with none if it was not run.
"""

import pandas as pd

from cvu.analysis import contrast, validity
from cvu.display import answers
from cvu.display.answers import Answer, Verdict, range_of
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


def verdict(predicted: pd.DataFrame, fair: Experiment) -> Verdict:
    """By the frozen rule. It gives none to a model that fails the paper's check, which was then our validity check."""
    name = (predicted["backbone"].iloc[0],)
    if not validity.selectivity(fair).query("intended")["passes"].all():
        return answers.no_verdict("The plan requires that the model can name each cue, and it cannot.", name)
    if not predicted["holds"][predicted["prediction"] == PREDICTIONS[0]].any():
        return Verdict(answers.NO, "since Γ is clearly above zero in no test. The plan calls that refuted.", name)
    return answers.counted(predicted["holds"], predicted["backbone"])


def answer(table: pd.DataFrame) -> Answer:
    """From `results`. The plain question gets no verdict, since a model that sees well can fail it."""
    centred = dict(list(table.query("logits == 'centred'").groupby(["question", "queries"])))
    labels = {
        ("fair", "intact"): "Γ when it is asked about each visible attribute (centred scores)",
        ("fair", "deranged"): "That Γ with a query that fits no object",
        ("plain", "intact"): "Γ when it is asked about the whole query (centred scores)",
    }
    numbers = {label: range_of(centred[key], "gamma") for key, label in labels.items() if key in centred}
    if (fair := centred.get(("fair", "intact"))) is None:
        found = answers.no_verdict("It was asked only about the whole query, which cannot tell.", table["backbone"][:1])
    else:
        found = answers.verdict(fair, fair["low"] > 0)
    return Answer("Does a generative model reverse clearly more often in the scenes built to reverse?", found, numbers)
