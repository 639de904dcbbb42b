"""Scores that are not logits: tell what they are, and convert them as the suffix after `@` says."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cvu._io.errors import InputError
from cvu.scores import STANDARD_SPREAD, Scores

ROUNDING = 0.01  # how far outside 0 to 1 a probability can land, even in bfloat16
YES_OR_NO = "Yes-or-no answers (0 or 1) cannot give a utility. Bring the model's confidence, as log P(yes) − log P(no)."
OVER_TEXTS = (
    "The scores come from a softmax over the texts. That shifts each picture by an amount which is lost, and distorts "
    "Γ. No suffix restores it: bring the logits from before the softmax."
)


class Doubt(NamedTuple):
    text: str
    option: str = ""  # the suffix that corrects it, if one does


def convert(scores: np.ndarray, option: str, whole_file: np.ndarray, where: str) -> tuple[np.ndarray, list[str]]:
    """The logits, and any cautions. The `whole_file` decides between fractions and percentages."""
    if option in ("log", "logit"):
        return _from_probabilities(scores, option, whole_file, f"{where}@{option}")
    try:
        factor = float(option.removeprefix("scale=") if option else 1)
    except ValueError:
        factor = math.nan
    if not 1e-30 < abs(factor) < 1e30:
        raise InputError(f"backbones: after {where}@ write log, logit, or scale= and a factor (got '{option}').")
    return (scores if factor == 1 else scores * factor), []


def _from_probabilities(
    scores: np.ndarray, option: str, whole_file: np.ndarray, where: str
) -> tuple[np.ndarray, list[str]]:
    low, high, over_one = whole_file.min(), whole_file.max(), int((whole_file > 1 + ROUNDING).sum())
    top = 100 if over_one else 1
    given = scores[np.isfinite(scores)]
    if _is_yes_or_no(given):
        raise InputError(f"{where}: {YES_OR_NO}")
    usable = given[(given > 0) & ((given < top) | (option == "log"))]
    is_out_of_range = 1 + ROUNDING < high <= 2 or high > 100 * (1 + ROUNDING)
    if low < -1e-6 * top or not len(usable) or (option == "logit" and is_out_of_range):
        raise InputError(f"{where} needs probabilities, and the scores run from {low:g} to {high:g}.")
    cautions = []
    if moved := len(given) - len(usable):
        cautions.append(f"{moved:,} probabilities of 0 or 1 were moved to the nearest other value in the file.")
    if option == "logit" and 0 < over_one < 0.01 * len(whole_file):
        cautions.append(
            f"All scores were taken as percentages, though only {over_one:,} are over 1 (up to {high:g}). "
            "If those are mistakes, correct them."
        )
    p = np.clip(scores, usable.min(), usable.max()) / top
    return np.log(p) - (np.log1p(-p) if option == "logit" else 0), cautions


def _is_yes_or_no(values: np.ndarray) -> bool:
    return bool(np.isin(values, (0, 1)).all() and np.ptp(values))


def diagnose(scores: Scores) -> Doubt | None:
    """Why these are not logits. Scores of another kind flatten or sharpen the softmax, and Γ changes with it."""
    template = scores.templates[0]
    values, logit = scores.logit[np.isfinite(scores.logit)], scores.logit[scores.stimuli.pairs_of(template)]
    if not np.ptp(logit, axis=0).any():
        return Doubt("The pictures made no difference: every query has one score for them all. Did the model get them?")
    if _is_yes_or_no(values):
        return Doubt(YES_OR_NO)
    spread = np.median(scores.spreads(template)) or logit.std(0).mean()
    looks, option = _kind(values, logit, spread)
    if _agreement_with_matches(scores, template) < -0.3:
        if option in ("log", "logit") and (values.max() > 0.9 * _top(values) or values.mean() > 0.5 * _top(values)):
            return Doubt("The scores fall as the pictures fit better, like the probability of no. Bring that of yes.")
        factor = option.removeprefix("scale=") if option.startswith("scale=") else "1"
        return Doubt("The scores fall as the pictures fit better, like losses or distances.", f"scale=-{factor}")
    if looks == "like ratings":
        return Doubt(
            "The scores come in whole or half steps, like ratings. Ratings are no logits: their steps and ties "
            "distort Γ. Bring log-probabilities if you can."
        )
    if not looks:
        return None
    return Doubt(
        f"The scores look {looks}, not like logits (median within-query SD {spread:.2g}; an encoder's is about 5), "
        "which distorts Γ.",
        option,
    )


def _kind(values: np.ndarray, logit: np.ndarray, spread: float) -> tuple[str, str]:
    """What the scores look like, and the suffix for it."""
    low, tenth, median, high = np.quantile(values, [0, 0.1, 0.5, 1])
    top, standard = _top(values), f"scale={STANDARD_SPREAD / spread:.2g}"
    if high - low <= 10 and (values % 0.5 == 0).all():
        return "like ratings", ""
    if low >= -1e-6 * top and high <= top * (1 + ROUNDING):
        if median >= 0.02 * high and (values % 1 == 0).all():
            return "like ratings", ""
        if tenth < 0.02 * high or high - low > 0.6 * top or median > 0.98 * top:
            after_softmax = np.allclose(logit.sum(0), top, rtol=0.02)
            return "like probabilities", "log" if after_softmax or 1 + ROUNDING < high <= 2 else "logit"
    if max(high, -low) <= 1 + ROUNDING or (low >= 0 and high <= 2):  # or distances, 1 − cosine
        return "like cosines", "scale=100" if 0.01 <= spread <= 0.5 else standard
    if not 1 <= spread <= 50:
        return "suspiciously flat" if spread < 1 else "suspiciously steep", standard
    return "", ""


def _top(values: np.ndarray) -> int:
    """What certainty would be, if these were probabilities or percentages."""
    return 1 if values.max() <= 1 + ROUNDING else 100


def _is_softmax_over_texts(scores: Scores) -> bool:
    """Or its logarithm; over one wording, over all of them, or with the probes too."""
    values, stimuli = scores.logit[np.isfinite(scores.logit)], scores.stimuli
    if values.min() < 0 and values.max() > ROUNDING:
        return False
    shares = np.exp(scores.logit) if values.min() < 0 else scores.logit / _top(values)
    groups = [stimuli.queries_of(wordings) for wordings in (scores.templates[:1], scores.templates, None)]
    return any(np.allclose(np.nansum(shares[:, queries], 1), 1, rtol=0.02) for queries in groups)


def _agreement_with_matches(scores: Scores, template: str) -> float:
    """The correlation, within queries, of a whole object's score with how many of its attributes were asked for."""
    logit, matches = scores.of_whole_objects(template), scores.stimuli.matches(template).sum(-1)
    x, y = (each - each.mean(0) for each in (logit, matches))
    return float((x * y).sum() / (np.linalg.norm(x) * np.linalg.norm(y) or 1))


def caution(given: Scores, converted: Scores, option: str, argument: Callable[[str], str] | None) -> str | None:
    """What to tell the user. `argument(suffix)` names the file on a command line, and a function has none."""
    if option != "scale=1" and _is_softmax_over_texts(given):
        return OVER_TEXTS
    if not (doubt := diagnose(converted)) or (option == "scale=1" and not doubt.text.startswith("The pictures")):
        return None
    if argument is None:
        return f"{doubt.text} Convert them to logits." if doubt.option else doubt.text
    # A suffix takes the place of the present one, so it is chosen from the scores as they are in the file.
    own = diagnose(given) if option else doubt
    if own is None:
        return f"{doubt.text} Use {argument('')} with no suffix."
    if own.option in ("", option):
        return doubt.text if own.option else own.text
    instead = ", or the model's own logit scale" if own.option.startswith("scale=") and own.option != "scale=-1" else ""
    return (
        f"{own.text} Use {argument(own.option)} to correct it{instead}. "
        "If they are logits after all, the suffix scale=1 says so."
    )
