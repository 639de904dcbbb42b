import shutil
from pathlib import Path

import PIL
import pytest

from cvu import InputError, protocol
from cvu._io.files import DATA
from cvu.backbones import shipped
from cvu.study import designs
from cvu.study.stimuli import Stimuli


@pytest.fixture
def data(monkeypatch):
    copy = shutil.copytree(DATA, Path("data").resolve(), ignore=shutil.ignore_patterns("*.png", "objects"))
    monkeypatch.setattr(protocol, "DATA", copy)
    monkeypatch.setattr(shipped, "SCORES", copy / "scores")
    return copy


def test_everything_verifies(cvu):
    status, printed = cvu("verify")
    matching, _, total, *_ = printed.split()
    assert (status, matching) == (0, total)


@pytest.mark.parametrize(
    "name", ["protocol/paper/derangement.csv", "protocol/claims.yaml", "scores/siglip2/paper.parquet"]
)
def test_a_changed_file_is_named(cvu, data, name):
    (data / name).write_bytes((data / name).read_bytes() + b" ")
    status, printed = cvu("verify")
    assert status == 1
    assert f"{name} changed" in printed


def test_a_changed_generator_is_noticed(monkeypatch, paper):
    monkeypatch.setattr(
        protocol, "generate", lambda study, *split, real=protocol.generate: real(study.but(seed=1), *split)
    )
    failed = protocol.verify(extensions=False).query("status != 'ok'")
    assert "protocol/paper/confirmation_scenes.csv" in list(failed["item"])


def test_an_altered_shipped_table_is_never_used(data, paper):
    (data / "scores/siglip/paper.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match="recorded hash"):
        shipped.find("siglip", Stimuli(paper))


def test_todays_drawings_are_the_ones_that_were_scored(paper):
    hashes = {}
    for study in [paper, *designs.to_score(paper).values()]:
        stimuli = Stimuli(study)
        hashes |= zip(stimuli.crops["crop"], stimuli.pixel_hashes)
    for record in (each for path, each in shipped.records().items() if path.stem != "objects"):  # see test_photos
        changed = [crop for crop, entry in record["crops"].items() if hashes[crop] != entry["pixels"]]
        assert not changed, (
            f"scored under Pillow {record['model']['versions']['pillow']}, drawn under {PIL.__version__}"
        )


def test_the_data_stays_small():
    assert sum(path.stat().st_size for path in DATA.rglob("*") if path.is_file()) < 40_000_000
