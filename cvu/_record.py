"""What a run was made from, as plain data. Under `cvu run`, each notebook's kernel reports its own."""

import json
import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cvu._io.files import fingerprint
from cvu.study.settings import spelled_out
from cvu.study.stimuli import Stimuli

if TYPE_CHECKING:
    from cvu.experiment import Experiment

FORMAT = 1
REPORT_VARIABLE = "CVU_REPORT"  # the file to which a kernel adds a line for each run that it loads
_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "pillow", "matplotlib", "seaborn", "papermill")


def describe(run: "Experiment") -> dict[str, Any]:
    """The seed is part of `study`. `wordings` and `base` stand only if they were given, as in the first release."""
    unset = [name for name in ("wordings", "base") if getattr(run.parameters, name) is None]
    stimuli = run.stimuli if run else Stimuli(run.study)
    return {
        "format": FORMAT,
        "cvu": version("cvu"),
        "parameters": run.parameters.model_dump(mode="json", exclude={"backbones", "study", "seed", *unset}),
        "study": spelled_out(run.study),
        "pictures": fingerprint(stimuli.design_keys, stimuli.made_from.tolist()),
        "backbones": [scorer.record() for scorer in run.sources],
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
    }


def report(run: "Experiment") -> None:
    if os.environ.get(REPORT_VARIABLE):
        _add_line(describe(run))


def report_input(name: str | Path, identity: str) -> None:
    """A user's file or folder that is not part of a run. The identity changes whenever the results would."""
    if os.environ.get(REPORT_VARIABLE):
        _add_line({"input": str(name), "identity": identity})


def _add_line(record: dict[str, Any]) -> None:
    with Path(os.environ[REPORT_VARIABLE]).open("a", encoding="utf-8") as file:
        print(json.dumps(record), file=file)


def reported(path: Path) -> list[dict[str, Any]]:
    return [line for line in _lines(path) if "input" not in line]


def reported_inputs(path: Path) -> dict[str, str]:
    return {line["input"]: line["identity"] for line in _lines(path) if "input" in line}


def _lines(path: Path) -> list[dict[str, Any]]:
    lines = path.read_text("utf-8").splitlines() if path.exists() else []
    return [json.loads(line) for line in dict.fromkeys(lines)]
