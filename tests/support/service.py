"""A running `serve`."""

import signal
import urllib.error
import urllib.request
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support.cli import spawn
from tests.support.receivers import free_port, wait_until

# Both fire half a period from now, so a test counts the same firings on any date and none falls within it.
DAILY = f"0 {(datetime.now(UTC) + timedelta(hours=12)).hour} * * *"
YEARLY = f"0 2 1 {(datetime.now(UTC) + timedelta(days=200)).month} *"


def get(url):
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            return response.read().decode()
    except urllib.error.HTTPError as error:
        error.close()
        return None
    except OSError:
        return None


def status_of(url, headers=None, body=None):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, body, headers or {}), timeout=30) as response:
            return response.status
    except urllib.error.HTTPError as error:
        with error:
            return error.code


@contextmanager
def serving(*arguments, port=None, command="serve"):
    """Yields the process, with its address as `url`. It has to stop cleanly, unless the test kills it."""
    address, log = f"127.0.0.1:{port or free_port()}", Path("serve.txt")
    with (
        log.open("a") as output,
        spawn(command, "--listen", address, *arguments, stdout=output, stderr=output) as process,
    ):
        try:
            process.url = f"http://{address}"
            wait_until(
                lambda: get(f"{process.url}/healthz") or process.poll() is not None, what="serve to start"
            )
            assert process.poll() is None, log.read_text()
            yield process
        finally:
            process.terminate()
            print(log.read_text())
    assert process.returncode in (0, -signal.SIGKILL)


def miss_schedule(site, job="bench", days=3):
    """As if the service had been down for some days."""
    site.collector().timetable.mark_served(job, datetime.now(UTC) - timedelta(days=days))
