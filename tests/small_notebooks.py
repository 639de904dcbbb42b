"""Notebooks of a few lines, and what they leave in a folder of results."""

import json
import time
from pathlib import Path

import pandas as pd

from cvu.runner.results.folder import listing

IMPORTS = "import pandas as pd\nfrom cvu import parameters_in, show, start\n"
START = "run = start(**parameters_in(globals()))\n"
SETTINGS = "backbones = None\nepsilon = 0.05\nn_boot = 10_000\n"


def notebook(name, code, parameters=SETTINGS):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(f'# %% tags=["parameters"]\n{parameters}\n# %%\n{IMPORTS}{code}\n')
    return name


def table(value, name="'t'"):
    return f"show(pd.DataFrame({{'x': [{value}]}}), {name}, 'A table.')\n"


def value(path):
    return pd.read_csv(path).x.item()


def record(folder="results"):
    return json.loads(Path(folder, "provenance.json").read_text())


def wait_for(path):
    deadline = time.monotonic() + 120
    while not Path(path).exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def contents(folder):
    return {name: Path(folder, name).read_bytes() for name in listing(Path(folder))}
