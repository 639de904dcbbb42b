import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

ROOT = Path(__file__).parents[2]
SPHINX_WITH_NO_NETWORK = """
import os, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and os._exit(99))
from sphinx.cmd.build import main
sys.exit(main(sys.argv[1:]))
"""


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """It has to build with no network, no warning and an empty store. The first worker builds it for both."""
    pytest.importorskip("myst_nb")
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "built"
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "passed").exists():
            build(folder)
            (folder / "passed").touch()
    return folder / "site"


def build(folder):
    command = [
        sys.executable,
        "-c",
        SPHINX_WITH_NO_NETWORK,
        "-qWE",
        "-c",
        ROOT / "docs/site",
        "-d",
        "trees",
        ROOT,
        "site",
    ]
    environment = os.environ | {"CVU_CACHE": str(folder / "store")}
    built = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert (built.returncode, built.stderr) == (0, "")


@pytest.fixture(scope="module")  # Playwright holds the thread's event loop, which nbval's kernels need back
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("The site was not tried in a browser, as there is no chromium on the PATH.")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        # A desktop's scrollbar takes some of the width.
        yield playwright.chromium.launch(executable_path=program, ignore_default_args=["--hide-scrollbars"])


@pytest.fixture(params=[1280, 375])
def width(request):
    return request.param


@pytest.fixture
def visit(browser, site):
    """Open a page as a file, on a phone if it is narrow. An error in a script, or a request to a network, fails."""
    contexts, faults = [], []

    def visit(name, width=1280, **options):
        size, is_phone = {"width": width, "height": 720}, width < 500
        contexts.append(browser.new_context(viewport=size, is_mobile=is_phone, has_touch=is_phone, **options))
        contexts[-1].set_default_timeout(60_000)
        contexts[-1].on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
        contexts[-1].on("weberror", lambda error: faults.append(error.error))
        page = contexts[-1].new_page()
        page.goto((site / name).as_uri())
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def press(width):
    return lambda locator: locator.tap() if width < 500 else locator.click()
