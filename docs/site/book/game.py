"""The scenes that the first page lets one play. Every number and verdict is worked out here; `game.js` shows them."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
from docutils import nodes
from PIL import Image
from scipy.special import softmax
from sphinx.application import Sphinx

from cvu import lattice, policies
from cvu.display.columns import number
from cvu.experiment import Experiment
from cvu.parameters import Parameters
from cvu.study.drawing import draw
from cvu.study.scenes import Scenes
from cvu.study.stimuli import Stimuli

BACKBONE, MODE = "siglip", "direct"
PER_REGIME = 3  # the first ones, so that no model has a say in the choice
TILE, TILES_IN_A_ROW = 128, 16
MARK = "<!-- site: the game -->"
STILL = re.compile(r"(?s)<!-- site: in place of the game -->(.*?)<!-- site: end -->")


def observed(probability: np.ndarray, U: np.ndarray, margin: float) -> dict[str, Any]:
    """From `probability[state, object]` and `U[state]`. A state's comparison is that of the two cues that are left."""
    is_level = np.abs(lattice.differences(U)) <= max(margin, lattice.TIE)
    comparisons = zip(lattice.comparisons(3), lattice.reversals(U, margin), *is_level)
    return {
        "percent": [[number(100 * p, 1) for p in state] for state in probability],
        "worth": [[None if np.isnan(delta) else number(delta, 2) for delta in state] for state in lattice.deltas(U)],
        "best": policies.greedy(U[None])[0].tolist(),
        "verdict": {
            pair.history: "reversal" if reverses else "level now" if now else "level at first" if at_first else "same"
            for pair, reverses, at_first, now in comparisons
        },
    }


def exported(run: Experiment, scene: Scenes) -> dict[str, Any]:
    states = np.arange(1 << len(run.names))
    matches = (scene.values[0] == scene.query[0]) @ (1 << np.arange(len(run.names)))
    counted = (matches & states[:, None] == states[:, None]) / scene.counts[0, :, None]
    scored = softmax(run.scores[BACKBONE].logits(scene, MODE, run.template)[0], axis=-1)
    # Tile 0 has every cue hidden, and the crops follow.
    tiles = [0 * matches, *(1 + run.stimuli.crop_index(scene, state)[0] for state in states[1:])]
    return {
        "id": int(scene.id[0]),
        "regime": str(scene.regime[0]),
        "positive": bool(scene.positive[0]),
        "query": run.stimuli.query_text(scene, run.template)[0],
        "target": int(scene.target[0]),
        "objects": [list(run.stimuli.describe(values).values()) for values in scene.values[0]],
        "counts": scene.counts[0].tolist(),
        "tiles": np.array(tiles).tolist(),
        "model": observed(scored, run.utilities(scene)[BACKBONE, MODE][0], run.epsilon),
        "oracle": observed(counted, scene.oracle[0], 0),
    }


def sheet(stimuli: Stimuli) -> Image.Image:
    pictures = [draw(stimuli.study.style, {}), *map(stimuli.picture, range(len(stimuli.crops)))]
    canvas = Image.new("RGB", (TILE * TILES_IN_A_ROW,) * 2, "white")
    for place, picture in enumerate(pictures):
        row, column = divmod(place, TILES_IN_A_ROW)
        canvas.paste(picture.resize((TILE, TILE), Image.Resampling.LANCZOS), (column * TILE, row * TILE))
    return canvas


def write_files(app: Sphinx) -> None:
    run = Experiment.load(Parameters.of(backbones=BACKBONE))
    rows = [row for name in run.study.all_regimes for row in np.flatnonzero(run.scenes.regime == name)[:PER_REGIME]]
    game = {"cues": run.names, "margin": run.epsilon, "tilesInARow": TILES_IN_A_ROW}
    scenes = [exported(run, run.scenes[[row]]) for row in rows]
    static = Path(app.outdir, "_static")
    static.mkdir(parents=True, exist_ok=True)
    (static / "game-scenes.js").write_text(f"const GAME = {json.dumps(game | {'scenes': scenes})};\n", "utf-8")
    sheet(run.stimuli).save(static / "game-tiles.webp", quality=90)


def complete(app: Sphinx, page: str, source: list[str]) -> None:
    """The game takes the place of its mark. The README's figure moves there too, and stays unless the script runs."""
    if page == app.config.root_doc:
        before, still, after = STILL.split(source[0])
        game = "```{raw} html\n" + Path(app.confdir, "game.html").read_text("utf-8") + "```"
        source[0] = (before + after).replace(MARK, f'{game}\n\n<div id="still">{still}</div>')


def add_files(app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: nodes.document | None) -> None:
    if page == app.config.root_doc:
        app.add_css_file("game.css")
        app.add_js_file("game-scenes.js", loading_method="defer")
        app.add_js_file("game.js", loading_method="defer")


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", write_files)
    app.connect("source-read", complete)
    app.connect("html-page-context", add_files)
