"""Each folder of ../shared/faults states its right result in a script."""

import shlex
import subprocess

import pytest

from tests.support.cli import COMMAND
from tests.support.needs import SHARED, program


@pytest.mark.parametrize(
    "name", sorted(path.parent.name for path in SHARED.glob("faults/*/check.sh")) or [""]
)
def test_the_input_gives_its_right_result(shared, tmp_path, name):
    command = tmp_path / "kernelwatch"
    command.write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    command.chmod(0o755)
    script = shared / "faults" / name / "check.sh"
    done = subprocess.run([program("bash"), script, command], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
