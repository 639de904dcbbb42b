"""Keeps the module paths and names of the first release working. Nothing here is needed to read the package.

An old path gives the very module object that took its place, so that patching one patches the other.
"""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "cvu.columns": "cvu.display.columns",
    "cvu.derangement": "cvu.study.derangement",
    "cvu.designs": "cvu.study.designs",
    "cvu.drawing": "cvu.study.drawing",
    "cvu.encoders": "cvu.backbones.adapters",
    "cvu.encoders.base": "cvu.backbones.adapters.base",
    "cvu.encoders.open_clip": "cvu.backbones.adapters.open_clip",
    "cvu.encoders.transformers": "cvu.backbones.adapters.transformers",
    "cvu.encoding": "cvu.backbones.model",
    "cvu.errors": "cvu._io.errors",
    "cvu.execution": "cvu.cli.kernel",
    "cvu.export": "cvu.cli.exporting",
    "cvu.files": "cvu._io.files",
    "cvu.functions": "cvu.backbones.function",
    "cvu.latex": "cvu.display.latex",
    "cvu.observers": "cvu.backbones.observers",
    "cvu.outputs": "cvu.cli.outputs",
    "cvu.pictures": "cvu.study.pictures.listed",
    "cvu.prose": "cvu.display.prose",
    "cvu.provenance": "cvu.cli.provenance",
    "cvu.regimes": "cvu.study.regimes",
    "cvu.report": "cvu.cli.report",
    "cvu.runner": "cvu.cli.pipeline",
    "cvu.scenes": "cvu.study.scenes",
    "cvu.schema": "cvu._io.schema",
    "cvu.score_files": "cvu.backbones.file",
    "cvu.selector": "cvu.analysis.predictors",
    "cvu.shipped": "cvu.backbones.shipped",
    "cvu.sources": "cvu._compat.retired",
    "cvu.spreadsheets": "cvu._io.spreadsheets",
    "cvu.stimuli": "cvu.study.stimuli",
    "cvu.store": "cvu.backbones.store",
    "cvu.tables": "cvu.display.tables",
    "cvu.weights": "cvu.backbones.weights",
}
# Names that did not move with their module, and where they are.
_LEFT_BEHIND = {
    "cvu.designs": {"with_new_pictures": "cvu._compat.retired"},
    "cvu.execution": dict.fromkeys(["LAST_OF_THE_PAPER", "declared_parameters", "select"], "cvu.cli.notebooks"),
    "cvu.functions": {"tables_for": "cvu._compat.retired"},
    "cvu.outputs": dict.fromkeys(["move", "staging"], "cvu._compat.retired"),
    "cvu.pictures": {"MAX_SIDE": "cvu._io.images"},
    "cvu.score_files": {"read_scores": "cvu._compat.retired"},
}


class _OldPaths(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        moved = import_module(MOVED[module.__name__])
        for name, home in _LEFT_BEHIND.get(module.__name__, {}).items():
            setattr(moved, name, getattr(import_module(home), name))
        sys.modules[module.__name__] = moved


# First, or cvu.encoders.base would be found in its parent's folder and loaded a second time.
sys.meta_path.insert(0, _OldPaths())
