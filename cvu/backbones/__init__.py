"""Where logits come from: a preset, a model, a file, an observer or a Python function.

`scorer` has the protocol that they share and the one scoring loop, and `kinds` the class for each prefix.
Only `adapters` imports PyTorch.
"""

from cvu.backbones.kinds import open_all, parse, parse_all
from cvu.backbones.names import PRESETS, SYNTHETIC, Backbone, Kind
from cvu.backbones.scorer import Scorer, score_all

__all__ = ["PRESETS", "SYNTHETIC", "Backbone", "Kind", "Scorer", "open_all", "parse", "parse_all", "score_all"]
