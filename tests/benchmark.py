"""Measure each ratio of docs/performance.md, both sides in one run: `make benchmark`.

Name some parts to run only those, as in `python tests/benchmark.py intervals notebooks`. Keep the machine idle.
"""

import json
import os
import platform
import subprocess
import sys
import tempfile
import threading
import time
import timeit
from collections import Counter
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import nbformat
import numpy as np
import psutil
from PIL import Image
from scipy import stats

from cvu import bootstrap, lattice
from cvu._io.files import DATA
from cvu.analysis import contrast, replanning
from cvu.backbones.names import PRESETS
from cvu.backbones.opening import parse
from cvu.bootstrap import interval
from cvu.display.prose import extent, listed
from cvu.experiment import Experiment
from cvu.models.kinds.generative import Generative
from cvu.models.kinds.model import StoredEncoder
from cvu.parameters import Parameters
from cvu.photos.pruned_encoder import PrunedEncoder
from cvu.runner.cli import kernel
from cvu.runner.cli.jobs import JobControl
from cvu.runner.cli.notebooks import select
from cvu.runner.results.folder import listing
from cvu.scores import MODES, Scores
from cvu.study import paper_study
from cvu.study.scenes import generate
from cvu.study.settings import load_study
from cvu.study.stimuli import PROBE, Stimuli

SIGLIP = PRESETS["siglip"]  # by its hub name, so that the shipped scores are not used
LITERAL_SCENES = [0, 799]
SAMPLED_CROPS = range(5, 244, 30)


@contextmanager
def clock():
    timed, start = SimpleNamespace(), time.perf_counter()
    yield timed
    timed.seconds = time.perf_counter() - start


def report(work, beside, figure, target, met):
    print(f"| {work} | {beside} | {figure} | {target} | {'' if met is None else 'yes' if met else 'NO'} |", flush=True)


def scoring():
    import torch
    from literal import Literal

    literal, study = Literal(), paper_study()  # this downloads the weights, off the clock
    with clock() as loading:
        stored = StoredEncoder(parse(SIGLIP), Parameters(device="cpu"))
        encoder = stored.encoder
    model, spent = literal.model, Counter()
    bare_passes = {
        "pictures": (literal.pixels, lambda pixels: model.get_image_features(pixel_values=pixels)),
        "texts": (literal.tokens, lambda tokens: model.get_text_features(input_ids=tokens)),
    }

    def with_bare_pass(kind, encode, batch):
        """The two sides take turns, batch by batch, so that a drift in the machine's speed falls on both."""
        prepare, forward = bare_passes[kind]
        with clock() as aside:
            inputs = prepare(batch)
            with clock() as bare, torch.inference_mode():
                forward(inputs)
        spent.update({"aside": aside.seconds, "bare": bare.seconds, kind: len(batch)})
        return encode(batch)

    for kind in bare_passes:
        setattr(encoder, f"encode_{kind}", partial(with_bare_pass, kind, getattr(encoder, f"encode_{kind}")))
    with clock() as both:
        scores = stored.score(Stimuli(study))
    stimuli, scenes = scores.stimuli, generate(study)
    fast, bare = both.seconds - spent["aside"], spent["bare"]

    error = 0
    with clock() as sample:
        for scene in (scenes[[k]] for k in LITERAL_SCENES):
            for state in range(1, 8):
                expected = literal.view_logits(stimuli, scene, state, stimuli.query_text(scene, "T1"))[:, 0]
                error = max(error, np.abs(scores.logits(scene, "direct", "T1")[0, state] - expected).max())
    whole, ours = sample.seconds * len(scenes) / len(LITERAL_SCENES), loading.seconds + fast
    report(
        f"Scoring from an empty store: {ours:.0f} s",
        f"The literal procedure: {whole / 3600:.1f} h",
        f"{whole / ours:.0f}× faster, logits within {error:.0e}",
        "150×, 1e-3",
        whole / ours >= 150 and error < 1e-3,
    )
    report(
        f"The same without loading: {fast:.0f} s",
        f"Bare forward passes: {bare:.0f} s",
        f"{fast / bare:.2f}×",
        "1.1×",
        fast <= 1.1 * bare,
    )

    Path("other.yaml").write_text("seed: 1\nscenes_per_regime: 50")
    load = f"Experiment.load(Parameters.of(backbones='{SIGLIP}', study='other.yaml', epsilon=0.1))"
    probe = f"import sys; from cvu.experiment import *; {load}; sys.exit('torch' in sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", probe]).returncode
    report(
        "Another seed, ε and number of scenes",
        "",
        f"PyTorch {'is' if loaded else 'is not'} imported",
        "no model loaded",
        not loaded,
    )

    spent.clear()
    stored.score(Stimuli(study.but(templates=[*study.templates, "{shape}, {texture}, {color}"])))
    report(
        "One more wording",
        "",
        f"{spent['texts']} texts and {spent['pictures']} pictures encoded",
        "only its texts",
        (spent["pictures"], spent["texts"]) == (0, stimuli.n_conjunctions),
    )


