"""`py:scorer.py:score`: a function in a user's file or package, called in blocks and stored as it goes."""

import gc
import inspect
import os
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from cvu._io.errors import InputError, cannot_repeat, without_secrets
from cvu._io.files import UNCHECKED_VARIABLE, fingerprint
from cvu._io.progress import tell
from cvu.backbones.names import Backbone, split_suffix
from cvu.backbones.scorer import Samples, Wordings
from cvu.models import notes
from cvu.models.kinds import scales
from cvu.models.kinds.blocks import Block, few_pairs
from cvu.models.kinds.function import checked_logits
from cvu.models.kinds.pairwise import Pairwise
from cvu.models.kinds.spot_check import SpotCheck
from cvu.models.kinds.user_code import UserModule
from cvu.models.store import PairStore
from cvu.parameters import Parameters
from cvu.scores import Scores
from cvu.study.settings import Study
from cvu.study.stimuli import EVERY_PROBE, Stimuli

_FORM = re.compile(r"(.+?):([\w.]+)(?:@(.+))?")
_NAMED_STORE = re.compile(r"store=([0-9a-f]{32})")  # a version that keeps the scores of earlier code


class Script(Pairwise):
    """What follows `@` is the user's name for whatever the code does not show, such as the model behind a server."""

    def __init__(self, backbone: Backbone, parameters: Parameters) -> None:
        super().__init__(backbone, parameters)
        self.module, _, self.attribute = backbone.source.rpartition(":")
        self.code = UserModule(self.module)
        self.files, self.pictures_per_call = [self.code.file], parameters.batch_size or 1
        self.identity = self._identify()
        self._places = fingerprint("places", self.identity)  # a note of this code's store in each place that it has had
        self.store = PairStore(self._store_name())
        self._last_store = fingerprint("last store", str(self.code.file), self.attribute, backbone.option)
        self._folder, self._imports = Path.cwd(), ExitStack()
        self.keep_samples({}, {})

    @classmethod
    def parse(cls, kind: str, text: str, label: str) -> Backbone:
        text, suffix = split_suffix(text)
        if not (match := _FORM.fullmatch(text)):
            raise InputError(
                f"backbones: after {kind}: write a file or a module, then a colon and the function, "
                f"as in {kind}:scorer.py:score (got '{text}')."
            )
        module, attribute, version = match.groups("")
        name = f"{Path(module).name.removesuffix('.py')}.{attribute} {version}".strip()
        return Backbone(label or name, kind, f"{module}:{attribute}", version, suffix=suffix)

    def _identify(self) -> str:
        return fingerprint(self.backbone.kind, self.code.identity, self.attribute, self.backbone.option)

    def _store_name(self) -> str:
        """A copy of the file may read other weights from beside it, so its place counts too, unless it was moved."""
        if named := _NAMED_STORE.fullmatch(self.backbone.option):
            return named[1]
        here, stores = str(self.code.file), notes.recall(self._places) or {}
        own = fingerprint(self.identity, here)[:32]
        moved = [name for place, name in stores.items() if not Path(place).exists()]
        if here not in stores and moved and PairStore(own).is_empty:
            return moved[-1]
        return stores.get(here, own)

    @cached_property
    def function(self) -> Callable[..., Any]:
        with self._users_code(f"Importing {self.module}"):
            module = self._imports.enter_context(self.code.imported())
        if self._identify() != self.identity:
            raise InputError(f"{self.module} changed after the run began. Run again.")
        with suppress(AttributeError):
            if callable(function := attrgetter(self.attribute)(module)):
                if inspect.iscoroutinefunction(function):
                    raise InputError(f"backbones: {self.attribute} is async. Call it from a plain function.")
                return function
        raise InputError(f"backbones: {self.module} has no function called {self.attribute}.")

    def close(self) -> None:
        vars(self).pop("function", None)
        self._imports.close()
        gc.collect()  # a module and its functions refer to each other, and so keep its model alive

    def keep_samples(self, samples: Samples, recorded: Samples) -> None:
        self._samples, self._recorded = samples, recorded

    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        """Its code does not say which weights it reads. In a record, a few scores of each design stand for those."""
        among = stimuli.needed_by([EVERY_PROBE if wordings and EVERY_PROBE in wordings else self.primary(stimuli)])
        few = few_pairs(among)
        if self._recorded and (recorded := self._recorded.get(self._sample_name(stimuli, few))):
            earlier = np.full(among.shape, np.nan)
            earlier[few.pairs] = recorded
            if self._drift_since_record(stimuli, earlier, among):
                raise cannot_repeat([f"the scores of {self.backbone.description}"])
        scores = super().score(stimuli, wordings)
        if np.isfinite(sample := self._stored(stimuli)[..., 0][few.pairs]).all():
            self._samples[self._sample_name(stimuli, few)] = sample.tolist()
        return scores

    def _sample_name(self, stimuli: Stimuli, block: Block) -> str:
        pictures = [stimuli.pixel_hashes[crop] for crop in block.crops]
        return fingerprint(self.identity, pictures, list(stimuli.queries["query"].iloc[block.queries]))[:16]

    def _drift_since_record(self, stimuli: Stimuli, earlier: np.ndarray, among: np.ndarray) -> float:
        check, stored, is_recorded = self._spot_check(stimuli), self._stored(stimuli)[..., 0], np.isfinite(earlier)
        # Where the store has those very scores, its own check holds the function to them.
        if os.environ.get(UNCHECKED_VARIABLE) or np.array_equal(stored[is_recorded], earlier[is_recorded]):
            return check.gap(stored, earlier)
        name = fingerprint("repeated", self.store.folder.name, earlier[is_recorded].tolist())
        return notes.once_a_command(name, lambda: check.drift(earlier, among))

    def _store_for(self, study: Study) -> PairStore:
        return self.store

    def _load_for(self, stimuli: Stimuli, crop: int, texts: list[str]) -> None:
        earlier = notes.recall(self._last_store)
        if earlier not in (None, self.store.folder.name) and self.store.is_empty:
            tell(
                f"The code of {self.module} changed since it was last scored, so every pair is asked for again. If the "
                "edit changes no score, stop, and keep the stored ones with -p backbones "
                + self.written(self.backbone.suffix, option=f"store={earlier}")
            )
        self.function  # noqa: B018 (imports it)

    def _call(self, stimuli: Stimuli, block: Block) -> tuple[np.ndarray, dict[str, Any]]:
        function = self.function
        pictures = [stimuli.picture(crop).copy() for crop in block.crops]  # it may draw on them
        with self._users_code(self.backbone.name, " What it scored before is stored, and the next run resumes there."):
            result = function(pictures, list(stimuli.queries["query"].iloc[block.queries]))
        return checked_logits(result, stimuli, np.array(block.crops), block.queries)[..., None], {}

    def _vet(self, stimuli: Stimuli, values: np.ndarray) -> None:
        name = fingerprint("spot check", self.store.folder.name, self.backbone.suffix, stimuli.pixel_hashes)
        notes.once_a_command(name, lambda: self._refuse_drift(stimuli, values[..., 0]))
        notes.remember(self._last_store, self.store.folder.name)
        stores, own = notes.recall(self._places) or {}, self.store.folder.name
        elsewhere = {place: name for place, name in stores.items() if name != own}
        notes.remember(self._places, elsewhere | {str(self.code.file): own})

    def _refuse_drift(self, stimuli: Stimuli, stored: np.ndarray) -> None:
        check = self._spot_check(stimuli)
        if moved := check.drift(stored, np.isfinite(stored), check.most_noise(stored)):
            number = int(self.backbone.option[1:]) if re.fullmatch(r"v[0-9]+", self.backbone.option) else 1
            raise InputError(
                f"{self.backbone.name} was asked again for some pairs, and their scores moved by {moved:.2g}, which is "
                "more than its own noise. So its server, weights or environment have changed since they were stored. "
                "Put that back, or score afresh with -p backbones "
                + self.written(self.backbone.suffix, option=f"v{number + 1}")
            )

    def _spot_check(self, stimuli: Stimuli) -> SpotCheck:
        sizes = [self.pictures_per_call, *(len(pictures) for pictures, _, _ in self.store.blocks)]
        return SpotCheck(self.backbone.name, self.backbone.suffix, partial(self._ask_again, stimuli), max(sizes))

    def _ask_again(self, stimuli: Stimuli, block: Block) -> np.ndarray:
        """Together, which shows a softmax over the pictures. But a function may take no more than `batch_size`."""
        if len(block.crops) > self.pictures_per_call:
            with suppress(InputError):
                return self._call(stimuli, block)[0][..., 0]
            return np.concatenate([self._ask_again(stimuli, Block([crop], block.queries)) for crop in block.crops])
        try:
            return self._call(stimuli, block)[0][..., 0]
        except InputError as error:
            raise InputError(
                f"{error} It was being asked whether it still gives those scores. To use them unchecked, as when its "
                f"server is gone, put {UNCHECKED_VARIABLE}=1 before the command."
            ) from None

    def _scores(self, stimuli: Stimuli, values: np.ndarray) -> Scores:
        return scales.as_logits(Scores(stimuli, values[..., 0]), self.backbone.suffix, self.written)

    @contextmanager
    def _users_code(self, what: str, advice: str = "") -> Iterator[None]:
        """It has a current folder of its own, so that changing it cannot move the run's files."""
        try:
            with chdir(self._folder):
                yield
                self._folder = Path.cwd()
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            files = self.code.read().texts
            own = [frame for frame in frames if Path(frame.filename) in files]
            place = "when given (pictures, texts)"
            if own:
                place = f"at line {own[-1].lineno} of {Path(own[-1].filename).name}"
            if "relative import" in str(error):
                advice = " For a file inside a package, write py:package.module:function."
            # Without its cause, whose traceback a notebook would keep, with any key in it.
            raise InputError(f"{what} raised {without_secrets(repr(error)):.400} {place}.{advice}") from None

    def record(self) -> dict[str, Any]:
        return super().record() | {"identity": self.identity}
