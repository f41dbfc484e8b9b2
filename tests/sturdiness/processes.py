"""Fresh Python processes that import a chosen copy of the package."""

import os
import subprocess
import sys
from pathlib import Path

import hornbeam

PACKAGE = Path(hornbeam.__file__).parent


def start(code, *arguments, package=PACKAGE, **environment):
    environment = {**os.environ, "PYTHONPATH": str(package.parent), **environment}
    return subprocess.Popen(
        [sys.executable, "-c", code, *arguments],
        env={name: str(value) for name, value in environment.items() if value is not None},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """What it printed, as (output, notices), once it has succeeded."""
    try:
        output, notices = process.communicate(timeout=240)
    finally:
        process.kill()
    assert process.returncode == 0, notices
    return output.strip(), notices
