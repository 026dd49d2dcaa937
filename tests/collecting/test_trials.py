"""`try` on remote runners."""

import signal
from pathlib import Path

import pytest

from tests.collecting.gated import gated, nothing_is_left, started
from tests.support.cli import spawn
from tests.trying.patches import REQUEST, Patches, quick_try, totals

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("runner", ["ssh", "slurm over ssh"], indirect=True)
def test_a_request_is_fetched_built_and_run_there_and_can_be_stopped(cli, site, runner):
    remote = site.config["runners"]["gpu"]
    lab = Patches(site, before=f"echo ${{SLURM_JOB_ID:-none}} >> {site.folder}/jobs")
    site.runner("gpu", **remote)
    lab.request({"slowdown": 2})
    assert totals(quick_try(cli, f"app={REQUEST}", expect=1))["bench", "gpu"]["ratio"] == 2
    first, second = Path("jobs").read_text().split()
    assert first == second and first.isdecimal() == ("slurm" in runner)

    site.job(builds="app", command=gated(site))
    with spawn("try", f"app={REQUEST}") as process:
        pids = started()
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=60)
    assert process.returncode == 2 and nothing_is_left(pids)
    assert site.collector().ledger.unfinished() == [] and len(lab.builds()) == 2