@contextmanager
def time_in(spent, sign=1):
    """Add to `spent`, or take from it, the seconds in attention and in matrix products."""
    from torch.nn import functional

    def timed(kind, function, *arguments, **options):
        with clock() as call:
            result = function(*arguments, **options)
        spent[kind] += sign * call.seconds
        return result

    names = {"attention": "scaled_dot_product_attention", "products": "linear"}
    with patch.multiple(
        functional, **{name: partial(timed, kind, getattr(functional, name)) for kind, name in names.items()}
    ):
        yield


def generative():
    """One wording, from a few pictures. The three sides take turns, so that a drift in speed falls on them all."""
    import torch
    from literal import PlainAnswers, folder_of

    from cvu.models.adapters.passes import PrefixTree

    plain, stimuli = PlainAnswers(folder_of("smolvlm")), Stimuli(paper_study())
    queries = stimuli.queries_of(["T1"])
    questions = [*map(stimuli.study.ask, stimuli.queries["query"][queries])]
    with clock() as loading:
        answerer = Generative(parse("smolvlm"), Parameters(device="cpu")).answerer
        answerer.check(stimuli.picture(0), questions)
    inner, prompts = answerer.model.model, answerer.prompts
    probes = [*map(stimuli.study.ask, stimuli.queries["query"][stimuli.queries_of([PROBE])])]
    texts = prompts.tokens(questions)
    of_the_picture = prompts.inputs(stimuli.picture(0), questions[0])["input_ids"].shape[1] - len(texts[0])
    n_tokens = of_the_picture + len(PrefixTree.of(texts).tokens)  # the fewest that any way has to read
    tokens = torch.randn(n_tokens // 8, 8, inner.text_model.config.hidden_size)  # rows this short cost no attention
    spent, error = Counter(), 0
    for crop in SAMPLED_CROPS:
        picture, sample = stimuli.picture(crop), range(crop % 36, len(questions), 36)
        with time_in(spent), clock() as fast:
            yes, no = answerer.answer(picture, questions).T
        with clock() as preparing:
            prompts.inputs(picture, questions[0]), prompts.tokens(questions)
        inputs = [plain.inputs(picture, questions[k]) for k in sample]
        with torch.inference_mode():
            with time_in(spent, -1), clock() as bare:
                inner.get_image_features(inputs[0]["pixel_values"])
                inner.text_model(inputs_embeds=tokens)
            with clock() as passes:
                logits = [plain.model(**each, logits_to_keep=1).logits for each in inputs]
        with clock() as fair:
            answerer.answer(picture, probes)
        error = max(error, *(abs(plain.read(each) - (yes - no)[k]) for each, k in zip(logits, sample)))
        spent.update(fast=fast.seconds, bare=bare.seconds, plain=passes.seconds * len(questions) / len(sample))
        spent.update(preparing=preparing.seconds, fair=fair.seconds)
    fast, bare, whole = (spent[side] * len(stimuli.crops) / len(SAMPLED_CROPS) for side in ("fast", "bare", "plain"))
    ours = fast + loading.seconds
    report(
        f"SmolVLM under one wording: {ours / 60:.0f} min",
        f"A forward pass for each pair: {whole / 3600:.1f} h",
        f"{whole / ours:.0f}× faster, logits within {error:.0e}",
        "50×, 1e-3",
        whole / ours >= 50 and error < 1e-3,
    )
    report(
        f"The same without loading: {fast / 60:.1f} min",
        f"The vision tower and {n_tokens:,} bare tokens for each picture: {bare / 60:.1f} min",
        f"{fast / bare:.2f}×: "
        + ", ".join(f"{spent[k] / spent['bare']:.2f} {k}" for k in ("attention", "products", "preparing")),
        "1.1×",
        fast <= 1.1 * bare,
    )
    share = spent["fair"] / spent["fast"]
    report(f"`probes:smolvlm`: {share * fast / 60:.1f} min", "One wording", f"{share:.2f}×", "", None)


def pruning():
    """The slowest rule's choice, at each budget. It takes turns with the model's own pass, over ten batches."""
    from cvu.models.adapters.tower import RANKED

    tower = PrunedEncoder(parse(SIGLIP), Parameters(device="cpu")).tower
    (file,), encoder, spent = DATA.glob("groceries/*.jpg"), tower.encoder, Counter()
    pixels = encoder.picture_inputs([Image.open(file)] * encoder.batch_size)["pixel_values"]
    with encoder.computing():
        cut = tower.descend(tower.embed(pixels), 0, 6)
        for _ in range(10):
            with clock() as whole:
                encoder.model.get_image_features(pixel_values=pixels)
            with clock() as in_steps:
                tower.finish(tower.descend(tower.embed(pixels), 0, 6).tokens, 6)
            spent.update(whole=whole.seconds, in_steps=in_steps.seconds)
            for k, (rule, ranking) in product(tower.grids, RANKED):
                with clock() as choosing:
                    tower.choose(cut, rule, ranking, k)
                spent[k, rule, ranking] += choosing.seconds
    shares = {k: 100 * max(spent[k, *each] for each in RANKED) / spent["whole"] for k in tower.grids}
    report(
        f"Choosing {listed(shares)} tokens, by the slowest rule",
        f"The unpruned pass: {spent['whole'] / 10 / len(pixels):.2f} s",
        extent(shares.values(), 1, "%"),
        "3%",
        max(shares.values()) < 3,
    )
    report("That pass, layer by layer", "The model's own", f"{spent['in_steps'] / spent['whole']:.2f}×", "", None)


def generative_memory():
    """Linux only. The command is stopped once it has stored three pictures."""
    command = [sys.executable, "-m", "cvu", "score", "--fresh", "-p", "backbones", "smolvlm", "-p", "wordings", "all"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and len(list(Path("store/pairs").rglob("*.npz"))) < 3:
            time.sleep(1)
        peak = high_water_mark(Path(f"/proc/{process.pid}/status").read_text())
        process.terminate()
    report("`cvu score` on SmolVLM, with ten wordings", "", f"{peak / 1e9:.1f} GB", "4 GB", peak < 4e9)


def intervals():
    run = Experiment.load(Parameters())
    positive, reverses = run.scenes.positive, contrast.reversed_scenes(run.utilities(), run.epsilon)
    pairs, gains = contrast.reversed_pairs(run), replanning.measure(replanning.transfers(run), replanning.gain)
    options = {"n_resamples": run.parameters.n_boot, "method": "percentile", "vectorized": True, "axis": -1, "rng": 0}
    ours, theirs = [], []
    for _ in range(3):
        bootstrap._kept_weights.cache_clear()
        with clock() as timed:
            contrast.gamma(reverses, positive, run.boot)
            interval(run.boot.mean(pairs), "rate")
            interval(run.replanning_boot.mean(gains), "gain")
        ours.append(timed.seconds)
        with clock() as timed:
            strata = reverses[positive].to_numpy().T, reverses[~positive].to_numpy().T
            stats.bootstrap(strata, lambda a, b, axis: a.mean(axis) - b.mean(axis), **options)
            for values in (pairs, gains):
                stats.bootstrap((values.to_numpy().T,), np.mean, **options)
        theirs.append(timed.seconds)
    ratio = min(theirs) / min(ours)
    report(
        f"Intervals of Tables 1, 3 and 5: {min(ours):.2f} s",
        f"`scipy.stats.bootstrap`: {min(theirs):.2f} s",
        f"{ratio:.1f}× faster",
        "3×",
        ratio >= 3,
    )


@cache
def cvu_run(scenes_per_regime):
    """Seconds, the peak memory of the command and its kernel together in GB, and the figures made."""
    Path("size.yaml").write_text(f"scenes_per_regime: {scenes_per_regime}")
    out, peak = Path(f"results{scenes_per_regime}"), 0
    with clock() as timed:
        process = psutil.Popen(
            [sys.executable, "-m", "cvu", "run", "-p", "study", "size.yaml", "--out", out], stderr=subprocess.DEVNULL
        )
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children()]))
            time.sleep(0.05)
    assert process.returncode == 0
    return timed.seconds, peak / 1e9, len(list(out.glob("figures/*.png")))


