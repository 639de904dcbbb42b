"""A study: the frozen settings from which scenes, crops and queries follow."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, StringConstraints, ValidationError, model_validator

from cvu._io.cells import normalise
from cvu._io.errors import InputError, explain, unknown
from cvu._io.files import DATA, user_path
from cvu._io.schema import Settings
from cvu._io.yaml_text import parse_settings, read_yaml
from cvu.study.drawing import Style
from cvu.study.regimes import Regime, RegimeBook, feasible_counts

FORMAT = 1
MAX_TABLE_CELLS = 50_000_000
MAX_OBJECTS_PER_REGIME = 1_000_000
MAX_SCENES, MAX_OBJECTS = 300_000, 12_000_000  # what the twelve role-balanced regimes can need
QUESTION = "Answer yes or no. Does this picture show {query}?"  # a record without a question stands for this one
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
# Exported tables have these columns beside one for each attribute. "none" names the empty state.
RESERVED = {"none", "crop", "file", "query", "template"}
RESERVED |= {"split", "scene", "regime", "candidate", "is_target", "oracle_positive"}

Seed = Annotated[int, Field(ge=0, lt=2**32)]
Text = Annotated[str, StringConstraints(min_length=1, max_length=2000)]


class Stream(IntEnum):
    """Each use of chance draws from its own stream of the study's seed, so that adding one changes no other."""

    DERANGEMENT = 1
    MISDIRECTION = 2
    UNIFORM_TARGET = 3
    PHOTO_SCENES = 4
    WRONG_CAPTIONS = 5
    SHUFFLED_EXAMPLES = 6
    HARDER_PHOTO_SCENES = 7


class Study(Settings):
    format: int = FORMAT
    seed: Seed
    bootstrap_seed: Seed
    replanning_seed: Seed
    scenes_per_regime: int = Field(ge=2, le=25_000)
    semantic_scenes_per_regime: int | None = Field(default=None, ge=1, le=25_000)
    candidates: int = Field(ge=4, le=400)
    attributes: dict[Text, Annotated[tuple[Text, ...], Field(min_length=2, max_length=50)]] = Field(
        min_length=3, max_length=5
    )
    words: dict[str, dict[str, Text]] = {}
    templates: tuple[Text, ...] = Field(min_length=1, max_length=100)
    probes: dict[str, Text] = {}
    question: Text = QUESTION  # what a generative model is asked
    style: Style = Style()
    regimes: dict[Text, Regime] | None = Field(default=None, min_length=1, max_length=50)
    crops: Path | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.attributes)

    @property
    def n_values(self) -> tuple[int, ...]:
        return tuple(len(values) for values in self.attributes.values())

    @property
    def template_names(self) -> list[str]:
        return [f"T{number}" for number in range(1, len(self.templates) + 1)]

    @property
    def all_regimes(self) -> dict[str, Regime]:
        return self.regimes or RegimeBook(self.names, self.candidates).defaults()

    def but(self, **changes: Any) -> "Study":
        """A copy with some keys of the study file changed.

        >>> from cvu import start
        >>> start().study.but(candidates=36).candidates
        This run: ...
        36
        """
        return Study.model_validate(self.model_dump() | changes)

    def rng(self, stream: Stream) -> np.random.RandomState:
        return np.random.RandomState([self.seed, stream])

    def describe(self, values: Iterable[int]) -> dict[str, str]:
        """Positions in the vocabulary as each attribute's value. −1, hidden, is left out."""
        return {name: words[v] for (name, words), v in zip(self.attributes.items(), values) if v >= 0}

    def phrase(self, template: str, values: dict[str, str]) -> str:
        """Fill a wording in, with the user's own word for each value."""

        def word(slot: re.Match[str]) -> str:
            attribute = slot[1]
            value = values[attribute]
            return self.words.get(attribute, {}).get(value, value)

        return PLACEHOLDER.sub(word, template)

    def ask(self, query: str) -> str:
        return self.question.replace("{query}", query)

    def probe(self, name: str) -> str:
        return self.probes.get(name, f"a photo of something {{{name}}}")

    @model_validator(mode="after")
    def _check(self) -> Self:
        for check in (_check_vocabulary, _check_wordings, _check_size, _check_regimes):
            check(self)
        return self


def _check_vocabulary(study: Study) -> None:
    _check_distinct("attributes", study.names)
    for name, values in study.attributes.items():
        if normalise(name) in RESERVED or re.search(r"[{}&+]", name):
            raise InputError(
                f"attributes: '{name}' cannot name an attribute. Avoid {{ }} & + and: {', '.join(sorted(RESERVED))}."
            )
        _check_distinct(f"attributes.{name}", values)
    known = study.attributes if study.crops else _drawable(study)
    for name in [*study.words, *study.probes]:
        if name not in study.attributes:
            raise unknown("attribute in `words` or `probes`", name, study.names)
    for name, words in study.words.items():
        for value in words.keys() - set(known[name]):
            raise unknown(f"value in words.{name}", value, known[name])
        _check_distinct(f"words.{name}", tuple(words.get(value, value) for value in study.attributes[name]))


def _drawable(study: Study) -> dict[str, list[str]]:
    """Every attribute and value that can be drawn. It raises if the study asks for another."""
    drawable = study.style.vocabulary()
    for name, values in study.attributes.items():
        if name not in drawable:
            raise InputError(f"{unknown('attribute', name, drawable)} Other names need `crops`, your own pictures.")
        for value in values:
            if value not in drawable[name]:
                raise InputError(f"{unknown(name, value, drawable[name])} To reword a value, use `words`.")
    return drawable


