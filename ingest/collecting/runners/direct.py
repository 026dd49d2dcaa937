"""A machine that runs one task at a time: this one, or one behind SSH."""

from collections.abc import Sequence

from kernelwatch.ingest.collecting import quoting, scripts
from kernelwatch.ingest.collecting.runners.base import (
    Executor,
    Sighting,
    has_ended,
    installing,
    reading_status,
)
from kernelwatch.ingest.collecting.runners.shell import Shell
from kernelwatch.ingest.collecting.settings import Runner
from kernelwatch.ingest.collecting.tasks import Task

_SHORTEST_PAUSE_SECONDS = 0.2  # each look starts a shell
_PAUSE_SHARE = 0.1  # of a task's age, so that seeing its end late adds a tenth at most


class Direct(Executor):
    def __init__(self, runner: Runner, shell: Shell) -> None:
        self.shell = shell
        self._longest_pause = 30.0 if runner.host else 5.0  # each look at a remote task is a new login

    def start(self, task: Task) -> None:
        self.shell.run(
            f"""{_liveness(task)}
alive && exit 0
{scripts.reaper()}
reap {task.id}
{installing(task)}
rm -f status
$(command -v setsid) sh "$PWD/job.sh" </dev/null >supervisor.log 2>&1 &
echo $! > pid"""
        )

    def pause(self, age: float, *, is_awaited: bool) -> float:
        return min(max(age * _PAUSE_SHARE, _SHORTEST_PAUSE_SECONDS), self._longest_pause)

    def look(self, tasks: Sequence[Task]) -> list[Sighting]:
        return [self._look_at(task) for task in tasks]

    def _look_at(self, task: Task) -> Sighting:
        script = f"{_liveness(task)}\nif alive; then echo alive; else {reading_status(task)}; fi"
        answer = self.shell.run(script)
        if answer == "alive" or has_ended(answer):
            return Sighting("active" if answer == "alive" else "ended")
        return Sighting("interrupted", "it was stopped on the runner" if answer else "its process is gone")

    def stop(self, task: Task) -> None:
        self.shell.run(
            f"""{_liveness(task)}
{scripts.reaper()}
alive && kill "$pid"
waited=0
while alive && [ $((waited += 1)) -le 100 ]; do sleep 0.1; done
alive && kill -s KILL "$pid"
reap {task.id}"""
        )


def _liveness(task: Task) -> str:
    """Shell text that defines `alive`. The process must name the task, since a reboot reuses its id."""
    return f"""pid=$(cat {quoting.folder(task.folder)}/pid 2>/dev/null)
alive() {{ [ -n "$pid" ] && grep -qaF {task.id} "/proc/$pid/cmdline" 2>/dev/null; }}"""
