"""A generative model as a backbone, `vlm:`. Its logit is log P(yes) − log P(no), in answer to the study's question."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from cvu._io.errors import InputError
from cvu._io.files import fingerprint
from cvu.backbones.names import Backbone
from cvu.models.checkpoints import resolving
from cvu.models.kinds.blocks import Block, few_pairs
from cvu.models.kinds.model import StoredModel
from cvu.models.kinds.pairwise import Pairwise
from cvu.models.kinds.scales import AS_THEY_ARE
from cvu.models.store import PairStore
from cvu.scores import Scores
from cvu.study.settings import Study
from cvu.study.stimuli import PROBE, Stimuli

if TYPE_CHECKING:
    from cvu.models.adapters.generative import Answerer

READOUT_VERSION = 1  # part of the store's key: raise it whenever a prompt is built or an answer is read differently
MOST_EVASIONS = 0.1  # the share of pairs in which yes and no may get under half of the probability
UNFAIR = (
    "It is asked about whole queries, and may say no to every picture that hides an attribute, however well it sees. "
    "For a fair test, put probes: in front of it."
)


class Generative(Pairwise, StoredModel):
    n_values = 2
    yes_or_no: float | None = None  # their mean probability, on the main study

    @classmethod
    def parse(cls, kind: str, text: str, label: str) -> Backbone:
        model = text.removesuffix(f"@{AS_THEY_ARE}")
        return replace(super().parse(kind, model, label), suffix=AS_THEY_ARE if model != text else "")

    def _open_stores(self) -> None:
        self._stores: dict[str, PairStore] = {}  # by question

    def _store_for(self, study: Study) -> PairStore:
        if study.question not in self._stores:
            self._stores[study.question] = PairStore(fingerprint(READOUT_VERSION, *self._key, study.question)[:32])
        return self._stores[study.question]

    @property
    def answerer(self) -> "Answerer":
        return cast("Answerer", self.loaded)

    def _load_for(self, stimuli: Stimuli, crop: int, texts: list[str]) -> None:
        self._prepare(stimuli, crop, texts)
        self._note_vetted(self._store_for(stimuli.study), stimuli)
        resolving.remember(self.checkpoint)

    def _prepare(self, stimuli: Stimuli, crop: int, texts: list[str]) -> None:
        questions = [*map(stimuli.study.ask, texts)]
        self.answerer.check_texts(questions)
        self.answerer.check(stimuli.picture(crop), questions)

    def _vet(self, stimuli: Stimuli, values: np.ndarray) -> None:
        self._vet_once(self._store_for(stimuli.study), stimuli, lambda: self._differs(stimuli, values))
        self._refuse_evasions(self._stored(stimuli))

    def _differs(self, stimuli: Stimuli, values: np.ndarray) -> bool:
        is_stored = np.isfinite(values[..., 0])
        block, texts = few_pairs(is_stored), stimuli.queries["query"][is_stored.any(0)]
        self._prepare(stimuli, block.crops[0], list(texts))
        gaps = self._call(stimuli, block)[0] - values[block.pairs]
        return not self.answerer.could_have_given(gaps, self._store_for(stimuli.study).about["scored_with"])

    def _refuse_evasions(self, values: np.ndarray) -> None:
        answered = np.exp(values[np.isfinite(values[..., 0])]).sum(-1)
        if np.sum(answered < 0.5) > MOST_EVASIONS * len(answered) and self.backbone.suffix != AS_THEY_ARE:
            raise InputError(
                f"{self.backbone.name} puts little probability on yes and no: {answered.mean():.1%} on average, and "
                f"under half in {np.mean(answered < 0.5):.0%} of {len(answered):,} pairs. Its logits would compare two "
                "answers that it does not give. Change the study's `question`. To take them as they are, as for an "
                f"early checkpoint, write {self.written(AS_THEY_ARE)}"
            )

    def _call(self, stimuli: Stimuli, block: Block) -> tuple[np.ndarray, dict[str, Any]]:
        questions = [*map(stimuli.study.ask, stimuli.queries["query"].iloc[block.queries])]
        answers = [self.answerer.answer(stimuli.picture(crop), questions) for crop in block.crops]
        return np.stack(answers), self.answerer.about()

    def _scores(self, stimuli: Stimuli, values: np.ndarray) -> Scores:
        self._refuse_evasions(values)
        logit = (values[..., 0] - values[..., 1]).astype(np.float32).astype(float)  # as precise as a shipped table
        answered = np.exp(values).sum(-1)[np.isfinite(logit)]
        if len(answered) and stimuli.is_of(self.parameters.load_study()):
            self.yes_or_no = round(float(answered.mean()), 6)
        is_plain = "probes:" not in self.backbone.wrapper_prefixes and len(stimuli.queries_of([PROBE]))
        return Scores(stimuli, logit, (UNFAIR,) if is_plain else ())

    def about(self) -> dict[str, Any]:
        study = self.parameters.load_study()
        measured = {} if self.yes_or_no is None else {"yes_or_no": self.yes_or_no}
        return super().about() | {"question": study.question} | measured | self._store_for(study).about