def notebooks():
    cell = "import pandas as pd, seaborn as sns\nsns.lineplot(pd.DataFrame({'y': [1, 3, 2]}));"
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)]), "plain.ipynb")
    count = len(select([]))
    with clock() as plain:
        for _ in range(count):
            kernel.execute(*select(["plain.ipynb"]), {}, {}, Path.cwd(), JobControl(lambda: None, threading.Event()))
    seconds, memory, figures = cvu_run(200)
    report(
        f"`cvu run`: {seconds:.0f} s, {memory:.2f} GB, {figures} figures",
        f"{count} notebooks that draw one plot: {plain.seconds:.0f} s",
        f"{seconds / plain.seconds:.1f}×",
        "",
        None,
    )


def jobs():
    seconds, written = [], []
    for out in map(Path, "12"):
        with clock() as timed:
            command = [sys.executable, "-m", "cvu", "run", "all", "--jobs", out, "--out", out]
            subprocess.run(command, stderr=subprocess.DEVNULL, check=True)
        seconds.append(timed.seconds)
        written.append({name: (out / name).read_bytes() for name in listing(out)})
    ratio, is_same = seconds[0] / seconds[1], written[0] == written[1]
    report(
        f"`cvu run all --jobs 2`: {seconds[1]:.0f} s",
        f"In order: {seconds[0]:.0f} s",
        f"{ratio:.1f}× faster, {len(written[0])} files {'identical' if is_same else 'NOT identical'}",
        "1.5×, identical",
        ratio >= 1.5 and is_same,
    )


