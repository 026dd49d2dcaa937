"""What every kind of runner can do. A task runs detached, so no connection or process has to outlast it."""

from typing import Literal, NamedTuple, Protocol

from kernelwatch.ingest.collecting import quoting
from kernelwatch.ingest.collecting.runners.shell import Shell
from kernelwatch.ingest.collecting.tasks import Task


class Sighting(NamedTuple):
    state: Literal["active", "ended", "interrupted", "killed", "missing"]
    """`interrupted` is worth another try, `killed` is not, and `missing` may only be a slow file system."""
    detail: str = ""


class Executor(Protocol):
    """All methods can be repeated without harm, and raise a `CommandError` if the runner does not answer."""

    shell: Shell
    capacity: int
    longest_pause: float
    """Seconds between looks at a long task."""

    def start(self, task: Task) -> None: ...

    def look(self, task: Task) -> Sighting: ...

    def stop(self, task: Task) -> None: ...


def installing(task: Task) -> str:
    """Shell text that enters the task's folder, leaves if the task has run to its end, and writes `job.sh`.

    A build's folder is named after its revision and recipe, so this is also how a build is reused.
    """
    settled = "'exit 0'" if task.by_hand and task.order.kind == "build" else "exit*|timeout"
    return f"""mkdir -p {quoting.folder(task.folder)} && cd {quoting.folder(task.folder)} || exit
case $(cat status 2>/dev/null) in {settled}) exit 0;; esac
cat > job.sh.new {quoting.here_document(task.script)}
[ $? = 0 ] && mv job.sh.new job.sh || exit"""


def reading_status(task: Task) -> str:
    return f"cat {quoting.folder(task.folder)}/status 2>/dev/null || true"


def has_ended(status: str) -> bool:
    return status.startswith(("exit", "timeout"))
