"""What every kind of runner can do. A task runs detached, so no connection or process has to outlast it."""

from abc import ABC, abstractmethod
from typing import Literal, NamedTuple

from kernelwatch.ingest.collecting import quoting
from kernelwatch.ingest.collecting.runners.shell import Shell
from kernelwatch.ingest.collecting.settings import Build, Steps
from kernelwatch.ingest.collecting.tasks import Task


class Sighting(NamedTuple):
    state: Literal["active", "ended", "interrupted", "killed", "missing"]
    """`interrupted` is worth another try, `killed` is not, and `missing` may only be a slow file system."""
    detail: str = ""


class Executor(ABC):
    """`start`, `look` and `stop` are harmless to repeat, and raise a `CommandError` if the runner does not answer."""

    shell: Shell
    longest_pause: float  # seconds between looks at a long task
    capacity = 1
    keeps_tasks = False  # whether its tasks are left running when `serve` stops
    tools: tuple[str, ...] = ()
    probes: tuple[tuple[str, str, str], ...] = ()
    """For `doctor`: each a script, what its success shows, and the remedy for its failure."""
    profiler_note = ""  # what `doctor` adds when it finds no profiler

    @abstractmethod
    def start(self, task: Task) -> None: ...

    @abstractmethod
    def look(self, task: Task) -> Sighting: ...

    @abstractmethod
    def stop(self, task: Task) -> None: ...

    def start_args(self, settings: Build | Steps) -> list[str]:
        """What a task of this build or job has to keep for `start`."""
        return []

    def dry_run(self, task: Task) -> str:
        """The task's script, and any comment on how it is started."""
        return task.script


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