def scenes():
    (small, _, _), (large, memory, _) = cvu_run(200), cvu_run(2000)
    report(
        f"`cvu run` on 8,000 scenes: {large:.0f} s",
        f"800 scenes: {small:.0f} s",
        f"{large / small:.1f}×, {memory:.2f} GB",
        "10×, 2 GB",
        large <= 10 * small and memory < 2,
    )


def precision():
    study = paper_study().but(templates=paper_study().templates[:1])
    full = Experiment.load(Parameters(backbones=("siglip",))).scores["siglip"]
    half = StoredEncoder(parse(SIGLIP), Parameters(precision="bfloat16")).score(Stimuli(study))
    labels = [
        [lattice.reversals(each.utilities(generate(study), mode, "T1"), 0.05).any(1) for mode in MODES]
        for each in (full, half)
    ]
    changed = np.not_equal(*labels).sum(1)
    report(
        "bfloat16, under T1",
        "float32",
        f"{changed[0]} additive and {changed[1]} direct labels of {len(generate(study))} change",
        "",
        None,
    )


def peak_memory(backbone):
    """Of a process that loads the large study with this backbone, in bytes."""
    load = f"Experiment.load(Parameters.of(backbones='{backbone}', study='large.yaml'))" if backbone else ""
    # The process's own high-water mark. getrusage would start from that of this one, which it inherits.
    script = f"from cvu.experiment import *\n{load}\nprint(open('/proc/self/status').read())"
    status = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    return high_water_mark(status)


def high_water_mark(status):
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def score_file():
    """Linux only."""
    wordings = [f"{wording} ({copy})" for copy in range(10) for wording in paper_study().templates]
    Path("large.yaml").write_text(json.dumps({"templates": wordings}))
    stimuli = Stimuli(load_study("large.yaml"))
    logit = np.random.RandomState(0).normal(0, 5, (len(stimuli.crops), len(stimuli.queries)))
    table = Scores(stimuli, logit).to_frame()
    table.to_csv("large.csv", index=False)
    table.to_parquet("large.parquet")
    start_up, size = peak_memory(None), Path("large.csv").stat().st_size
    for name, path in [("CSV", "large.csv"), ("Parquet", "large.parquet")]:
        used = peak_memory(path) - start_up
        report(
            f"{len(table):,} scores from {name}: {used / 1e6:.0f} MB above the start-up",
            f"Their size as CSV: {size / 1e6:.0f} MB",
            f"{used / size:.1f}×",
            "4×",
            used <= 4 * size,
        )


def unused_columns():
    import pandas as pd
    from utility_tables import additive, long_table

    from cvu import read_utilities

    unused = pd.DataFrame(np.random.RandomState(0).rand(800, 2000)).add_prefix("x")
    long_table({"all": additive(100, 3)}).join(unused).to_csv("wide.csv", index=False)
    ours, theirs = (min(timeit.repeat(partial(read, "wide.csv"), number=1)) for read in (read_utilities, pd.read_csv))
    work, beside = f"800 utilities with 2,000 unused columns: {ours:.2f} s", f"`pandas.read_csv`: {theirs:.2f} s"
    report(work, beside, f"{ours / theirs:.1f}×", "3×", ours <= 3 * theirs)


