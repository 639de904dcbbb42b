"""A function's stored scores are used only while it still gives them."""

import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from small_notebooks import SETTINGS, START, notebook, record, table

from cvu import InputError, start

SCORER = """
import os, zlib
import numpy as np
from scipy.special import expit, log_softmax

TIMEOUT = 1

def score(pictures, texts):
    print(len(pictures) * len(texts), file=open("asked.txt", "a"))
    if os.environ.get("SERVER") == "gone":
        raise ConnectionError("no server")
    seed = os.environ.get("SERVER", "") + open("weights.txt").read()
    logit = np.array([[zlib.crc32(p.tobytes() + (t + seed).encode()) % 997 / 50 - 10 for t in texts] for p in pictures])
    rng = np.random.RandomState(os.path.getsize("asked.txt"))
    logit += float(os.environ.get("TRAINED", 0)) * np.sin(1000 * logit)
    return logit + rng.normal(0, float(os.environ.get("NOISE", 0)), logit.shape)

def probabilities(pictures, texts): return expit(score(pictures, texts))
def over_pictures(pictures, texts): return log_softmax(score(pictures, texts), 0)
def over_texts(pictures, texts): return (x := score(pictures, texts)) - x.mean(1, keepdims=True)
def cosines(pictures, texts): return score(pictures, texts) / 100
def masked(pictures, texts): return np.where((x := score(pictures, texts)) < -9.6, -9999, x)
def by_texts(pictures, texts): return score(pictures, texts) + 0.05 * (len(texts) > 8)
def by_pictures(pictures, texts): return score(pictures, texts) + 0.05 * (len(pictures) > 4)
def one_picture(pictures, texts): return score(pictures[:1], texts)
"""
ALL_PAIRS, SPOT_CHECK = 469, 12


@pytest.fixture
def logits(small):
    Path("s.py").write_text(SCORER)
    Path("weights.txt").write_text("first")
    return lambda backbone="m=py:s.py:score", **more: start(backbone, small, **more).scores["m"].logit


def asked():
    pairs = sum(map(int, Path("asked.txt").read_text().split()))
    Path("asked.txt").write_text("")
    return pairs


def pasted(message):
    return shlex.split(str(message).rpartition("-p backbones ")[2].splitlines()[0])[0]


@pytest.mark.parametrize("change", [lambda m: m.setenv("SERVER", "b"), lambda _: Path("weights.txt").write_text("2")])
@pytest.mark.parametrize("function", ["score", "probabilities@logit", "one_picture"])
def test_a_change_that_no_hash_sees_is_refused_before_use_or_extension(logits, monkeypatch, change, function):
    first = logits(f"m=py:s.py:{function}")
    change(monkeypatch)
    for wordings in ("T1", "all"):
        asked()
        with pytest.raises(InputError, match=r"have changed since they were stored.*@v2") as refused:
            logits(f"m=py:s.py:{function}", wordings=wordings)
        assert asked() < 2 * SPOT_CHECK
    np.testing.assert_allclose(fresh := logits(pasted(refused.value)), logits("m=py:s.py:score@fresh"), atol=1e-6)
    assert np.nanmax(np.abs(fresh - first)) > 1


@pytest.mark.slow
def test_a_command_asks_once_for_all_its_backbones_and_kernels(logits, cvu, small):
    logits()
    assert asked() == ALL_PAIRS + SPOT_CHECK
    backbones = "py:s.py:score,centred:py:s.py:score"
    assert cvu("run", "03", "05", "-p", "backbones", backbones, "-p", "study", small, "-p", "n_boot", 50)[0] == 0
    assert (asked(), "CVU_COMMAND" in os.environ) == (SPOT_CHECK, False)


def test_an_apis_noise_passes_and_sampling_does_not(logits, monkeypatch):
    monkeypatch.setenv("NOISE", "0.2")
    np.testing.assert_array_equal(logits(), logits())
    monkeypatch.setenv("NOISE", "2")
    with pytest.raises(InputError, match="switch off sampling"):
        logits()


@pytest.mark.parametrize(("function", "batch_size"), [("over_pictures", 1), ("over_pictures", 8), ("over_texts", 1)])
def test_a_function_that_normalises_over_its_call_is_refused_early(logits, function, batch_size):
    for _ in ("new", "resumed"):
        with pytest.raises(InputError, match="its own picture and text alone"):
            logits(f"m=py:s.py:{function}", batch_size=batch_size)
        assert asked() < ALL_PAIRS / 2


def test_without_its_server_the_stored_scores_are_used_only_on_request(logits, monkeypatch):
    expected = logits()
    monkeypatch.setenv("SERVER", "gone")
    with pytest.raises(InputError, match=r"no server.*CVU_UNCHECKED=1"):
        logits()
    monkeypatch.setenv("CVU_UNCHECKED", "1")
    asked()
    np.testing.assert_array_equal(logits(), expected)
    with pytest.raises(InputError, match=r"420 pairs to score\. Unset CVU_UNCHECKED"):
        logits(wordings="all")
    assert asked() == 0


def test_an_edit_is_named_with_the_way_to_keep_the_scores(logits, capsys):
    logits("m=py:s.py:score@v1")
    assert "changed" not in capsys.readouterr().err
    Path("s.py").write_text(SCORER.replace("TIMEOUT = 1", "TIMEOUT = 2"))
    expected = logits("m=py:s.py:score@v1")
    printed = capsys.readouterr().err
    assert "The code of s.py changed" in printed
    asked()
    np.testing.assert_array_equal(logits(pasted(printed)), expected)
    assert asked() == SPOT_CHECK


