import subprocess
import sys

from tests.ops.processes import program
from tests.support import ROOT


def test_a_short_soak_passes():
    for needed in ("postgres", "redis-server"):
        program(needed)
    command = [sys.executable, "-m", "benchmarks.soak", "--jobs", "6", "--faults", "2"]
    soak = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert soak.returncode == 0, soak.stdout + soak.stderr
    assert "6 jobs, 2 faults" in soak.stdout
