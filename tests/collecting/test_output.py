"""What a job prints is bounded on the runner, and what its ranks leave is counted."""

import os
import random
import subprocess
from pathlib import Path

import pytest

from kernelwatch.ingest.collecting import scripts
from tests.collecting.gated import nothing_is_left
from tests.collecting.test_runner_contract import outcomes
from tests.support.receivers import wait_until
from tests.support.sites import Repository

pytestmark = pytest.mark.slow

MIB = 1 << 20
FLOOD = "seq -f 'step %0100.0f' 50000"


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setattr(scripts, "_KEPT_MIB", 1)


def log(cli):
    return Path(".kernelwatch", cli.sql("SELECT log FROM collections")[0][0]).read_text()


@pytest.mark.parametrize("runner", ["local", "slurm"], indirect=True)
def test_a_long_output_keeps_the_figures_at_its_start_and_end_in_whole_lines(cli, site, runner):
    site.save(
        figure=[
            {"name": name, "pattern": f"{name} = (\\d+)", "better": "lower"} for name in ("first", "last")
        ]
    )
    site.job(
        command=f"echo first = 1; {FLOOD}; {FLOOD} >&2; {site.replay()}; echo last = 2",
        validate=f'cp "$KERNELWATCH_LOG" {site.folder}/seen',
    )
    assert "stdout.log is cut to its first and last 1 MiB" in cli("collect").err
    assert cli.sql("SELECT name, value FROM metrics ORDER BY name") == [("first", 1), ("last", 2)]
    assert 2 * MIB - 1000 < Path("seen").stat().st_size < 2 * MIB + 1000
    steps = Path("seen").read_text().partition("first = 1\n")[2].partition("last = 2")[0].splitlines()
    assert [line[:12] for line in steps if len(line) != 105] == ["kernelwatch:"]
    assert len(log(cli)) < 4 * MIB + 2000


@pytest.mark.parametrize("shell", ["bash", "sh"])
@pytest.mark.parametrize("size", [0, MIB, 2 * MIB])
def test_an_output_within_the_limit_is_kept_to_the_byte_and_so_is_the_exit_status(shell, size):
    Path("printed").write_bytes(printed := random.Random(0).randbytes(size))
    work = """. ./bounded.sh; set -e; printing() { cat ../printed; (exit 3); echo too far; }
        trap 'kw_await kept' EXIT; kw_bounded kept printing"""
    files = {"work.sh": f"{shell} inner.sh", "inner.sh": work}
    Path("job.sh").write_text(
        scripts.supervised(f"bytes-{os.getpid()}", "", str(Path("task").absolute()), 60, files)
    )
    subprocess.run(["sh", "job.sh"])
    assert (Path("task/kept").read_bytes(), Path("task/status").read_text()) == (printed, "exit 3\n")


@pytest.mark.parametrize("redirection", ["", ">&2"])
def test_a_job_that_prints_without_end_is_bounded_and_keeps_its_last_words(cli, site, redirection):
    sizes = f'du -sm --apparent-size "$KERNELWATCH_FOLDER" > {site.folder}/size'
    # What the timer does, once enough is printed.
    time_out = 'cd "$KERNELWATCH_FOLDER"; touch out/timed-out; kill "$(cat pid)"'
    command = f"{{ {FLOOD}; {FLOOD}; {sizes}; head -c 5M <(yes more); {time_out}; yes more; }} {redirection}"
    site.runner("gpu").job(command=command)
    cli("collect", expect=2)
    assert outcomes(cli)[0][0] == "timeout" and int(Path("size").read_text().split()[0]) <= 2
    assert log(cli).count("more\n") > MIB / 6 and len(log(cli)) < 2 * MIB + 1000


def test_a_builds_log_is_bounded_and_its_error_quoted(cli, site):
    repository = Repository(site.folder / "repository")
    repository.commit("First", app="")
    command = f"{FLOOD}; echo undefined symbol >&2; exit 1"
    site.runner("gpu").save(builds={"app": {"repository": repository.folder, "command": command}})
    site.job(command="true", builds="app")
    assert "undefined symbol" in cli("collect", expect=2).out
    (kept,) = Path("remote").glob("*/builds/*/out/log")
    assert kept.stat().st_size < 2 * MIB + 1000


