"""Name each photograph from a pruned vision tower: the scores of notebook 21."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from cvu import recorder
from cvu._io.files import file_sha256
from cvu._io.images import load_picture
from cvu._io.progress import in_view
from cvu.backbones import shipped
from cvu.backbones.scorer import Scorer
from cvu.bootstrap import Bootstrap
from cvu.experiment import Experiment, stacked
from cvu.notebook import not_run, say
from cvu.parameters import Parameters
from cvu.photos.folder import Album, read_album
from cvu.photos.passes import Passes
from cvu.photos.pruned_encoder import PrunedEncoder
from cvu.study.designs import NotApplicable

SIDE = 224  # at which copies are told apart. A tower gets each photograph from its file, unpadded.


def prune_photos(photos: str | Path | None = None, **parameters: Any) -> Passes | None:
    """None is the sample of shop photographs, whose scores are shipped. The other keywords are those of `start`."""
    run = Experiment.unscored(Parameters.of(**parameters))
    album = None if photos is None else read_album(photos, SIDE)
    if photos and album:
        recorder.current().read(photos, album.digest)
        for note in album.passed_over:
            say(note)
    found, reasons = prune_all(run.scorers, album)
    for reason in reasons:
        not_run(reason)
    if not found:
        return None
    scores, examples = (dict(zip(found, part)) for part in zip(*found.values()))
    return Passes(stacked(scores, "backbone"), examples, Bootstrap(run.parameters.n_boot, run.study.bootstrap_seed))


def prune_all(
    scorers: Sequence[Scorer], album: Album | None
) -> tuple[dict[str, tuple[pd.DataFrame, np.ndarray]], list[str]]:
    """The table and example of each backbone that can be pruned, and why the others cannot."""
    found, reasons = {}, []
    for scorer in scorers:
        backbone = scorer.backbone
        try:
            if backbone.kind != "hf":
                raise NotApplicable(
                    f"{backbone.name} cannot be pruned, since cvu cannot reach the layers of a backbone of the kind "
                    f"'{backbone.kind}'. Give a SigLIP or a CLIP as hf:NAME or hf:./FOLDER."
                )
            found[backbone.name] = _scored(scorer, album) if album else _shipped(scorer)
        except NotApplicable as reason:
            reasons.append(str(reason))
    return found, reasons


def _shipped(scorer: Scorer) -> tuple[pd.DataFrame, np.ndarray]:
    preset = scorer.backbone.preset
    if not preset or scorer.parameters.precision != "float32":
        raise NotApplicable(
            f"{scorer.backbone.name} has no shipped scores of the shop photographs in {scorer.parameters.precision}. "
            "Give a folder as photos; docs/your-photographs.md says how to get these."
        )
    with np.load(shipped.SCORES / preset / "pruning.npz") as file:
        return shipped.read(shipped.SCORES / preset / "pruning.parquet"), file["example"]


def _scored(scorer: Scorer, album: Album) -> tuple[pd.DataFrame, np.ndarray]:
    photos, files = album.photos, [album.folder / photo.name for photo in album.photos]
    right, captions = pd.factorize(pd.Series([photo.caption for photo in photos]))
    keys, seeds = [*map(file_sha256, files)], [int(photo.pixels[:8], 16) for photo in photos]
    with in_view(), closing(PrunedEncoder(scorer.backbone, scorer.parameters)) as encoder:
        passes, logit, example = encoder.prune(
            keys, seeds, lambda row: load_picture(files[row], "white", pad=False), list(captions), len(photos) // 2
        )
    table = pd.DataFrame({"photo": [each.name for each in photos], "caption": captions[right]})
    table = table.loc[table.index.repeat(passes.shape[1])].reset_index(drop=True)
    table = table.assign(**{name: passes[name].ravel() for name in passes.dtype.names or () if name != "vector"})
    table["utility"] = log_softmax(logit, axis=-1)[np.arange(len(photos)), :, right].ravel()
    table["correct"] = (logit.argmax(-1) == right[:, None]).ravel()
    return table, example
