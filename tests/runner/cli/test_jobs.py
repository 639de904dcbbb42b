"""`cvu run --jobs` changes nothing but the time, and leaves no kernel behind."""

import signal
from pathlib import Path

import psutil
import pytest
from small_notebooks import contents, notebook, table, value, wait_for

pytestmark = pytest.mark.slow


def starts(name):
    return f"import os, time\nopen('pid', 'a').write(f'{{os.getpid()}} ')\nopen('{name}', 'w').close()\n"


def waits_for(name):
    return f"for _ in range(2400):\n    if os.path.exists('{name}'): break\n    time.sleep(0.05)\nelse: 1 / 0\n"


def living_kernels():
    kernels = [psutil.Process(pid) for pid in map(int, Path("pid").read_text().split()) if psutil.pid_exists(pid)]
    return [kernel for kernel in kernels if kernel.status() != psutil.STATUS_ZOMBIE]


def test_two_jobs_write_the_same_bytes(cvu):
    for jobs in (1, 2):
        assert cvu("run", 3, 5, "-p", "n_boot", 500, "--jobs", jobs, "--out", jobs)[0] == 0
    assert "tables/table3.csv" in contents("1")
    assert contents("1") == contents("2")


def test_notebooks_overlap_and_keep_their_order_whichever_ends_first(cvu):
    slow = notebook("a.py", starts("a") + waits_for("c") + table(1))
    quick, third = notebook("b.py", table(2)), notebook("c.py", starts("c"))
    assert cvu("run", slow, quick, third, "--jobs", 2)[0] == 0
    assert [value(f"results/tables/{name}.csv") for name in ("t", "t-b")] == [1, 2]


def test_a_failure_stops_the_other_kernel_and_starts_no_more(cvu):
    endless = notebook("a.py", starts("a") + waits_for("never") + "open('ended', 'w')")
    failing = notebook("b.py", starts("b") + waits_for("a") + "raise KeyError('the cause')")
    status, printed = cvu("run", endless, failing, notebook("c.py", starts("c")), "--jobs", 2)
    assert (status, "b failed" in printed, "the cause" in printed, "died" in printed) == (1, True, True, False)
    assert not living_kernels()
    assert not [each for each in psutil.Process().children() if "ipykernel" in str(each.cmdline())]
    assert not Path("c").exists() and not Path("results").exists()


def test_in_order_a_notebook_begins_only_when_the_one_before_has_ended(cvu):
    slow = notebook("a.py", "import time\ntime.sleep(3)\nopen('made', 'w').write('7')")
    assert cvu("run", slow, notebook("b.py", table("int(open('made').read())")))[0] == 0
    assert value("results/tables/t.csv") == 7


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_every_kernel(spawn, stop):
    process = spawn("run", *(notebook(f"{name}.py", starts(name) + waits_for("never")) for name in "abc"), "-j", 2)
    wait_for("a"), wait_for("b")
    process.send_signal(stop)
    assert process.communicate(timeout=60)[1].split("\n\n")[-1] == "Aborted!\n"
    assert not living_kernels()
    assert not Path("c").exists() and not Path("results").exists()
