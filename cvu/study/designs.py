"""The designs that go beyond the paper. Each makes another study from the run's.

Most change one thing. Those that bring attributes of their own start from the paper's study, and keep only the run's
seeds, sizes and question.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import permutations
from typing import Any

from pydantic import ValidationError

from cvu._io.errors import InputError, explain
from cvu._io.files import DATA
from cvu.study.drawing import Style
from cvu.study.regimes import Range, Regime, RegimeBook
from cvu.study.settings import Study, paper_study

TRAINING_SCENES = 4000
TELL_TALE_OUT_OF = 8
TELL_TALE_DIAL = range(TELL_TALE_OUT_OF // 2, TELL_TALE_OUT_OF + 1)  # from chance to always
READINGS = ("pairs free", "pairs tied", "strictly concordant", "weaker positives")
_TOO_FEW_CANDIDATES = "This built-in design needs more `candidates` in a scene."
_COLORS = ("red", "green", "blue", "yellow", "purple", "orange")

STYLES: dict[str, Style] = {
    "muted palette": Style(
        palette=dict(zip(_COLORS, ["#b5524e", "#5c946a", "#5377ad", "#d6c45a", "#86609e", "#d68c4a"]))
    ),
    "small objects": Style(object_size=0.5, pattern_size=0.07),
    "coarse patterns": Style(pattern_size=0.19),
    "dark background": Style(background="#181818", ink="#181818"),
    "other neutrals": Style(neutral_color="#303030", neutral_shape="splat"),
    "varied poses": Style(variants=8),
}


class NotApplicable(InputError):
    """This design cannot be derived from this study. A notebook says so and goes on."""


def _derive(study: Study, **changes: Any) -> Study:
    try:
        return study.but(**changes)
    except ValidationError as error:
        cause = explain(error)
        if "is impossible" in cause:  # one of this design's regimes, and none that the user wrote
            cause = _TOO_FEW_CANDIDATES
        raise NotApplicable(cause) from None


def _book_for_three(study: Study) -> RegimeBook:
    if len(study.names) != 3:
        raise NotApplicable("This design exists only for three attributes.")
    return RegimeBook(study.names, study.candidates)


def role_name(sign: str, roles: tuple[str, ...]) -> str:
    return f"{sign}: {' > '.join(roles)}"


def role_balanced(study: Study) -> Study:
    """A design for `vary`, in which each cue takes each role: strongest, redundant and comparator.

    Every positive regime is paired with a negative one that has the same single counts.

    >>> from cvu import start
    >>> from cvu.study import designs
    >>> len(start().vary(designs.role_balanced).study.regimes)
    This run: ...
    12
    """
    book = _book_for_three(study)
    regimes = {}
    for roles in permutations(study.names):
        positive = book.redundant(*roles[:2])
        regimes[role_name("positive", roles)] = positive
        regimes[role_name("negative", roles)] = Regime(
            oracle="negative", counts=positive.counts | book.all_of_size(2, between=(1, 4))
        )
    return _derive(study, regimes=regimes)


def undesigned(study: Study) -> Study:
    """A design for `vary`: as many scenes as the study has, but of uniformly random objects.

    >>> from cvu import start
    >>> from cvu.study import designs
    >>> list(start().vary(designs.undesigned).study.regimes)
    This run: ...
    ['uniform 1', 'uniform 2', 'uniform 3', 'uniform 4']
    """
    return _derive(study, regimes={f"uniform {k + 1}": Regime(oracle="any") for k in range(len(study.all_regimes))})


def reading(study: Study, name: str) -> Study:
    """One of the `READINGS` of the regimes, whose counts the paper does not give."""
    book = _book_for_three(study)
    free = book.defaults()
    positives = {name: regime for name, regime in free.items() if regime.oracle == "positive"}
    negatives = {name: regime for name, regime in free.items() if regime.oracle == "negative"}
    first_pair, *other_pairs = book.all_of_size(2, between=(1, 1))
    tied: dict[str, Range] = dict.fromkeys(other_pairs, (first_pair, first_pair))
    # Equal single counts are ties, so the concordant reading lets them differ within their range.
    untied = {"matched singleton": book.all_of_size(1, between=(6, 9)), "weak complementary": {}}
    weaker = book.all_of_size(2, between=(1, 3))
    changes: dict[str, dict[str, Regime]] = {
        "pairs free": {},
        "pairs tied": {name: Regime(oracle="negative", counts=r.counts | tied) for name, r in negatives.items()},
        "strictly concordant": {
            name: Regime(oracle="concordant", counts=r.counts | untied[name]) for name, r in negatives.items()
        },
        "weaker positives": {
            name: Regime(oracle="positive", counts=r.counts | weaker) for name, r in positives.items()
        },
    }
    return _derive(study, regimes=free | changes[name])


def margin_matched(study: Study) -> Study:
    """The built-in positive regimes, with negatives that keep their order as clearly as those reverse it.

    Each count is about twice the one before, so every lead is about log 2, as in the median designed reversal.
    """
    book = _book_for_three(study)
    regimes = {name: regime for name, regime in book.defaults().items() if regime.oracle == "positive"}
    *leaders, last = study.names
    for strongest, second in permutations(leaders):
        counts: dict[str, Range] = {
            strongest: book.between(3, 4),
            second: book.between(7, 8),
            last: book.between(15, 17),
            book.joint(strongest, second): (1, 1),
            book.joint(strongest, last): book.between(2, 2),
            book.joint(second, last): book.between(4, 5),
        }
        regimes[f"{strongest} strongest, kept in order"] = Regime(oracle="concordant", counts=counts)
    return _derive(study, regimes=regimes)


def tell_tale(study: Study, right: int) -> Study:
    """The first attribute is the strongest, and makes one of the other two redundant. Its count tells which.

    A low count points to one and a high count to the other. It is `right` in that many scenes of `TELL_TALE_OUT_OF`.
    """
    book = _book_for_three(study)
    strongest, *others = study.names
    few, many = book.between(3, 3), book.between(5, 5)
    if few[0] in (1, many[0]):
        raise NotApplicable(_TOO_FEW_CANDIDATES)
    regimes = {}
    a, b = others
    for redundant, decisive, telling, misleading in [(a, b, few, many), (b, a, many, few)]:
        for slot in range(TELL_TALE_OUT_OF):
            counts: dict[str, Range] = {
                strongest: telling if slot < right else misleading,
                **dict.fromkeys(others, book.between(9, 12)),
                book.joint(strongest, redundant): (strongest, strongest),
                book.joint(strongest, decisive): (1, 1),
                book.joint(*others): book.between(3, 4),
            }
            regimes[f"{redundant} redundant {slot + 1}"] = Regime(oracle="any", counts=counts)
    per_regime = math.ceil(study.scenes_per_regime * len(study.all_regimes) / len(regimes))
    return _derive(study, regimes=regimes, scenes_per_regime=max(2, per_regime), semantic_scenes_per_regime=None)


def _on_paper_vocabulary(study: Study, **changes: Any) -> Study:
    kept = study.model_dump(include={"seed", "bootstrap_seed", "replanning_seed", "scenes_per_regime", "candidates"})
    return _derive(paper_study(), question=study.question, **kept, **changes)


def more_attributes(study: Study) -> Study:
    """The study itself if it has four or five attributes; otherwise the paper's three and an outline."""
    if len(study.names) > 3:
        return study
    paper = paper_study()
    return _on_paper_vocabulary(
        study,
        attributes=paper.attributes | {"outline": ("solid", "dashed", "double")},
        templates=[paper.templates[0] + " with a {outline} outline"],
        probes=paper.probes | {"outline": "the object with a {outline} outline"},
    )


