"""A generative model as a backbone, `vlm:`. Its logit is log P(yes) − log P(no), in answer to the study's question."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np
from PIL import Image

from cvu._io.files import fingerprint
from cvu.backbones.model import StoredModel
from cvu.backbones.pairwise import Block, Pairwise
from cvu.backbones.store import PairStore
from cvu.scores import Scores
from cvu.study.settings import Study
from cvu.study.stimuli import Stimuli

if TYPE_CHECKING:
    from cvu.backbones.adapters.generative import Answerer

READOUT_VERSION = 1  # part of the store's key: raise it whenever a prompt is built or an answer is read differently
MOST_EVASIONS = 0.1  # the share of pairs in which yes and no may get under half of the probability


class Generative(Pairwise, StoredModel):
    n_values = 2
    yes_or_no: float | None = None  # their mean probability, on the main study

    def _open_stores(self) -> None:
        self._stores: dict[str, PairStore] = {}  # by question

    def _store_for(self, study: Study) -> PairStore:
        if study.question not in self._stores:
            self._stores[study.question] = PairStore(fingerprint(READOUT_VERSION, *self._key, study.question)[:32])
        return self._stores[study.question]

    @property
    def answerer(self) -> "Answerer":
        return cast("Answerer", self.loaded)

    def _load_for(self, study: Study, picture: Image.Image, texts: list[str]) -> None:
        questions = [*map(study.ask, texts)]
        self.answerer.check_texts(questions)
        self.answerer.check(picture, questions)
        self.checkpoint.remember()

    def _call(self, stimuli: Stimuli, block: Block) -> tuple[np.ndarray, dict[str, Any]]:
        questions = [*map(stimuli.study.ask, stimuli.queries["query"].iloc[block.queries])]
        answers = [self.answerer.answer(stimuli.picture(crop), questions) for crop in block.crops]
        return np.stack(answers), self.answerer.about()

    def _scores(self, stimuli: Stimuli, values: np.ndarray) -> Scores:
        logit = (values[..., 0] - values[..., 1]).astype(np.float32).astype(float)  # as precise as a shipped table
        answered, cautions = np.exp(values).sum(-1)[np.isfinite(logit)], []
        if len(answered) and stimuli.is_of(self.parameters.load_study()):
            self.yes_or_no = round(float(answered.mean()), 6)
        if len(answered) and (evasions := (answered < 0.5).mean()) > MOST_EVASIONS:
            cautions.append(
                f"It puts little probability on yes and no: {answered.mean():.1%} on average, and under half in "
                f"{evasions:.0%} of pairs. Its logits compare two answers that it would not give. "
                "Change the study's `question`."
            )
        return Scores(stimuli, logit, tuple(cautions))

    def about(self) -> dict[str, Any]:
        study = self.parameters.load_study()
        measured = {} if self.yes_or_no is None else {"yes_or_no": self.yes_or_no}
        return super().about() | {"question": study.question} | measured | self._store_for(study).about
