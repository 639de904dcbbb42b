"""A user's Python function as a backbone."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cvu.analysis import paper, validity
from cvu.errors import InputError, first_few
from cvu.experiment import Experiment, checked_design
from cvu.parameters import Parameters
from cvu.score_files import doubt_scale
from cvu.scores import Scores
from cvu.stimuli import Stimuli


def score_with(function: Callable[..., Any], stimuli: Stimuli) -> Scores:
    pictures, texts = [*map(stimuli.picture, range(len(stimuli.crops)))], list(stimuli.queries["query"])
    result = function(pictures, texts)
    if hasattr(result, "detach"):  # a PyTorch tensor, on any device
        result = result.detach().float().cpu().numpy()
    try:
        logit = np.array(result, float)
    except (ValueError, TypeError):
        raise InputError(f"The function returned a {type(result).__name__} that is not a matrix of numbers.") from None
    if logit.shape != (len(pictures), len(texts)):
        raise InputError(
            f"The function returned shape {logit.shape}. It should be {(len(pictures), len(texts))}: "
            "a row for each picture and a column for each text."
        )
    if len(bad := np.argwhere(~np.isfinite(logit))):
        examples = [f"{stimuli.crops['crop'][crop]} × '{texts[query]}'" for crop, query in bad[:4]]
        raise InputError(f"The function returned {len(bad):,} NaN or infinite logits ({first_few(examples)}).")
    scores = Scores(stimuli, logit)
    return replace(scores, cautions=tuple(filter(None, [doubt_scale(scores)])))


def tables_for(function: Callable[..., Any], name: str, parameters: Parameters) -> paper.Tables:
    study, stimuli = checked_design(parameters)
    run = Experiment(parameters, study, {name: score_with(function, stimuli)}, parameters.template)
    for caution in validity.cautions(run):
        warnings.warn(caution, stacklevel=3)
    tables = paper.tables(run)
    return tables | {"verdicts": paper.verdicts(run, tables)}