def _check_distinct(where: str, texts: tuple[str, ...]) -> None:
    text, count = Counter(map(normalise, texts)).most_common(1)[0]
    if count > 1:
        raise InputError(f"{where}: '{text}' appears {count} times.")


def _check_wordings(study: Study) -> None:
    _check_distinct("templates", study.templates)
    if "{query}" not in study.question:
        raise InputError(f"question: it needs {{query}}, to stand for each query (got '{study.question:.120}').")
    wanted = [(template, study.names) for template in study.templates]
    for template, names in wanted + [(probe, (name,)) for name, probe in study.probes.items()]:
        found = PLACEHOLDER.findall(template)
        for slot in found:
            if slot not in names:
                raise InputError(f"In the wording '{template}': {unknown('placeholder', slot, names)}")
        for name in names:
            if name not in found:
                raise InputError(f"The wording '{template}' does not mention {{{name}}}.")


def _check_size(study: Study) -> None:
    crops = math.prod(n + 1 for n in study.n_values) * study.style.variants
    queries = math.prod(study.n_values) * len(study.templates)
    if crops * queries > MAX_TABLE_CELLS:
        raise InputError(
            f"{crops:,} crops × {queries:,} queries is over the limit of {MAX_TABLE_CELLS:,} scores. "
            "Use fewer values, wordings or variants."
        )
    per_regime = max(study.scenes_per_regime, study.semantic_scenes_per_regime or 0)
    if per_regime * study.candidates > MAX_OBJECTS_PER_REGIME:
        raise InputError(f"scenes_per_regime × candidates is over the limit of {MAX_OBJECTS_PER_REGIME:,}.")
    scenes = per_regime * len(study.all_regimes)
    if scenes > MAX_SCENES or scenes * study.candidates > MAX_OBJECTS:
        raise InputError(
            f"{len(study.all_regimes)} regimes of {per_regime:,} scenes are over the limit of {MAX_SCENES:,} scenes "
            f"and {MAX_OBJECTS:,} objects in all. Lower scenes_per_regime."
        )


def _check_regimes(study: Study) -> None:
    regimes = study.all_regimes
    for name, regime in regimes.items():
        try:
            if not regime.is_uniform:
                feasible_counts(regime, study.names, study.candidates)
        except InputError as error:
            advice = "" if study.regimes else " Use more `candidates`, or write your own `regimes`."
            raise InputError(f"Regime '{name}' is impossible: {error}{advice}") from None


@cache
def paper_study() -> Study:
    return Study.model_validate(parse_settings(read_yaml(DATA / "study.yaml"), "study.yaml"))


def load_study(path: str | Path | None = None) -> Study:
    """The paper's study, with whatever the file at `path` overrides."""
    return paper_study() if path is None else study_with(read_settings(path), where=user_path(path))


def read_settings(path: str | Path) -> dict[str, Any]:
    """Of a study file, with its `crops` as a path from the current folder. A run's provenance.json serves too."""
    path = user_path(path)
    given = parse_settings(read_yaml(path), path)
    if "cvu" in given and isinstance(given.get("study"), dict):
        return given["study"]
    if given.get("crops") and isinstance(given["crops"], str):
        given["crops"] = str(path.parent / user_path(given["crops"].replace("\\", "/")))
    return given


def study_with(settings: dict[str, Any], where: object = "study") -> Study:
    """The paper's study, with these settings. `where` names them in errors."""
    may_be_empty = ("style", "words", "probes", "crops")
    given = {key: value for key, value in settings.items() if value or key not in may_be_empty}
    if str(given.get("format")).isdecimal() and int(given["format"]) > FORMAT:
        raise InputError(f"{where} has format {given['format']}, and this cvu reads up to {FORMAT}. Upgrade cvu.")
    if isinstance(given.get("crops"), str | Path):
        given["crops"] = Path(os.path.realpath(user_path(str(given["crops"]).replace("\\", "/"))))
    # Wordings and probes that no longer fit the attributes give way to plain ones.
    paper, attributes = paper_study(), given.get("attributes")
    names = list(attributes if isinstance(attributes, dict) else paper.names)
    defaults: dict[str, Any] = {"probes": {name: text for name, text in paper.probes.items() if name in names}}
    if set(names) != set(paper.names):
        defaults["templates"] = ["the " + " ".join(f"{{{name}}}" for name in names)]
    if isinstance(given.get("probes"), dict):
        given["probes"] = defaults["probes"] | given["probes"]
    try:
        return Study.model_validate(paper.model_dump() | defaults | given)
    except ValidationError as error:
        raise InputError(f"{where}: {explain(error)}") from None


def spelled_out(study: Study) -> dict[str, Any]:
    """Every setting, with the built-in regimes written in full. The usual question is left out, as in format 1."""
    usual = {"question"} if study.question == QUESTION else None
    return study.but(regimes=study.all_regimes).model_dump(mode="json", exclude_none=True, exclude=usual)


def is_frozen(study: Study) -> bool:
    """Whether this is the study that the protocol froze, however its file spells it."""
    return study.but(regimes=study.all_regimes) == paper_study().but(regimes=paper_study().all_regimes)