def scaling(work, function, call, table_of, sizes, most):
    """Linux only. Each size is read from a CSV file, in a process of its own."""
    script = (
        f"import time; from cvu import {function}\nstart = time.perf_counter(); {function}{call}\n"
        "print(time.perf_counter() - start); print(open('/proc/self/status').read())"
    )
    seconds = []
    for n in sizes:
        table_of(np.random.RandomState(0), n).to_csv("u.csv", index=False)
        printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
        seconds.append(float(printed.split()[0]))
    ratio, memory = seconds[1] / seconds[0], high_water_mark(printed) / 1e9
    report(
        f"`{function}` on {sizes[1]:,} examples of {work}: {seconds[1]:.0f} s",
        f"{sizes[0]:,} examples: {seconds[0]:.0f} s",
        f"{ratio:.1f}×, {memory:.2f} GB",
        f"{most}×, 2 GB",
        ratio <= most and memory < 2,
    )


def utilities():
    from utility_tables import additive, long_table

    def table_of(rng, n):
        conditions = {name: additive(n, 4) + rng.normal(0, 0.5, (n, 16)) for name in "xy"}
        return long_table(conditions, group=np.arange(n) % 2)

    scaling("4 cues, in 2 conditions", "analyse_utilities", "('u.csv')", table_of, (25_000, 100_000), most=5)


def planner():
    from planted_worlds import noise

    def table_of(rng, n):
        return noise(rng, [1] * n, worth=np.linspace(0.1, 1, 6)).round(6)

    fitting_and_deciding("6 cues, with 3 signals", table_of)


def chain():
    from chain_worlds import long_chain

    fitting_and_deciding("one chain of 32 cues, with 3 signals", long_chain)


def fitting_and_deciding(work, table_of):
    from cvu import load_planner

    call = "('u.csv', 0.3, policy='planner').save('planner.json')"
    scaling(work, "fit_planner", call, table_of, (10_000, 100_000), most=12)
    loaded, seen = load_planner("planner.json"), {"confidence": 0.5, "signal_1": 0.1, "signal_2": -1}
    with clock() as deciding:
        for call in range(10_000):
            loaded.next(loaded.cues[: call % len(loaded.cues)], seen)
    each = deciding.seconds / 10
    report("One decision of that planner", "", f"{each:.2f} ms", "1 ms", each < 1)


def planner_verdicts():
    """The table in docs/method-evidence.md."""
    import planted_worlds

    print("\n| Table | Recommended | Clear |\n| --- | ---: | ---: |")
    for name, world in (planted_worlds.NULLS | planted_worlds.CONTROLS).items():
        recommended, clear = planted_worlds.claims(world, runs=400)
        print(f"| {name} | {recommended:.1f} | {clear:.1f} |", flush=True)


def chain_of_digits():
    """The table in docs/method-evidence.md."""
    import chain_worlds

    print("\n| Seed | Calls for each digit | Recommended | Lead |\n| ---: | ---: | --- | --- |")
    for seed in range(5):
        calls, policy, leads = chain_worlds.digits_trial(seed)
        lead, reach = leads.mean(), 1.96 * leads.std(ddof=1) / np.sqrt(len(leads))
        print(f"| {seed} | {calls:.0f} | {policy} | {lead:.3f} [{lead - reach:.3f}, {lead + reach:.3f}] |", flush=True)


def chain_of_noise():
    """The table in docs/method-evidence.md."""
    import chain_worlds

    print("\n| Table | As it is | If the pilot judged too |\n| --- | ---: | ---: |")
    for name, utility in chain_worlds.NOISES.items():
        honest, flattered = 100 * np.mean([chain_worlds.noise_trial(utility, seed) for seed in range(200)], axis=0)
        print(f"| {name} | {honest:.1f} | {flattered:.1f} |", flush=True)


def verdicts():
    """The table in docs/method-evidence.md."""
    import null_worlds

    worlds = null_worlds.NULLS | {"A planted gain, in 40 clusters": null_worlds.planted}
    for number, (name, world) in enumerate(worlds.items()):
        found = null_worlds.shares(world, runs=400)
        if number == 0:
            print("\n| World |", " | ".join(found.index), "|\n| --- |" + " ---: |" * len(found))
        print(f"| {name} |", " | ".join(f"{share:.1f}" for share in found), "|", flush=True)


PARTS = [
    intervals, notebooks, jobs, scenes, score_file, unused_columns, utilities, planner, chain, scoring, precision,
    pruning, generative, generative_memory, verdicts, planner_verdicts, chain_of_digits, chain_of_noise,
]  # fmt: skip

if __name__ == "__main__":
    chosen = [{part.__name__: part for part in PARTS}[name] for name in sys.argv[1:]] or PARTS
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| Work | Beside | Measured | Target | Met |\n| --- | --- | --- | --- | --- |", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["CVU_CACHE"] = str(Path(folder, "store"))
        for part in chosen:
            part()
