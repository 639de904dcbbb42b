import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import distribution, distributions
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pytest
from packaging.requirements import Requirement

from cvu import search_photos
from cvu.analysis.contrast import confirmation

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


def link_dependencies(package, packages, extras=(), linked=None):
    """Give the folder `packages` what the package declares, and nothing else. Links spare a second download of it."""
    linked = set() if linked is None else linked
    for needed in map(Requirement, package.requires or []):
        applies = not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in ("", *extras))
        if applies and str(needed) not in linked:
            linked.add(str(needed))
            installed = distribution(needed.name)
            for name in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
                if not (packages / name).exists():
                    (packages / name).symlink_to(installed.locate_file(name))
            link_dependencies(installed, packages, needed.extras, linked)


@pytest.mark.slow
def test_the_wheel_runs_in_a_clean_environment_and_an_empty_folder_without_pytorch(shipped_run):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", Path("dist").resolve()]
    run(*build, cwd=ROOT, check=True)
    venv.create("env", symlinks=True)
    python, cvu = Path("env/bin/python").absolute(), Path("env/bin/cvu").absolute()
    pip = [sys.executable, "-m", "pip", "--python", python]
    run(*pip, "install", "--no-deps", *Path("dist").glob("*.whl"), check=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": Path("env").absolute()}))
    link_dependencies(*distributions(name="cvu", path=[str(packages)]), packages)
    assert run(*pip, "check").returncode == 0
    assert run(python, "-c", "import torch").returncode != 0

    Path("empty").mkdir()
    for arguments in (
        ["run", "2", "7"],
        ["verify"],
        ["notebooks", "copies"],
        ["run", "copies/template.py", "20", "21"],
    ):
        done = run(cvu, *arguments, cwd="empty")
        assert done.returncode == 0, done.stderr
    table1 = pd.read_csv("empty/results/tables/table1.csv", dtype={"valid": "boolean"})
    pd.testing.assert_frame_equal(table1, confirmation(shipped_run))
    assert len(list(Path("empty/copies").glob("*.ipynb"))) == 23

    with ZipFile(*Path("dist").glob("*.whl")) as wheel:  # the photographs are under the GPL
        assert not [name for name in wheel.namelist() if "data/objects/" in name or name.endswith("objects.ipynb")]
    report = Path("empty/results/report.html").read_text("utf-8")
    assert (
        "has their scores but not the pictures" in report
        and not Path("empty/results/figures/object_views.png").exists()
    )
    pd.testing.assert_frame_equal(pd.read_csv("empty/results/tables/object_accuracy.csv"), search_photos().accuracy())
    assert Path("empty/results/figures/token_pruning_kept.png").exists()

    refused = run(cvu, "run", "-p", "backbones", "openclip", cwd="empty")
    assert (refused.returncode, "[models] extra" in refused.stderr) == (2, True)
