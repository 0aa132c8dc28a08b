"""The cache of compiled code follows every source that went into it."""

import shutil
import subprocess
import sys
from pathlib import Path

import ctm_stream

LOOP = """
from ctm_stream.numerics.jit import compiled
from ctm_stream.steps import doubled

@compiled()
def loop(x):
    return doubled(x)
"""
STEPS = """
from ctm_stream import factors
from ctm_stream.numerics.jit import inlined

@inlined
def doubled(x):
    return x * factors.FACTOR
"""
CALL = "from ctm_stream.loop import loop; print(loop(5), sum(loop.stats.cache_hits.values()))"


def test_an_edit_two_imports_away_is_compiled_and_an_unrelated_one_is_not(tmp_path):
    package = tmp_path / "ctm_stream"
    shutil.copytree(Path(ctm_stream.__file__).parent / "numerics", package / "numerics")
    sources = {"__init__": "", "loop": LOOP, "steps": STEPS, "factors": "FACTOR = 2"}
    for name, source in sources.items():
        (package / f"{name}.py").write_text(source)

    def result_and_cache_hits():
        command = [sys.executable, "-B", "-c", CALL]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert result_and_cache_hits() == ["10", "0"]
    (package / "unrelated.py").write_text("FACTOR = 4")
    assert result_and_cache_hits() == ["10", "1"]
    (package / "factors.py").write_text("FACTOR = 3")
    assert result_and_cache_hits() == ["15", "0"]


CHECKED = """
import numpy as np
from ctm_stream.numerics.jit import compiled

@compiled()
def checked(x):
    if x < 0:
        raise ValueError("negative", x)
    return np.full(2, x)

@compiled()
def total(x):
    return checked(x).sum()
"""
USE = """
import numba, numpy as np
from ctm_stream.checked import checked, total

assert total(3) == 6
print(sum(total.stats.cache_misses.values()))
assert checked(3).tolist() == [3, 3]
for function in total, checked:
    try:
        function(-1)
    except ValueError as error:
        print(error.args[1])
assert numba.njit(lambda x: np.full(2, x).sum())(4) == 8
"""


def test_two_processes_compile_once_and_steps_work_from_every_caller(tmp_path):
    """The callers are compiled code, Python, and a user's own numba code."""
    package = tmp_path / "ctm_stream"
    shutil.copytree(Path(ctm_stream.__file__).parent / "numerics", package / "numerics")
    (package / "__init__.py").touch()
    (package / "checked.py").write_text(CHECKED)
    command = [sys.executable, "-B", "-c", USE]
    both = [subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) for _ in range(2)]
    said = sorted(each.communicate()[0].split() for each in both)
    assert said == [[b"0", b"-1", b"-1"], [b"1", b"-1", b"-1"]]
    assert [each.returncode for each in both] == [0, 0]
