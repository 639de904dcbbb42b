"""On a CUDA device, every kind of model gives the CPU's scores. Elsewhere these are skipped."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cvu import search_photos, start
from cvu.photos.pruning import prune_photos

torch = pytest.importorskip("torch")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.models,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA"),
]
# As a share of the spread of the logits.
TOLERANCES = {"float32": 1e-3, "tf32": 0.05, "float16": 0.05, "bfloat16": 0.3}
LONG_CAPTIONS = {"context_length": 32, "vocab_size": 49408, "width": 64, "heads": 1, "layers": 1}


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("kind", ["hf", "open_clip", "vlm"])
def test_the_study(kind, precision, small, tiny_clip, tiny_open_clip, tiny_vlm, monkeypatch):
    folder = tiny_vlm("llava") if kind == "vlm" else {"hf": tiny_clip, "open_clip": tiny_open_clip}[kind]
    logits = []
    for device, each in (("cpu", "float32"), ("auto", precision)):
        monkeypatch.setenv("CVU_CACHE", device)
        run = start(f"mine={kind}:{folder}", small, device=device, precision=each, n_boot=10)
        logits.append(run.scores["mine"].of_whole_objects("T1"))
    assert run.scorers[0].record()["model"]["device"] == "cuda"
    assert np.abs(logits[0] - logits[1]).max() < TOLERANCES[precision] * np.ptp(logits[0])


@pytest.mark.parametrize("precision", TOLERANCES)
def test_pruning(precision, tiny_towers):
    for k in range(4):
        (path := Path("photos", ["fig", "plum"][k % 2])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.RandomState(k).randint(256, size=(56, 56, 3), dtype="u1")).save(path / f"{k}.png")
    on_cpu, on_gpu = (
        prune_photos("photos", backbones=f"hf:{tiny_towers['siglip']}", **options).scores
        for options in ({"device": "cpu"}, {"precision": precision})
    )
    assert torch.cuda.get_device_name() in on_gpu.machine[0]
    assert (on_cpu.utility - on_gpu.utility).abs().median() < TOLERANCES[precision]


def test_the_photographs(tmp_path, monkeypatch):
    from tiny_models import save_open_clip

    folder = save_open_clip(tmp_path / "model", text_cfg=LONG_CAPTIONS)
    utilities = []
    for device in ("cpu", "cuda"):
        monkeypatch.setenv("CVU_CACHE", device)
        utilities.append(search_photos(backbones=f"open_clip:{folder}", device=device).utilities().utility)
    assert np.abs(utilities[0] - utilities[1]).max() < 1e-3