def test_a_daemon_that_holds_the_output_open_does_not_hold_up_the_job(cli, site):
    daemon = "until [ -e go ]; do sleep 0.05; done; echo still here && touch alive; exec sleep 300"
    site.runner("gpu").job(
        command=f"{FLOOD}; echo fine; {site.replay()}",
        launcher=f"setsid sh -c '{daemon}' & echo $! > {site.folder}/daemon;",
        validate='grep fine "$KERNELWATCH_LOG"; touch go; until [ -e alive ]; do sleep 0.05; done',
        timeout=100,
    )
    cli("collect")
    assert nothing_is_left([int(Path("daemon").read_text())])


def test_a_job_that_outlasts_sigterm_keeps_its_last_words():
    work = f"trap '' TERM; {FLOOD}; echo hung here; touch hung; sleep 300"
    folder = str(Path("task").absolute())
    Path("job.sh").write_text(scripts.supervised(f"hung-{os.getpid()}", "", folder, 60, {"work.sh": work}))
    with subprocess.Popen(["sh", "job.sh"]) as job:
        wait_until(Path("task/hung").exists)
        job.terminate()
    assert Path("task/out/log").read_text().endswith("hung here\n")


def four_ranks(site, afterwards):
    """Each rank runs as under a launcher that reports no rank's status."""
    setup = f'ranks() {{ for rank in 0 1 2 3; do PMI_RANK=$rank "$@" || true; done; {afterwards}; }}'
    site.runner("gpu").job(command=site.replay(), setup=setup, launcher="ranks")


@pytest.mark.parametrize(
    ("afterwards", "warning"),
    [
        ("true", None),
        (
            'rm -r "$KERNELWATCH_FOLDER"/out/trace/rank2',
            "only 3 of 4 ranks left kernel timings (none from rank2)",
        ),
        (
            'rm "$KERNELWATCH_FOLDER"/out/trace/rank2/report*',
            "only 3 of 4 ranks left kernel timings (none from rank2)",
        ),
        ('cd "$KERNELWATCH_FOLDER"/out/trace/rank2; rm report*; echo idle > notes', "only 3 of 4 ranks"),
    ],
)
def test_a_rank_that_leaves_no_trace_is_told_of(cli, site, afterwards, warning):
    four_ranks(site, afterwards)
    said = cli("collect").err
    ((stored,),) = cli.sql("SELECT array_to_string(warnings, ' ') FROM runs")
    assert (warning in said and warning in stored) if warning else "ranks" not in said


def test_a_rank_that_never_ended_fails_the_collection(cli, site):
    four_ranks(site, 'rm "$KERNELWATCH_FOLDER"/out/trace/rank2/*')
    assert "rank2 did not run to its end" in cli("collect", expect=2).out


@pytest.mark.parametrize("taken", ["9", "9 8 6", "9 8 7 6 5 4"])
def test_output_goes_round_nsys_and_leaves_the_launchers_descriptors_alone(cli, site, taken):
    launcher = " ".join(f"{number}>>{site.folder}/mpi" for number in taken.split()) + " env"
    site.runner("gpu", env={"STAND_IN_STREAMS": site.folder / "streams"}).job(
        launcher=launcher,
        command=f"echo out $#; echo err >&2; for n in {taken}; do echo $n >&$n; done; {site.replay()}",
    )
    cli("collect")
    assert "out 0\n" in log(cli) and "err\n" in log(cli) and Path("mpi").read_text().split() == taken.split()
    assert Path("streams").read_text() == ("out 0\n" if len(taken.split()) == 6 else "")


@pytest.mark.parametrize("profiler", ["nsys", "rocprofv3", "rocprof"])
def test_a_detached_helper_does_not_hold_the_output_open(cli, site, profiler):
    helper = f"sh -c 'ls -l /proc/$$/fd > {site.folder}/held' </dev/null >/dev/null 2>&1"
    site.runner("gpu", profiler=profiler).job(command=f"{helper}; {site.replay(profiler=profiler)}")
    cli("collect")
    held = Path("held").read_text()
    assert "/dev/null" in held and "pipe:" not in held
