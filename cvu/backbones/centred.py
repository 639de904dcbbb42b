"""`centred:BACKBONE`: any backbone, without its liking for some pictures whatever is asked."""

from typing import Any

from cvu._io.errors import InputError
from cvu.backbones.names import CENTRED, Backbone
from cvu.backbones.scorer import Scorer, Wordings
from cvu.parameters import Parameters
from cvu.scores import Scores
from cvu.study.stimuli import Stimuli


class Centred(Scorer):
    def __init__(self, backbone: Backbone, parameters: Parameters, *, refresh: bool = False) -> None:
        from cvu.backbones.kinds import open_one, parse_description  # which imports this module

        super().__init__(backbone, parameters, refresh=refresh)
        self.inner = open_one(parse_description("", backbone.source), parameters, refresh=refresh)
        self.files, self.is_slow = self.inner.files, self.inner.is_slow

    @classmethod
    def parse(cls, kind: str, text: str, label: str) -> Backbone:
        from cvu.backbones.kinds import parse_description

        if not text or text.startswith(f"{kind}:"):
            raise InputError(f"backbones: write one other backbone after {kind}:, as in {kind}:smolvlm.")
        inner = parse_description(label, text)  # its name keeps an observer's mark
        return Backbone(inner.name if label else CENTRED + inner.name, kind, text)

    @property
    def origin(self) -> str:
        return self.inner.origin

    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        return self.inner.score(stimuli, wordings).centred()

    def record(self) -> dict[str, Any]:
        record = self.inner.record()
        return record | {"name": self.backbone.name, "description": f"{self.backbone.kind}:{record['description']}"}

    def has_changed(self) -> bool:
        return self.inner.has_changed()

    def close(self) -> None:
        self.inner.close()
