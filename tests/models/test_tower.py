"""Pruning a tower: each rule against plain loops, and each pass against the model's own."""

import numpy as np
import pytest
from PIL import Image

from cvu.backbones.opening import parse
from cvu.parameters import Parameters
from cvu.photos.pruned_encoder import PrunedEncoder

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.slow, pytest.mark.models]

PICTURES = [Image.fromarray(each) for each in np.random.RandomState(0).randint(256, size=(2, 60, 80, 3), dtype="u1")]
TEXTS = ["a plum", "a pear", "a fig"]


def tower_of(backbone):
    return PrunedEncoder(parse(backbone), Parameters(device="cpu")).tower


@pytest.fixture(params=["clip", "siglip"])
def tower(request, tiny_towers):
    return tower_of(f"hf:{tiny_towers[request.param]}")


def own_forward(tower, pictures, **options):
    encoder = tower.encoder
    with torch.inference_mode():
        return encoder.model(**encoder.picture_inputs(pictures), **encoder._text_inputs(TEXTS), **options)


def assert_every_token_gives_the_own_logits(tower):
    encoder, expected = tower.encoder, own_forward(tower, PICTURES).logits_per_image.numpy()
    texts, pixels = encoder.encode_texts(TEXTS), encoder.picture_inputs(PICTURES)["pixel_values"]
    with encoder.computing():
        found = [tower.smaller(pixels, tower.side)]
        for depth, (rule, ranking) in zip(tower.depths, [("attention", "static"), *[("coverage", "conditional")] * 2]):
            cut = tower.descend(tower.embed(pixels), 0, depth)
            found.append(tower.pruned(cut, depth, tower.choose(cut, rule, ranking, 196)))
    for features in found:
        assert np.abs(encoder.scale * encoder.unit_vectors(features) @ texts.T + encoder.bias - expected).max() < 1e-4


def test_keeping_every_token_gives_the_models_own_logits(tower):
    assert_every_token_gives_the_own_logits(tower)


@pytest.mark.parametrize("preset", ["siglip", "siglip2"])
def test_and_so_it_does_in_the_real_towers(preset):
    assert_every_token_gives_the_own_logits(tower_of(preset))


def test_the_rules_see_the_models_own_attention_and_tokens(tower):
    seen, first = tower.example(PICTURES[0]), tower.n_class
    tower.encoder.model.set_attn_implementation("eager")
    with torch.inference_mode():
        pixels = tower.encoder.picture_inputs(PICTURES[:1])["pixel_values"]
        own = tower.vision(pixels, output_attentions=True, output_hidden_states=True)
    assert seen["layer"] == 2
    assert seen["attention"] == pytest.approx(own.attentions[1][0].mean((0, 1))[first:].numpy(), rel=1e-4)
    tokens = own.hidden_states[2][0, first:].numpy()
    tokens = tokens - tokens.mean(0)
    cosines = [[max(0, a @ b / np.linalg.norm(a) / np.linalg.norm(b)) for b in tokens] for a in tokens]
    assert np.abs(seen["similarity"] - cosines).max() < 1 / 4096


@pytest.mark.parametrize("seed", range(6))
def test_each_rule_is_its_plain_loops(seed, tower, monkeypatch):
    """Odd seeds repeat tokens, as a plain background does, so that there are ties."""
    from cvu.models.adapters.tower import Cut

    rng, n = np.random.RandomState(seed), 15
    parts = rng.normal(size=(3, 2, n + tower.n_class, 32))
    cut = Cut(*torch.tensor(parts[:, :, rng.randint(5, size=parts.shape[2])] if seed % 2 else parts).float())
    for picture, (s, attention) in enumerate(zip(tower._similarity(cut).tolist(), tower._attention(cut).numpy())):

        def coverage(kept, s=s):
            return sum(max((s[i][j] for i in kept), default=0) for j in range(n))

        def worth(rule, token, kept, s=s, attention=attention):
            if rule == "coverage":
                return coverage([*kept, token]) - coverage(kept)
            return attention[token] * np.float32(1 - max((s[i][token] for i in kept), default=0))

        for rule in ("attention", "coverage"):
            once, again = [], []
            for _ in range(n):
                once.append(max((t for t in range(n) if t not in once), key=lambda t: worth(rule, t, [])))
                again.append(max((t for t in range(n) if t not in again), key=lambda t: worth(rule, t, again)))
            assert once[0] == again[0] and once != again
            assert tower.choose(cut, rule, "static", n)[picture].tolist() == once
            assert tower.choose(cut, rule, "conditional", n)[picture].tolist() == again


def test_the_grid_has_the_centre_of_each_cell(tower):
    assert list(tower.grids) == [24, 48, 96]
    assert tower.grids[24].tolist() == [14 * row + column for row in (1, 5, 8, 12) for column in (1, 3, 5, 8, 10, 12)]
    assert all(len(set(tokens.tolist())) == k for k, tokens in tower.grids.items())


def test_a_pass_is_the_models_own_with_the_other_tokens_taken_out(tower):
    passes = tower.passes(PICTURES, [5, 6])[1]
    found = {tuple(each)[:4]: each["vector"] for each in passes}
    seen = tower.example(PICTURES[1])
    chosen = {tuple(name.split(", ")): seen[name] for name in seen.dtype.names if ", " in name}
    chosen["random", "static"] = np.random.RandomState(6).permutation(196)[:48]
    chosen["grid", "static"] = tower.grids[48].numpy()
    for (rule, ranking), kept in chosen.items():
        places = [*range(tower.n_class), *(kept + tower.n_class)]
        with tower.layers[1].register_forward_hook(lambda _, __, tokens, places=places: tokens[:, places]):
            assert np.abs(found[rule, ranking, 2, 48] - tower.encoder.encode_pictures(PICTURES[1:])).max() < 1e-5
    assert np.abs(found["all", "static", 0, 196] - tower.encoder.encode_pictures(PICTURES[1:])).max() < 1e-5
    assert len({vector.tobytes() for vector in found.values()}) == len(passes) == 1 + 7 + 3 * 3 * 6


def test_every_pass_pays_for_the_layers_before_its_cut_and_for_its_choice(tower, monkeypatch):
    """On a clock that counts the tokens that go through a layer, and 7 for a choice."""
    spent, choose = [], tower.choose
    for layer in tower.layers:
        layer.register_forward_hook(lambda _, __, tokens: spent.append(tokens.shape[1] - tower.n_class))
    monkeypatch.setattr(tower, "choose", lambda *arguments: spent.append(7) or choose(*arguments))
    monkeypatch.setattr(tower, "_clock", lambda: sum(spent))
    for _, _, layer, kept, time, *_ in tower.passes(PICTURES, [0, 1])[0]:
        assert time == pytest.approx((layer * 196 + (4 - layer) * kept + 7 * (layer > 0)) / (4 * 196))
