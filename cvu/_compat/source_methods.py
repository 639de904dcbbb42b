"""The methods that the items of `run.sources` had in the first release."""

from functools import cached_property
from typing import Any


class SourceMethods:
    def scores(self: Any, stimuli: Any, *, further: bool = False) -> Any:
        return self.score(stimuli)

    def release(self: Any) -> None:
        self.close()
        if "stored" in vars(self):
            self.stored.close()

    def shipped(self: Any, stimuli: Any) -> Any:
        from cvu.backbones.kinds import open_one

        return open_one(self.backbone, self.parameters).look_up(stimuli) if self.backbone.preset else None  # type: ignore[attr-defined]

    @cached_property
    def stored(self: Any) -> Any:
        from cvu.backbones.model import StoredEncoder

        return StoredEncoder(self.backbone, self.parameters, refresh=self.refresh)
