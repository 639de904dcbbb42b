"""Does a function still give the scores that it gave before?

No hash sees a server, a weights file or the environment, so a few pairs are asked for again. The answers may differ
from the earlier ones by rounding, and by the noise that the function shows between two new answers in other batches.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from cvu._io.errors import InputError
from cvu.models.kinds import scales
from cvu.models.kinds.blocks import Block, few_pairs

ROUNDING = 1e-3  # nats
# An unchanged function is on average as far from its old answers as its new ones are apart. For luck it may be so
# many times as far: on a few pairs, and on more.
ON_FEW, LEEWAY = 1.5, 2.5
MOST_NOISE = 0.1  # as a share of the scores' SD. More is sampling, or a score that depends on the rest of its call.


@dataclass(frozen=True)
class SpotCheck:
    name: str
    suffix: str  # what makes logits of its scores
    ask: Callable[[Block], np.ndarray]  # for `[crop, query]`
    pictures_per_call: int  # the most that an earlier call may have had

    def drift(self, earlier: np.ndarray, among: np.ndarray, most_noise: float = np.inf) -> float:
        """How far it has moved from `earlier[crop, query]`, in nats, or 0 if rounding and its noise explain that.

        It is asked only for pairs that are true in `among`, and for more than a few only if those leave a doubt.
        """
        moved = 0.0
        for block, leeway in self._trials(among):
            before, together = earlier[block.pairs], self.ask(block)
            if not (moved := self.gap(before, together)):
                return 0
            first, second = np.array_split(block.queries, 2)
            if moved > LEEWAY * most_noise:  # then what is left to find out is the cause
                self._noise(together[:, : len(first)], self._ask_apart(block.crops, first), most_noise)
                return moved
            apart = self._ask_apart(block.crops, first, second)
            moved = (moved + self.gap(before, apart)) / 2
            if moved <= ROUNDING + leeway * self._noise(together, apart, most_noise):
                return 0
        return moved

    def most_noise(self, scores: np.ndarray) -> float:
        """From their SD without the extremes, since a server may write zero as -9999."""
        logits = np.ma.masked_invalid(scales.convert(scores, self.suffix)).compressed()
        spread = logits.clip(*np.quantile(logits, [0.05, 0.95])).std() if len(logits) else 0
        return max(MOST_NOISE * spread, ROUNDING)

    def gap(self, a: np.ndarray, b: np.ndarray) -> float:
        """The mean difference between two sets of scores."""
        return float(self._differences(a, b).mean())

    def _differences(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """As logits, over the pairs that both have. Rounding counts as none."""
        scores = np.stack([a, b])[:, np.isfinite(a + b)]
        with np.errstate(invalid="ignore"):
            gaps = np.ptp(scales.convert(scores, self.suffix), axis=0)
        gaps = np.where(np.isfinite(gaps), gaps, np.ptp(scores, axis=0))  # a probability of 0 has no logit
        is_real = (gaps > ROUNDING) & ~np.isclose(scores[0], scores[1], rtol=1e-6, atol=0)  # as in float32
        return gaps * is_real if len(gaps) else np.zeros(1)

    def _trials(self, among: np.ndarray) -> Iterator[tuple[Block, float]]:
        """What to ask for, each with its leeway, for as long as a doubt is left."""
        few = few_pairs(among)
        yield from [(few, ON_FEW)] * 3  # some noise shows only now and then
        # And some only in a call with as many texts, or as many pictures, as the earlier ones had.
        yield Block(few.crops, np.union1d(few.queries, np.flatnonzero(among[few.crops].all(0)))), LEEWAY
        if self.pictures_per_call > len(few.crops):
            crops = dict.fromkeys([*few.crops, *np.flatnonzero(among[:, few.queries].all(1)).tolist()])
            yield Block(list(crops)[: self.pictures_per_call], few.queries), LEEWAY

    def _ask_apart(self, crops: list[int], *parts: np.ndarray) -> np.ndarray:
        """One picture at a time, with one part of the texts."""
        return np.block([[self.ask(Block([crop], part)) for part in parts if len(part)] for crop in crops])

    def _noise(self, together: np.ndarray, apart: np.ndarray, most: float) -> float:
        """As a root mean square, so that noise in a few of the pairs counts for more than their share."""
        if (noise := float(np.sqrt(np.mean(self._differences(together, apart) ** 2)))) > most:
            raise InputError(
                f"{self.name} was asked twice for the same pairs, in other batches. Its answers were {noise:.2g} "
                f"apart, where noise may be {most:.2g}. A score has to depend on its own picture and text alone: "
                "do not normalise over a call, as a softmax does, and switch off sampling and dropout."
            )
        return noise
