import errno
import json
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import duckdb
import pytest

from tests.faults.workers import Worker, break_flock, run
from tests.support.histories import History
from tests.support.receivers import free_port, wait_until
from tests.support.service import get
from tests.support.traces import Launch, write_trace

pytestmark = pytest.mark.slow

CATALOG = Path(".kernelwatch/kernelwatch.duckdb")
SLACK = '[notify.slack]\nwebhook_url_env = "SLACK_WEBHOOK_URL"\n'
FLOCKS = {
    "working": [],
    "ENOSYS": [partial(break_flock, errno.ENOSYS)],
    "ENOLCK": [partial(break_flock, errno.ENOLCK)],
    "local to each": [partial(break_flock, None)],
}


@contextmanager
def services(count, prepare):
    addresses = [f"127.0.0.1:{free_port()}" for _ in range(count)]
    workers = {f"http://{a}": Worker("serve", "--listen", a, prepare=prepare) for a in addresses}
    try:
        yield workers
    finally:
        for worker in workers.values():
            worker.process.terminate()
            worker.wait()


@pytest.mark.parametrize("flock", FLOCKS)
def test_eight_ingests_a_service_and_a_shell_share_a_new_store(cli, slack, flock):
    Path("kernelwatch.toml").write_text(SLACK)
    # A file's name is its revision. With none in common, each benchmark gets a message.
    traces = [
        [write_trace(f"{n}/{n}-{ms}_kernel_trace.csv", [Launch("k", ms * 10**6 + n)] * 5) for ms in (10, 20)]
        for n in range(8)
    ]
    script = (
        f"import duckdb; db = duckdb.connect('{CATALOG}', read_only=True)\n"
        "for _ in 1, 2: print(db.sql('SELECT count(*) FROM runs').fetchall(), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with services(1, FLOCKS[flock]) as workers:
        ((url, service),) = workers.items()
        ingests = [
            Worker(
                "ingest",
                "--each",
                *paths,
                "--time-from=mtime",
                f"--benchmark=bench{n}",
                prepare=FLOCKS[flock],
            )
            for n, paths in enumerate(traces)
        ]
        wait_until(CATALOG.exists)
        with subprocess.Popen([sys.executable, "-c", script], **pipes) as shell:
            snapshot = shell.stdout.readline()
            results = [ingest.wait() for ingest in ingests]
            assert [(result.code, result.err) for result in results] == [(0, "")] * 8
            wait_until(lambda: len(json.loads(get(f"{url}/findings") or "[]")) == 8 <= len(slack.bodies))
            assert shell.communicate("\n\n")[0] == snapshot
        assert get(f"{url}/healthz") == "ok\n"
    assert service.wait().code == 0
    assert "warning" not in service.said() and "error" not in service.said()
    assert sorted(n for n in range(8) for body in slack.bodies if f"bench{n}" in str(body)) == list(range(8))
    with duckdb.connect(CATALOG, read_only=True) as client:
        totals = client.sql(
            "SELECT count(*), sum(duration_ns), list(DISTINCT run_id) FROM launches"
        ).fetchall()
    ((launches, total_ns, run_ids),) = totals
    assert (launches, total_ns) == (80, sum(5 * (30 * 10**6 + 2 * n) for n in range(8)))
    assert sorted(run_ids) == sorted(line.split()[0] for r in results for line in r.out.splitlines())


@pytest.mark.parametrize("flock", ["working", "ENOSYS"])
def test_of_services_that_start_together_one_stays_and_a_killed_one_is_succeeded(flock):
    with services(4, FLOCKS[flock]) as workers:
        wait_until(lambda: sum(worker.process.is_alive() for worker in workers.values()) <= 1)
        (url,) = [url for url, worker in workers.items() if worker.process.is_alive()]
        wait_until(lambda: get(f"{url}/healthz"))
        workers[url].process.kill()
    refused = [worker.wait() for other, worker in workers.items() if other != url]
    assert all(result.code == 2 and "another `serve`" in result.err for result in refused)
    run("tick", prepare=FLOCKS[flock])
    assert not list(Path(".kernelwatch/locks").glob("*@*"))


@pytest.mark.parametrize("flock", ["working", "ENOLCK", "local to each"])
def test_simultaneous_checks_notify_once(slack, flock):
    Path("kernelwatch.toml").write_text(SLACK)
    History().levels(10, 10, 20)
    checks = [Worker("check", "--notify", prepare=FLOCKS[flock]) for _ in range(6)]
    assert [check.wait().code for check in checks] == [1] * 6
    assert len(slack.bodies) == 1