def test_probabilities_are_refused_and_then_converted_without_paying_again(logits):
    with pytest.raises(InputError, match="like probabilities") as refused:
        logits("m=py:s.py:probabilities@v1")
    asked()
    converted = logits(re.search(r"Use (\S+)", str(refused.value))[1])
    assert asked() == SPOT_CHECK
    np.testing.assert_allclose(converted, logits(), atol=1e-6)


@pytest.mark.parametrize(
    "code",
    [
        "c = http.client.HTTPConnection('127.0.0.1'); c.putrequest('GET', '/'); c.putheader('k', 'made-up-secret\\n')",
        "raise OSError('Bearer made-up-secret was refused')",
        "raise OSError('404 for https://me:made-up-secret@127.0.0.1/v1?key=made-up-secret')",
        "raise OSError(f'{os.environ[\"MY_TOKEN\"]} is wrong')",
    ],
)
def test_no_message_or_traceback_shows_a_key(logits, monkeypatch, code):
    monkeypatch.setenv("MY_TOKEN", "another-made-up-secret\n")
    Path("s.py").write_text(f"import http.client, os\ndef score(pictures, texts):\n    {code}")
    with pytest.raises(InputError, match=r"raised (Value|OS)Error") as refused:
        logits()
    assert "made-up-secret" not in str(refused.value)
    assert (refused.value.__cause__, refused.value.__suppress_context__) == (None, True)


@pytest.mark.parametrize("function", ["score", "masked@scale=1", "cosines@scale=100", "probabilities@logit"])
@pytest.mark.parametrize(("noise", "trained"), [(0, 0.01), (0.02, 0.3)])
def test_a_nearby_checkpoint_is_refused_beyond_the_functions_own_noise(logits, monkeypatch, function, noise, trained):
    monkeypatch.setenv("NOISE", str(noise))
    np.testing.assert_array_equal(logits(f"m=py:s.py:{function}"), logits(f"m=py:s.py:{function}"))
    monkeypatch.setenv("TRAINED", str(trained))
    with pytest.raises(InputError, match="have changed since they were stored"):
        logits(f"m=py:s.py:{function}")


def test_rounding_is_no_change(logits, monkeypatch):
    expected = logits()
    monkeypatch.setenv("TRAINED", "1e-4")
    asked()
    np.testing.assert_array_equal(logits(), expected)
    assert asked() == SPOT_CHECK


def test_one_extreme_score_allows_no_more_noise(logits, monkeypatch):
    assert np.nanmin(logits("m=py:s.py:masked@scale=1")) == -9999
    monkeypatch.setenv("NOISE", "2")
    with pytest.raises(InputError, match="switch off sampling"):
        logits("m=py:s.py:masked@scale=1")


@pytest.mark.parametrize(("function", "batch_size"), [("by_texts", 1), ("by_pictures", 7)])
def test_noise_that_shows_only_in_a_full_call_passes(logits, function, batch_size):
    first, again = (logits(f"m=py:s.py:{function}", batch_size=size) for size in (batch_size, None))
    np.testing.assert_array_equal(again, first)


def test_a_noisy_api_seldom_costs_more_than_two_asks(logits, monkeypatch):
    monkeypatch.setenv("NOISE", "0.1")
    logits()
    costs = []
    for length in range(20):
        Path("asked.txt").write_text(" " * 50 * length)  # which seeds the noise
        logits()
        costs.append(asked())
    assert np.median(costs) == 2 * SPOT_CHECK and np.mean(costs) < ALL_PAIRS / 10


REPEAT = ("run", "--repeat", "results/provenance.json", "--out", "again")


@pytest.fixture
def run_once(logits, cvu, no_kernel, small):
    def run(backbone="py:s.py:score", code=START):
        source = notebook("a.py", code + table(1), SETTINGS + "study = None")
        assert cvu("run", source, "-p", "study", small, "-p", "backbones", backbone)[0] == 0
        shutil.rmtree("store")
        asked()

    return run


@pytest.mark.parametrize("backbone", ["py:s.py:score", "centred:probes:py:s.py:score"])
def test_a_repeat_without_its_store_is_held_to_the_recorded_scores(run_once, cvu, backbone):
    run_once(backbone)
    Path("weights.txt").write_text("second")
    status, printed = cvu(*REPEAT)
    assert (status, "the scores of py:s.py:score changed since" in printed, asked() < ALL_PAIRS / 3) == (2, True, True)
    Path("weights.txt").write_text("first")
    assert cvu(*REPEAT)[0] == 0
    assert record("again")["executed"]["a"]["samples"] == record()["executed"]["a"]["samples"]


def test_a_repeat_allows_an_apis_noise(run_once, cvu, monkeypatch):
    monkeypatch.setenv("NOISE", "0.1")
    run_once()
    assert cvu(*REPEAT)[0] == 0


def test_a_repeat_takes_no_other_scores_from_the_store_unchecked(run_once, logits, cvu, monkeypatch):
    run_once()
    Path("weights.txt").write_text("second")
    logits()
    monkeypatch.setenv("CVU_UNCHECKED", "1")
    assert "changed since" in cvu(*REPEAT)[1]


def test_a_rerun_on_other_weights_moves_the_first_results_aside(run_once):
    run_once()
    Path("weights.txt").write_text("second")
    run_once()
    assert Path("results/earlier/1/tables/t.csv").exists()
