"""What is compiled beside a first run is of use only if it has the types that the run asks for."""

import os
import subprocess
import sys
from typing import get_args

from ctm_services.compile import PARTS, compile_calibration
from ctm_services.first_run import Part
from ctm_stream.calibration.dynamic import network, screening, smoothing
from ctm_stream.model.filter.forward import forward

KERNELS = forward, smoothing._backward, smoothing._by_skill, screening._screen, network._descend


def test_the_parts_compile_just_what_a_real_fit_uses():
    compile_calibration()
    used = [[*kernel.signatures] for kernel in KERNELS]
    assert all(used)
    for name in get_args(Part):
        PARTS[name]()
    assert [kernel.signatures for kernel in KERNELS] == used


def test_a_helper_ends_with_its_command(tmp_path):
    command = [sys.executable, "-m", "ctm_services.compile", "filter"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run(command, stdin=subprocess.DEVNULL, env=environment, check=True)
    assert not [*tmp_path.rglob("forward.*.nbc")]
