"""Convert scores to logits as the suffix after `@` says, and refuse those that are still something else."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cvu._io.errors import InputError
from cvu.scores import Scores
from cvu.study.stimuli import EVERY_PROBE

AS_THEY_ARE = "scale=1"  # the user's word that they are logits
ROUNDING = 0.01  # how far outside 0 to 1 a probability can land, even in bfloat16
YES_OR_NO = "Yes-or-no answers (0 or 1) cannot give a utility. Supply log P(yes) − log P(no) instead."
OVER_TEXTS = (
    "The scores come from a softmax over the texts. That shifts each picture's scores by an unknown amount, which "
    "distorts Γ and cannot be undone. Supply the logits from before the softmax instead."
)
RATINGS = "The scores come in whole or half steps, like ratings, and are not logits. Supply log-probabilities."

OWN_SCALE = "To get logits, give the model's own logit scale after @scale=."
FLAT = (
    "The scores are flat for logits, with an SD under 1 within a query. That is normal for a weak model, so they are "
    "used as they are. If they are similarities, Γ is distorted: give the model's own logit scale after @scale=."
)
LIKE_CLIP = " if that scale is 100, as CLIP's is"
PROBABILITIES, COSINES, STEEP, LIKE_RATINGS = "like probabilities", "like cosines", "too steep", "like ratings"


class Fault(NamedTuple):
    text: str
    remedy: str = ""  # the suffix that may correct it
    proviso: str = ""  # when that suffix is the right one


def as_logits(given: Scores, suffix: str, written: Callable[[str], str]) -> Scores:
    """`written(suffix)` names their backbone as the user would. A remedy is offered only after it has been tried."""
    if not _searching(given).templates or suffix == AS_THEY_ARE:
        return given
    if not (fault := _fault_with(given, suffix)):
        scores = _converted(given, suffix)
        is_flat = _searching(scores).depends_on_pictures and _spread(scores) < 1
        return replace(scores, cautions=(FLAT,)) if is_flat else scores
    own = _fault_with(given, "")
    if own is None:
        raise InputError(f"{written(suffix)}: {fault.text} Use {written('')} with no suffix.")
    advice = ""
    if own.remedy and (remaining := _fault_with(given, own.remedy)):
        advice = f" {remaining.text}"
    elif own.remedy:
        advice = f" Use {written(own.remedy)} to correct it{own.proviso}."
    raise InputError(f"{written(suffix)}: {own.text}{advice} If they are logits after all, use {written(AS_THEY_ARE)}")


def _searching(scores: Scores) -> Scores:
    """What the search will use. For `probes:` a backbone may have given nothing but the probes."""
    return scores if scores.templates else scores.summed_probes("T1")


def _fault_with(given: Scores, suffix: str) -> Fault | None:
    try:
        converted = _converted(given, suffix)
    except InputError as error:
        return Fault(str(error))
    values = given.logit[np.isfinite(given.logit)]
    if not _searching(given).depends_on_pictures:  # in any unit, the validity check says so
        return None
    if np.isin(values, (0, 1)).all():
        return Fault(YES_OR_NO)
    if _is_softmax_over_texts(given, values):
        return Fault(OVER_TEXTS)
    if np.ptp(values) <= 10 and (values % 0.5 == 0).all():
        return Fault(RATINGS)
    if suffix == "log" and _kind(given) == COSINES and _spread(converted) < 1:  # which are often between 0 and 1 too
        return _diagnose(given, COSINES)
    return _diagnose(converted, "" if suffix == "logit" else _kind(converted))  # a weak model's lie near zero


def convert(values: np.ndarray, suffix: str) -> np.ndarray:
    """As the suffix says, without asking whether that suits them. What has no logit is then not finite."""
    if suffix in ("log", "logit"):
        shares = values / _top(values[np.isfinite(values)])
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(shares) - (np.log1p(-shares) if suffix == "logit" else 0)
    try:
        factor = float(suffix.removeprefix("scale=") if suffix else 1)
    except ValueError:
        factor = math.nan
    if not 1e-30 < abs(factor) < 1e30:
        raise InputError(f"After @ write log, logit, or scale= and a factor (got '{suffix}').")
    return values * factor


def _converted(scores: Scores, suffix: str) -> Scores:
    if suffix in ("log", "logit"):
        _check_probabilities(scores.logit, suffix)
    return replace(scores, logit=convert(scores.logit, suffix)) if suffix else scores


def _check_probabilities(scores: np.ndarray, suffix: str) -> None:
    values = scores[np.isfinite(scores)]
    top, over_one = _top(values), values[values > 1 + ROUNDING]
    if values.min() < 0 or values.max() > 100 * (1 + ROUNDING):
        raise InputError(
            f"@{suffix} needs probabilities, and the scores run from {values.min():g} to {values.max():g}."
        )
    if top == 100 and (len(set(over_one)) < 5 or len(over_one) < 0.01 * len(values) or values.max() <= 2):
        raise InputError(
            f"{len(over_one):,} of the {len(values):,} scores are over 1 (up to {values.max():g}). Correct those or, "
            "if all are percentages, divide them by 100."
        )
    if n_certain := np.sum((values == 0) | ((values >= top) & (suffix == "logit"))):
        raise InputError(
            f"{n_certain:,} of them were rounded to 0 or to certainty, and so have no finite logit. "
            "Supply the logits instead, or the probabilities in full precision."
        )


def _diagnose(scores: Scores, kind: str) -> Fault | None:
    """Scores of another kind flatten or sharpen the softmax, and Γ changes with it.

    No factor is worked out from their spread: a weak model's logits are flat, and to stretch them would change Γ too.
    """
    searching, values = _searching(scores), scores.logit[np.isfinite(scores.logit)]
    spread, direction = _spread(scores), _direction(searching, searching.templates[0])
    could_be_clips = kind == COSINES and 0.01 <= spread <= 0.5
    if direction < 0:
        if kind == PROBABILITIES and (values.max() > 0.9 * _top(values) or values.mean() > 0.5 * _top(values)):
            return Fault("The scores fall as the pictures fit better, like the probability of no. Supply that of yes.")
        text = "The scores fall as the pictures fit better, like losses or distances."
        return Fault(f"{text} {OWN_SCALE}", "scale=-100", LIKE_CLIP) if could_be_clips else Fault(text, "scale=-1")
    if kind == LIKE_RATINGS:
        return Fault(RATINGS)
    text = f"The scores look {kind}, not like logits (median SD within a query: {spread:.2g}). That would distort Γ."
    if kind == PROBABILITIES:
        return Fault(text, "log" if _is_softmax_over_pictures(scores, values) else "logit")
    if not kind or direction == 0:  # an untrained model's logits can be as small as cosines
        return None
    if values.min() > 0 and values.max() < 1:
        text += " (If they are really probabilities from a sigmoid, write @logit.)"
    text += f" {OWN_SCALE}"
    return Fault(text, "scale=100", LIKE_CLIP) if could_be_clips else Fault(text)


def _kind(scores: Scores) -> str:
    """What they look like, if that is not logits."""
    values = scores.logit[np.isfinite(scores.logit)]
    low, tenth, median, high = np.quantile(values, [0, 0.1, 0.5, 1])
    top = _top(values)
    if low >= -1e-6 * top and high <= top * (1 + ROUNDING):
        if median >= 0.02 * high and (values % 1 == 0).all():
            return LIKE_RATINGS
        if tenth < 0.02 * high or high - low > 0.6 * top or median > 0.98 * top:
            return PROBABILITIES
        if _is_softmax_over_pictures(scores, values):
            return PROBABILITIES
    if max(high, -low) <= 1 + ROUNDING or (low >= 0 and high <= 2):  # or distances, 1 − cosine
        return COSINES
    return STEEP if _spread(scores) > 50 else ""


def _of_one_wording(scores: Scores) -> np.ndarray:
    return scores.logit[scores.stimuli.pairs_of(scores.templates[0] if scores.templates else EVERY_PROBE)]


def _spread(scores: Scores) -> float:
    searching = _searching(scores)
    return float(np.median(searching.spreads(searching.templates[0])) or _of_one_wording(scores).std(0).mean())


def _top(values: np.ndarray) -> int:
    """What certainty would be, if these were probabilities or percentages."""
    return 1 if values.max(initial=0) <= 1 + ROUNDING else 100


def _is_softmax_over_pictures(scores: Scores, values: np.ndarray) -> bool:
    return np.allclose(_of_one_wording(scores).sum(0), _top(values), rtol=0.02)


def _is_softmax_over_texts(scores: Scores, values: np.ndarray) -> bool:
    """Or its logarithm; over one wording, over all of them, or with the probes too."""
    if values.min() < 0 and values.max() > ROUNDING:
        return False
    shares = np.exp(scores.logit) if values.min() < 0 else scores.logit / _top(values)
    groups = [scores.stimuli.queries_of(wordings) for wordings in (scores.templates[:1], scores.templates, None)]
    return any(np.allclose(np.nansum(shares[:, queries], 1), 1, rtol=0.02) for queries in groups)


def _direction(scores: Scores, template: str) -> int:
    """1 if a whole object's score rises with the attributes that it matches, −1 if it falls, and 0 if luck may do."""
    logit, matches = scores.of_whole_objects(template), scores.stimuli.matches(template).sum(-1)
    x, y = (each - each.mean(0) for each in (logit, matches))
    correlation = (x * y).sum() / (np.linalg.norm(x) * np.linalg.norm(y) or 1)
    return int(np.sign(correlation)) if abs(correlation) > np.clip(4 / math.sqrt(x.size), 0.3, 0.7) else 0
