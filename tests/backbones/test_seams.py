"""Every kind of backbone serves in the same way."""

from pathlib import Path

import numpy as np
import pytest

from cvu import InputError, start
from cvu.analysis import contrast
from cvu.backbones import observers, opening
from cvu.backbones.scorer import Scorer
from cvu.models.kinds.model import StoredEncoder
from cvu.study import designs


@pytest.fixture
def calls():
    return []


@pytest.fixture
def redness(calls):
    def redness(pictures, texts):
        calls.append((len(pictures), list(texts)))
        red = [np.asarray(picture, float).mean((0, 1)) @ [1, -0.5, -0.5] for picture in pictures]
        return np.outer(red, ["red" in text.split() for text in texts])

    return redness


def test_a_function_stands_beside_other_backbones_and_scores_further_designs(small, redness, calls):
    run = start(backbones=[redness, "siglip", "synthetic:ideal"], study=small)
    assert list(run.scores) == ["redness", "siglip", "ideal (synthetic)"]
    assert [(n, len(texts)) for n, texts in calls] == [(35, 31)]
    assert run.vary(designs.undesigned)
    assert len(calls) == 1
    muted = run.vary(designs.restyled, "muted palette")
    assert list(muted.scores) == list(run.scores)
    assert 0 < muted.scores["redness"].logit.max() < run.scores["redness"].logit.max()


def test_a_mapping_labels_functions_and_names_alike(small, redness):
    assert list(start(backbones={500: redness, "base": "siglip"}, study=small).scores) == ["500", "base"]


def test_a_backbone_is_asked_only_for_the_wordings_that_are_needed(small, redness, calls):
    run = start(backbones=[redness, "siglip"], study=small, template="T2", wordings="t2")
    ((_, texts),) = calls
    assert texts == list(run.stimuli.queries.query("template != 'T1'")["query"])
    assert (run.scores["redness"].templates, run.scores["siglip"].templates) == (["T2"], ["T1", "T2"])
    assert list(contrast.wordings(run).query("backbone == 'redness'").template) == ["T2", "T2"]
    assert start(backbones=redness, study=small, wordings="all").scores["redness"].templates == ["T1", "T2"]


def test_a_preset_needs_no_model_for_a_new_wording_that_is_not_asked_for(paper, monkeypatch):
    monkeypatch.setattr(StoredEncoder, "encoder", property(lambda _: pytest.fail("a model was loaded")))
    study = {"templates": [paper.templates[0], "{shape}, {color}, {texture}", paper.templates[1]]}
    assert start(backbones="siglip", study=study, wordings="T1").scores["siglip"].templates == ["T1", "T3"]


@pytest.mark.slow
def test_an_encoder_encodes_only_the_wordings_that_are_needed(small, tiny_clip):
    (one,), (both,) = (start(f"hf:{tiny_clip}", small, wordings=wordings).scorers for wordings in ("T1", None))
    assert (len(one.store.vectors), len(both.store.vectors)) == (35 + 19, 35 + 31)


def test_a_new_kind_of_backbone_is_one_class_and_is_closed_even_after_a_mistake(small, monkeypatch, cvu):
    events = []

    class Sharp(Scorer):
        is_slow = True

        def score(self, stimuli, wordings=None):
            events.append(self.backbone.source)
            return observers.observe("ideal", self.backbone.source, stimuli)

        def close(self):
            events.append("closed")

    monkeypatch.setitem(opening.KINDS, "sharp", Sharp)
    run = start(backbones="a=sharp:9,sharp:20", study=small, n_boot=50)
    assert events == ["9", "closed", "20", "closed"]
    assert list(contrast.confirmation(run).gamma) == [100] * 4
    assert run.scorers[0].record() == {"name": "a", "description": "sharp:9"}
    assert cvu("export", "out", "-p", "study", small, "-p", "backbones", "a=sharp:9")[0] == 0
    assert Path("out/scores/a.csv").exists()

    for backbones, expected in [("sharp:x", ["x", "closed"]), ("sharp:9,synthetic:idael", [])]:
        events.clear()
        with pytest.raises(InputError):
            start(backbones=backbones, study=small)
        assert events == expected
