"""An optional tool: ordinary photographs as evidence, and the pruning of a model's tokens.

Start with `search`, which is notebook 20. It reads a `folder`, makes `views` by `hiding` cues, and hands the utilities
to `cvu.evidence`. Notebook 21 starts at `pruning`, which scores with a `pruned_encoder` and compares its `passes`
to reach its `verdicts`.
"""

from cvu.photos.folder import load_photo
from cvu.photos.hiding import CUES

__all__ = ["CUES", "load_photo"]
