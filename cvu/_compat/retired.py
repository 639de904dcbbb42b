"""Names of the first release that the package no longer needs, in terms of what replaced them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from cvu.analysis import paper
from cvu.backbones.file import ScoreFile
from cvu.backbones.kinds import open_one
from cvu.backbones.names import Backbone
from cvu.backbones.scorer import Scorer, Wordings
from cvu.cli import outputs
from cvu.experiment import Experiment
from cvu.parameters import NamedFunction, Parameters
from cvu.scores import Scores
from cvu.study.designs import to_score
from cvu.study.settings import Study
from cvu.study.stimuli import Stimuli

_CALLS = {
    "12_design_sensitivity": ["restyled"],
    "15_more_evidence": ["more_attributes"],
    "16_photographs": ["photographs"],
}


class Source(Scorer):
    """Any backbone. The protocol goes through the old methods, which a subclass may have replaced."""

    @cached_property
    def _scorer(self) -> Scorer:
        return open_one(self.backbone, self.parameters, refresh=self.refresh)

    def scores(self, stimuli: Stimuli, *, further: bool = False) -> Scores:
        return self._scorer.score(stimuli)

    def score(self, stimuli: Stimuli, wordings: Wordings = None) -> Scores:
        return self.scores(stimuli, further=True)

    def record(self) -> dict[str, Any]:
        return self._scorer.record()

    def release(self) -> None:
        for name in vars(self).keys() & {"_scorer", "stored"}:
            getattr(self, name).close()

    def close(self) -> None:
        self.release()


def with_new_pictures(study: Study, notebooks: Iterable[str] = tuple(_CALLS)) -> dict[str, Study]:
    return to_score(study, [_CALLS[notebook] for notebook in notebooks if notebook in _CALLS])


def read_scores(backbone: Backbone, stimuli: Stimuli, *, further: bool = False) -> Scores:
    return ScoreFile(backbone, Parameters()).read(stimuli, is_main_study=not further)


def tables_for(function: Callable[..., Any], name: str, parameters: Parameters) -> paper.Tables:
    run = Experiment.load(parameters.model_copy(update={"backbones": (NamedFunction(name, function),)}))
    return paper.tables_and_verdicts(run)


@contextmanager
def staging(folder: Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Its files replace those in `folder`, when the block succeeds."""
    with outputs.writing(folder, ".no record") as destination:
        yield destination.stage
        names = outputs.listing(destination.stage)
        destination.written = {name: None for name in names if (folder / name).is_file()}
        destination.check(names, [path.expanduser() for path in inputs])
        move(destination.stage, folder, names)


def move(source: Path, target: Path, names: list[str]) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).replace(target / name)
