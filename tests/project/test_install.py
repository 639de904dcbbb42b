"""The pins admit every Python that the README names."""

import re
import tomllib
from importlib.metadata import distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[2]
FIRST, LAST = map(int, re.search(r"Python 3\.(\d+) to 3\.(\d+)", (ROOT / "README.md").read_text("utf-8")).groups())


def test_the_package_asks_for_the_range_that_the_readme_names():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["requires-python"] == f">=3.{FIRST},<3.{LAST + 1}"


@pytest.mark.parametrize("python", [f"3.{minor}.{patch}" for minor in range(FIRST, LAST + 1) for patch in (0, 2, 20)])
def test_no_pin_that_is_installed_excludes_a_python_in_that_range(python):
    pins = set((ROOT / "constraints.txt").read_text().splitlines())
    pinned = [each for each in distributions() if f"{each.name}=={each.version}" in pins]
    assert pinned
    assert [each.name for each in pinned if python not in SpecifierSet(each.metadata.get("Requires-Python", ""))] == []


@pytest.mark.parametrize(("package", "too_old"), [("sphinx", "8.2.3"), ("pytest-xdist", "3.7.0")])
def test_the_floors_leave_out_versions_that_lack_what_is_used(package, too_old):
    """The site's search calls functions of Sphinx 9, and the Makefile passes --no-loadscope-reorder."""
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["optional-dependencies"]
    conda = re.findall(rf"(?m)^  - ({package}(?:>.*)?)$", (ROOT / "environment.yml").read_text("utf-8"))
    found = [Requirement(text) for texts in [*extras.values(), conda] for text in texts]
    assert [too_old in each.specifier for each in found if each.name == package] == [False, False]
