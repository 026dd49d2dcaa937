import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.faults.crashing import PHASES, Crashes
from tests.support.histories import History


@pytest.mark.slow
def test_kills_lose_nothing_that_was_acknowledged(slack):
    slack.delay = 0.01
    crashes = Crashes(slack, seed=8)
    crashes.kill(10)
    assert set(crashes.landed) & set(PHASES)


def test_only_what_was_abandoned_is_swept(cli):
    History().levels(10)
    script = (
        "from pathlib import Path; from kernelwatch.ingest.store.scratch import scratch_folder\n"
        "with scratch_folder(Path('.kernelwatch/tmp')) as path: print(path.name, flush=True); input()"
    )
    tmp, pipes = Path(".kernelwatch/tmp"), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    elsewhere, old = (f"kw-00000000-1-1-{digit * 32}" for digit in "01")
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as writer:
        working = writer.stdout.readline().strip()
        for name in (elsewhere, old, "kw-notes"):
            (tmp / name).mkdir()
        for name in (working, old, "kw-notes"):
            os.utime(tmp / name, (0, 0))
        cli("check")
        assert {path.name for path in tmp.iterdir()} == {working, elsewhere, "kw-notes"}
        writer.kill()
    History(runner="other").levels(10)
    assert {path.name for path in tmp.iterdir()} == {elsewhere, "kw-notes"}
