from pathlib import Path

import numpy as np
import pytest

from cvu import InputError, start
from cvu.analysis import contrast, questions, validity
from cvu.backbones import observers
from cvu.backbones.opening import parse, parse_all
from cvu.scores import Scores


@pytest.fixture
def biased(stimuli):
    """A file with an ideal detector that also likes some pictures."""
    logit = observers.ideal(stimuli).logit + observers.blind(stimuli, 6).logit
    Scores(stimuli, logit).to_frame().to_csv("biased.csv")
    return "biased.csv"


def test_centring_subtracts_each_pictures_mean_within_each_wording(small):
    raw, centred = (each.to_frame() for each in start("siglip,centred:siglip", small).scores.values())
    wording = raw["query"].map(start("siglip", small).stimuli.queries.set_index("query").template).astype(str)
    expected = raw.logit - raw.groupby([raw.crop, wording]).logit.transform("mean")
    assert list(centred.logit) == pytest.approx(list(expected))


def test_a_bias_gets_a_caution_and_centring_removes_both(small, biased):
    run = start([biased, f"centred:{biased}", "centred:synthetic:ideal", "siglip"], small, n_boot=200)
    assert [note.split()[0] for note in validity.cautions(run) if "favours some pictures" in note] == ["biased"]
    assert run.scores["centred biased"].logit == pytest.approx(run.scores["centred ideal (synthetic)"].logit)
    gamma = contrast.confirmation(run).set_index(["backbone", "mode"]).gamma
    effect = questions.gamma_difference(run, "centred biased", "biased")
    assert list(effect.gamma_difference) == pytest.approx(list(gamma["centred biased"] - gamma["biased"]))
    assert (effect.low > 0).all()


def test_the_share_of_the_bias():
    selective, liking = np.eye(4) - 0.25, np.array([[1.0], [-1], [1], [-1]])
    assert validity.bias_share(selective + np.arange(4)) == pytest.approx(0)  # a query's own level does not count
    assert validity.bias_share(selective + liking) == pytest.approx(100 / (1 + 3 / 16))
    assert validity.bias_share(np.full((3, 4), 0.1)) == 0


def test_it_goes_in_front_of_any_form(small, biased):
    Path("model").mkdir()
    Path("other.csv").write_bytes(Path(biased).read_bytes())
    given = ["centred:smolvlm", "centred:hf:./model", "a=centred:synthetic:noise@2", "centred:*.csv@scale=2", "*.csv"]
    assert [each.name for each in parse_all(given)] == [
        *("centred smolvlm", "centred model", "a (synthetic)"),
        *("centred biased", "centred other", "biased", "other"),
    ]
    single, double = start([f"centred:{biased}", f"b=centred:{biased}@scale=2"], small).scores.values()
    assert double.logit == pytest.approx(2 * single.logit)


@pytest.mark.parametrize("text", ["centred:", "centred:centred:siglip", "centred:sigli"])
def test_it_needs_one_other_backbone(text):
    with pytest.raises(InputError, match="backbones: "):
        parse(text)
