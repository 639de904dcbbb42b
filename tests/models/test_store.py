import errno
import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cvu import InputError
from cvu._io.files import sha256
from cvu.backbones.opening import parse
from cvu.models import store
from cvu.models.kinds.model import StoredEncoder
from cvu.models.store import Store
from cvu.parameters import Parameters
from cvu.study.settings import load_study
from cvu.study.stimuli import Stimuli

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format1"


def shards():
    return sorted(Path("store").rglob("*.npz"))


@pytest.fixture
def score(tiny_clip, monkeypatch):
    """Score a study, and return its logits with the numbers of pictures and texts encoded. None: no model loaded."""
    from cvu.models.adapters.base import Encoder

    encoded, original = [], Encoder._encode
    monkeypatch.setattr(
        Encoder, "_encode", lambda self, features, batch: encoded.extend(batch) or original(self, features, batch)
    )

    def run(study, model=tiny_clip, **parameters):
        encoded.clear()
        stored = StoredEncoder(parse(f"hf:{model}"), Parameters.of(**parameters))
        logit, texts = stored.score(Stimuli(study)).logit, sum(isinstance(item, str) for item in encoded)
        return logit, (len(encoded) - texts, texts) if "loaded" in vars(stored) else None

    return run


def test_a_store_of_format_1_still_opens_and_is_found_by_the_same_keys(monkeypatch):
    """Written by the first release: the real SigLIP's embeddings of the fixture's study. No model is loaded."""
    shutil.copytree(FIXTURES / "store", "store")
    stored, stimuli = StoredEncoder(parse("siglip"), Parameters()), Stimuli(load_study(FIXTURES / "study.yaml"))
    assert len(stored.store.vectors) == 26 + 14
    assert stored.store.missing([sha256(f"text:{text}".encode()) for text in stimuli.queries["query"]]) == []
    stimuli.pixel_hashes = (FIXTURES / "pixels.txt").read_text().split()  # another Pillow may draw them differently
    monkeypatch.setattr(StoredEncoder, "encoder", None)
    assert stored.score(stimuli).logit[-1, :2] == pytest.approx([-12.5469, -8.095], abs=1e-4)


def test_a_newer_format_is_refused_and_left_alone(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(store, "FORMAT", 2)
        Store("model").add({"a": np.ones(2)}, {})
    with pytest.raises(InputError, match=r"store format 2.*Upgrade"):
        Store("model")
    assert len(shards()) == 1


@pytest.mark.parametrize(("number", "message"), [(errno.ENOSPC, "No space left"), (errno.EROFS, "Read-only")])
def test_a_full_or_read_only_disk_is_named_and_leaves_no_partial_file(monkeypatch, number, message):
    def half_write(path, content):
        with path.open("wb") as file:
            file.write(content[:10])
        raise OSError(number, os.strerror(number))

    Store("model").add({"a": np.ones(2)}, {})
    monkeypatch.setattr(Path, "write_bytes", half_write)
    with pytest.raises(InputError, match=message):
        Store("model").add({"b": np.ones(2)}, {})
    assert len(list(Store("model").folder.iterdir())) == 1


@pytest.mark.slow
def test_only_what_is_new_is_encoded(score, small):
    study = load_study(small)
    assert score(study)[1] == (35, 31)
    assert score(study.but(seed=1, scenes_per_regime=99), epsilon=0.3)[1] is None
    assert score(study.but(templates=[*study.templates, "{shape} {color} {texture}"]))[1] == (0, 12)
    assert score(study, precision="bfloat16")[1] == (35, 31)


@pytest.mark.slow
@pytest.mark.parametrize("damage", [lambda raw: raw[:-9], lambda raw: raw[:900] + b"x" + raw[901:], lambda raw: b""])
def test_a_damaged_shard_is_named_and_rebuilt(score, small, capsys, damage):
    before, _ = score(load_study(small))
    shard = shards()[0]
    shard.write_bytes(damage(shard.read_bytes()))
    after, encoded = score(load_study(small))
    assert shard.name in capsys.readouterr().err
    assert sum(encoded) > 0
    assert np.array_equal(before, after)


@pytest.mark.slow
def test_changed_weights_or_pictures_under_the_same_name_miss_the_store(score, small, cvu):
    from tiny_models import save_clip

    cvu("export", "pictures", "-p", "study", small, "-p", "backbones", "")
    study = load_study(small).but(crops=Path("pictures/crops.csv"))
    first, _ = score(study, save_clip(Path("model")))
    second, encoded = score(study, save_clip(Path("model"), seed=1))
    assert encoded == (35, 31)
    assert not np.allclose(first, second)
    Image.new("RGB", (224, 224), "pink").save(next(Path("pictures/crops").iterdir()))
    assert score(study, Path("model"))[1] == (1, 0)


@pytest.mark.slow
def test_interrupted_and_concurrent_scoring_ends_with_the_same_scores(score, spawn, paper, tiny_clip, monkeypatch):
    Path("long.yaml").write_text("style: {variants: 6, resolution: 64}")
    arguments = ["score", "-p", "backbones", f"hf:{tiny_clip}", "-p", "study", "long.yaml", "-p", "batch_size", 1]
    for stop in (signal.SIGKILL, signal.SIGINT):
        process, before, deadline = spawn(*arguments), len(shards()), time.monotonic() + 300
        while len(shards()) == before and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.005)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode != 0
        assert len(shards()) > before
    together = [spawn(*arguments), spawn(*arguments)]
    assert [process.communicate() and process.returncode for process in together] == [0, 0]

    keys = [key for shard in shards() for key in np.load(shard)["keys"]]
    assert len(keys) == len(set(keys))
    resumed, encoded = score(load_study("long.yaml"))
    assert encoded is None
    monkeypatch.setenv("CVU_CACHE", "elsewhere")
    assert np.allclose(resumed, score(load_study("long.yaml"), batch_size=256)[0], atol=1e-4)
