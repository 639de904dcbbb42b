"""Score the views of some photographs."""

from collections.abc import Sequence

from cvu._io.errors import UnreadableQueries
from cvu.backbones.scorer import Scorer, score_one
from cvu.photos.views import WORDING, Views
from cvu.scores import Scores
from cvu.study.designs import NotApplicable


def overview(views: Views) -> str:
    """What is said before any scoring."""
    n_photos, (n_scenes, n_candidates) = len(views.album.photos), views.scenes.variant.shape
    pictures = f"{n_photos:,} photographs with {len(views.queries):,} captions"
    if views.album.is_shipped:
        return f"{pictures}, in {n_scenes:,} scenes of {n_candidates} photographs each."
    size = (
        f"{pictures}. They make {len(views.crops):,} views, which each backbone scores once, unless they are shipped "
        f"or stored. There are {n_scenes:,} scenes of {n_candidates}."
    )
    return " ".join([size, *views.album.passed_over])


def score_views(scorers: Sequence[Scorer], views: Views) -> tuple[dict[str, Scores], list[str]]:
    """The backbones that can score these views, and why the others cannot."""
    scores, reasons = {}, []
    for scorer in scorers:
        name = scorer.backbone.name
        try:
            table = score_one(scorer, views, [WORDING])
        except (NotApplicable, UnreadableQueries) as reason:
            if not views.album.is_shipped:  # otherwise it is no mistake of the user's
                raise
            reasons.append(f"{name}: {str(reason).removeprefix(f'{name}: ')}")
            continue
        if table.covers(WORDING):
            scores[name] = table
        else:
            reasons.append(table.why_unscored or f"{name} is a finished table, which cannot score photographs.")
    return scores, reasons
