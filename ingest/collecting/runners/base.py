"""What every kind of runner can do. A task runs detached, so no connection or process has to outlast it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal, NamedTuple

from kernelwatch.ingest.collecting import quoting
from kernelwatch.ingest.collecting.runners.shell import Shell
from kernelwatch.ingest.collecting.settings import Build, Steps
from kernelwatch.ingest.collecting.tasks import Task


class Sighting(NamedTuple):
    state: Literal["active", "ended", "interrupted", "killed", "too long", "refused", "unknown"]
    """`interrupted` is worth another try, and `killed` is not. A task that is `too long` may start if it asks for
    less time, and one that is `refused` never will. `unknown` counts as no answer."""
    detail: str = ""
    is_tentative: bool = False  # counts only if it lasts, since a file system or a scheduler may be slow


class Executor(ABC):
    """`start`, `look` and `stop` are harmless to repeat, and raise a `CommandError` if the runner does not answer."""

    shell: Shell
    capacity = 1
    keeps_tasks = False  # whether its tasks are left running when `serve` stops
    tools: tuple[str, ...] = ()
    profiler_note = ""  # what `doctor` adds when it finds no profiler

    @abstractmethod
    def start(self, task: Task) -> None: ...

    @abstractmethod
    def look(self, tasks: Sequence[Task]) -> list[Sighting]: ...

    @abstractmethod
    def pause(self, age: float, *, is_awaited: bool) -> float:
        """The seconds to leave the runner alone, if a task is `age` seconds old and perhaps a person waits for it."""

    @abstractmethod
    def stop(self, task: Task) -> None: ...

    def start_args(self, settings: Build | Steps) -> list[str]:
        """What a task of this build or job has to keep for `start`."""
        return []

    def trial(self, settings: Build | Steps) -> str | None:
        """For `doctor`: a script that fails if the runner would not take a task of this build or job."""
        return None

    def dry_run(self, task: Task) -> str:
        """The task's script, and any comment on how it is started."""
        return task.script


def installing(task: Task) -> str:
    """Shell text that enters the task's folder, leaves if the task has run to its end, and writes `job.sh`.

    A build's folder is named after its revision and recipe, so this is also how a build is reused.
    """
    retries_failure = task.interruptions or (task.by_hand and task.order.kind == "build")
    settled = "'exit 0'" if retries_failure else "exit*|timeout"
    return f"""mkdir -p {quoting.folder(task.folder)} && cd {quoting.folder(task.folder)} || exit
case $(cat status 2>/dev/null) in {settled}) exit 0;; esac
cat > job.sh.new {quoting.here_document(task.script)}
[ $? = 0 ] && mv job.sh.new job.sh || exit"""


def reading_status(task: Task) -> str:
    return f"cat {quoting.folder(task.folder)}/status 2>/dev/null || true"


def has_ended(status: str) -> bool:
    return status.startswith(("exit", "timeout"))