def five_attributes(study: Study) -> Study:
    """For synthetic observers; no encoder's scores are shipped for it."""
    return _on_paper_vocabulary(
        study,
        attributes=more_attributes(paper_study()).attributes | {"size": ("small", "large")},
        templates=["the {size} {color} {texture} {shape} with a {outline} outline"],
    )


def photographs(study: Study) -> Study:
    """Photographed surfaces inside silhouettes, brought in through `crops` as a user's pictures are."""
    return _on_paper_vocabulary(
        study,
        crops=DATA / "photographs" / "crops.csv",
        attributes={
            "color": _COLORS,
            "object": ("car", "house", "shirt", "bell", "airplane", "cup"),
            "surface": ("brick", "grass", "gravel"),
        },
        templates=["the {color} {object} made of {surface}"],
        probes={"color": "the {color} object", "object": "the {object}", "surface": "the object made of {surface}"},
    )


def restyled(study: Study, name: str) -> Study:
    """The study with one change of `STYLES` to its drawings, under T1 alone."""
    if study.crops:
        raise NotApplicable("The study uses its own pictures, which cannot be redrawn.")
    change = STYLES[name].model_dump(exclude_defaults=True) | {"palette": study.style.palette | STYLES[name].palette}
    redrawn = _derive(study, templates=study.templates[:1], style=study.style.model_dump() | change)
    if redrawn.style == study.style or min(STYLES[name].variants, study.style.variants) > 1:
        raise NotApplicable("The study is already drawn in this way.")
    return redrawn


def for_training(study: Study) -> Study:
    """A design for `vary`: about 4,000 scenes of the same kinds from the next seed, to fit a policy on.

    >>> from cvu import start
    >>> from cvu.study import designs
    >>> len(start().vary(designs.for_training).scenes)
    This run: ...
    4000
    """
    per_regime = math.ceil(TRAINING_SCENES / len(study.all_regimes))
    return _derive(study, seed=(study.seed + 1) % 2**32, scenes_per_regime=per_regime)


# The built-in designs that need scores of their own, each as the arguments of `run.vary`.
_NEW_PICTURES: dict[str, tuple[Callable[..., Study], tuple[str, ...]]] = {
    **{name: (restyled, (name,)) for name in STYLES},
    "more attributes": (more_attributes, ()),
    "photographs": (photographs, ()),
}


def to_score(study: Study, calls: Iterable[Sequence[str]] | None = None) -> dict[str, Study]:
    """The designs with new pictures, by name: all, or those that `calls` ask for.

    A call is a design's function by name, then as many of its arguments as are known: `["restyled"]` is every style.
    """
    wanted = {()} if calls is None else set(map(tuple, calls))
    found = {}
    for name, (design, arguments) in _NEW_PICTURES.items():
        call = (design.__name__, *arguments)
        if any(call[: len(start)] == start for start in wanted):
            with suppress(NotApplicable):
                found[name] = design(study, *arguments)
    return found
