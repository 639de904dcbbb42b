"""`py:scorer.py:score`: a function in a user's file or package, called in blocks and stored as it goes."""

import gc
import inspect
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from cvu._io.errors import InputError
from cvu._io.files import fingerprint
from cvu.backbones.function import checked_logits, with_doubt
from cvu.backbones.names import Backbone
from cvu.backbones.pairwise import Block, Pairwise
from cvu.backbones.sources import Source
from cvu.backbones.store import PairStore
from cvu.parameters import Parameters
from cvu.scores import Scores
from cvu.study.settings import Study
from cvu.study.stimuli import Stimuli

_FORM = re.compile(r"(.+?):([\w.]+)(?:@(.+))?")


class Script(Pairwise):
    """What follows `@` is the user's name for whatever the code does not show, such as the model behind a server."""

    def __init__(self, backbone: Backbone, parameters: Parameters, *, refresh: bool = False) -> None:
        super().__init__(backbone, parameters, refresh=refresh)
        self.module, _, self.attribute = backbone.source.rpartition(":")
        self.source = Source(self.module)
        self.files, self.pictures_per_call = [self.source.file], parameters.batch_size or 1
        self.identity = self._identify()
        # A copy of the file may read other weights from beside it, so its place counts too.
        self.store = PairStore(fingerprint(self.identity, str(self.source.file))[:32])
        self._folder, self._imports = Path.cwd(), ExitStack()

    @classmethod
    def parse(cls, kind: str, text: str, label: str) -> Backbone:
        if not (match := _FORM.fullmatch(text)):
            raise InputError(
                f"backbones: after {kind}: write a file or a module, then a colon and the function, "
                f"as in {kind}:scorer.py:score (got '{text}')."
            )
        module, attribute, version = match.groups("")
        name = f"{Path(module).name.removesuffix('.py')}.{attribute} {version}".strip()
        return Backbone(label or name, kind, f"{module}:{attribute}", version)

    def _identify(self) -> str:
        return fingerprint(self.backbone.kind, self.source.identity, self.attribute, self.backbone.option)

    @cached_property
    def function(self) -> Callable[..., Any]:
        with self._users_code(f"Importing {self.module}"):
            module = self._imports.enter_context(self.source.imported())
        if self.has_changed():
            raise InputError(f"{self.module} changed after the run began. Run again.")
        with suppress(AttributeError):
            if callable(function := attrgetter(self.attribute)(module)):
                if inspect.iscoroutinefunction(function):
                    raise InputError(f"backbones: {self.attribute} is async. Call it from a plain function.")
                return function
        raise InputError(f"backbones: {self.module} has no function called {self.attribute}.")

    def has_changed(self) -> bool:
        return self._identify() != self.identity

    def close(self) -> None:
        with suppress(AttributeError):  # it was never imported
            del self.function
        self._imports.close()
        gc.collect()  # a module and its functions refer to each other, and so keep its model alive

    def _store_for(self, study: Study) -> PairStore:
        return self.store

    def _load_for(self, study: Study, picture: Image.Image, texts: list[str]) -> None:
        self.function  # noqa: B018 (imports it)

    def _call(self, stimuli: Stimuli, block: Block) -> tuple[np.ndarray, dict[str, Any]]:
        pictures = [stimuli.picture(crop).copy() for crop in block.crops]  # it may draw on them
        with self._users_code(self.backbone.name, " What it scored before is stored, and the next run resumes there."):
            result = self.function(pictures, list(stimuli.queries["query"].iloc[block.queries]))
        return checked_logits(result, stimuli, np.array(block.crops), block.queries)[..., None], {}

    def _scores(self, stimuli: Stimuli, values: np.ndarray) -> Scores:
        return with_doubt(Scores(stimuli, values[..., 0]))

    @contextmanager
    def _users_code(self, what: str, advice: str = "") -> Iterator[None]:
        """It has a current folder of its own, so that changing it cannot move the run's files."""
        try:
            with chdir(self._folder):
                yield
                self._folder = Path.cwd()
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            files = self.source.read().texts
            own = [frame for frame in frames if Path(frame.filename) in files]
            place = (
                f"at line {own[-1].lineno} of {Path(own[-1].filename).name}" if own else "when given (pictures, texts)"
            )
            if "relative import" in str(error):
                advice = " For a file inside a package, write py:package.module:function."
            raise InputError(f"{what} raised {error!r:.400} {place}.{advice}") from error

    def record(self) -> dict[str, Any]:
        module = self.source.file if self.source.is_script else self.module
        anywhere = replace(self.backbone, source=f"{module}:{self.attribute}")
        return super().record() | {"description": anywhere.description, "identity": self.identity}
