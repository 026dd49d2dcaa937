import os
from datetime import UTC, datetime

import pytest

from tests.support.slurm import slurm

pytestmark = pytest.mark.slow

PARTITIONS = "".join(
    f"PartitionName={name} Nodes=node PriorityTier=1\n" for name in ("cpu", "mi250", "mi300")
)
WITHOUT_SLURM = "/^kind/d"
ONLY_WITH_SLURM = [
    "ok      runner mi300: takes the request of jobs.transport, jobs.stencil, jobs.solver\n",
    "ok      runner mi300: takes the request of builds.suite\n",
]


def never_during_the_test():
    return {"0 2 * * *": f"0 {(datetime.now(UTC).hour + 12) % 24} * * *"}


def test_on_slurm_one_commit_is_one_incident_with_its_culprit(guide, slack, tmp_path):
    with slurm(tmp_path / "slurm", settings=PARTITIONS) as cluster:
        env = {"HOME": str(tmp_path), "PATH": f"{cluster.bin}{os.pathsep}{os.environ['PATH']}"}
        reader = guide("nightly-slurm", env=env, replace=never_during_the_test())
        reader.blocks = [block for block in reader.blocks if WITHOUT_SLURM not in block.text]

        reader.follow(until="kernelwatch collect")
        dry_run = reader.run("kernelwatch collect --dry-run")
        assert (
            "sbatch --time=15 --partition=cpu" in dry_run and "sbatch --time=65 --partition=mi250" in dry_run
        )
        assert cluster.jobs() == []

        reader.follow(until="slack-url")
        kinds = sorted(name.split("-")[1] for _, name, _ in cluster.jobs())
        assert kinds == ["compiler", *sorted(["solver", "stencil", "suite", "transport"] * 2)]

        reader.follow(until="*/5")
        line = reader.step().removeprefix("*/5 * * * * ").strip()
        from_cron = f"env -i HOME=\"$HOME\" PATH={cluster.bin}:/usr/bin:/bin sh -c '{line}'"
        assert (reader.run(from_cron), (reader.folder / "tick.log").read_text()) == ("", "")
        mailed = reader.run(f"echo 'typo = 1' >> kernelwatch.toml; {from_cron}; sed -i '$d' kernelwatch.toml")
        assert mailed.startswith("error: ") and "typo" in mailed

        reader.follow(until="sort -u")
        work = sorted(f".kernelwatch-work/{own.name}" for own in (tmp_path / ".kernelwatch-work").iterdir())
        assert reader.step().split() == work
        assert "136b889c5512" in reader.run("kernelwatch report i2ba0c59")
        reader.run("kernelwatch check --notify")
    _, incident, culprit = (body["text"] for body in slack.bodies)
    assert incident.startswith("[critical] lookup and smooth 1.80× slower in 2 of 3 benchmarks on mi250")
    assert culprit.startswith("[bisection]") and culprit.endswith("Unroll inner loops twice as far")


def test_without_slurm_or_slack_it_reads_the_same(guide, tmp_path):
    replace = dict.fromkeys(ONLY_WITH_SLURM, "") | never_during_the_test()
    reader = guide("nightly-slurm", env={"HOME": str(tmp_path)}, replace=replace)
    reader.blocks = [block for block in reader.blocks if "slack-url" not in block.text]
    reader.follow(until="kernelwatch bisect")  # which takes long, and the test above follows
    assert reader.run("kernelwatch incidents").count("critical") == 1
