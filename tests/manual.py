"""Runs the examples of the manual as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT

PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)


def run_python(page, **names):
    """Returns the names that the examples define."""
    for block in blocks(page, "python"):
        exec(block, names)
    return names


def run_shell(script):
    done = subprocess.run(["sh", "-ec", script], env=os.environ | {"PATH": PATH}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
