"""A Slurm cluster, from here or through a login node. It needs `sbatch`, `squeue` and `scancel`; `sacct` helps."""

import re
from collections.abc import Sequence
from shlex import quote
from typing import NamedTuple

from kernelwatch.ingest.collecting import quoting
from kernelwatch.ingest.collecting.processes import CommandError, last_words
from kernelwatch.ingest.collecting.runners import pending, sbatch
from kernelwatch.ingest.collecting.runners.base import (
    Executor,
    Sighting,
    has_ended,
    installing,
    reading_status,
)
from kernelwatch.ingest.collecting.runners.shell import Shell
from kernelwatch.ingest.collecting.settings import Build, Runner, Steps
from kernelwatch.ingest.collecting.tasks import Task

_SUBMIT_SECONDS = 3600  # includes the first fetch of a repository as large as LLVM's
_SACCT_SECONDS = 30  # a database that is down must not hold up the runner
_PAUSE_SECONDS = 30  # every squeue loads a controller that the whole site shares
_SHORTEST_PAUSE_SECONDS = 1
_PAUSE_SHARE = 0.25  # of a task's age, while a person waits: a dozen looks in the first minute
_WORTH_A_RETRY = {"PREEMPTED", "NODE_FAIL", "BOOT_FAIL"}
_KILLED = {"CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "DEADLINE"}
_OVER = _WORTH_A_RETRY | _KILLED | {"COMPLETED", "FAILED"}
_SETTLED = ("exit 0", "timeout")  # statuses that stand, whatever Slurm says
# What Slurm writes into the output of a job that it ends. Each line also says CANCELLED, so that comes last.
# A job that was requeued and then left the queue without a word was cancelled too.
_LAST_WORDS = {
    "DUE TO PREEMPTION": "PREEMPTED",
    "DUE TO NODE FAILURE": "NODE_FAIL",
    "DUE TO TIME LIMIT": "TIMEOUT",
    "CANCELLED AT": "CANCELLED",
}
# A user's defaults could hide a job, spare it from scancel, or make sbatch wait or submit an array.
# Those that only shape the request, such as SBATCH_ACCOUNT, stay.
_OWN_DEFAULTS = r"""unset SBATCH_WAIT SBATCH_ARRAY_INX SBATCH_ERROR \
    $(env | sed -nE 's/^((SQUEUE|SCANCEL|SACCT)_[A-Z0-9_]*)=.*/\1/p')
[ -z "${SBATCH_CLUSTERS:-}" ] || export SLURM_CLUSTERS="${SLURM_CLUSTERS:-$SBATCH_CLUSTERS}"
"""


class _Job(NamedTuple):
    id: str
    state: str
    partitions: str
    reason: str


class Slurm(Executor):
    keeps_tasks = True
    tools = ("sbatch", "squeue", "scancel")
    profiler_note = " If only the compute nodes have it, `collect` will still work."

    def __init__(self, runner: Runner, shell: Shell) -> None:
        self.shell, self.capacity, self._site_args = shell, runner.max_jobs, runner.sbatch_args

    def start_args(self, settings: Build | Steps) -> list[str]:
        return [*self._site_args, *settings.sbatch_args]

    def trial(self, settings: Build | Steps) -> str:
        return _OWN_DEFAULTS + sbatch.trial(settings.timeout, self.start_args(settings))

    def dry_run(self, task: Task) -> str:
        return f"{task.script}# Submitted as: {' '.join(sbatch.submission(task).splitlines())}\n"

    def pause(self, age: float, *, is_awaited: bool) -> float:
        eager = max(age * _PAUSE_SHARE, _SHORTEST_PAUSE_SECONDS)
        return min(eager, _PAUSE_SECONDS) if is_awaited else _PAUSE_SECONDS

    def start(self, task: Task) -> None:
        # The job is looked for by name, which holds even if its id was lost with a connection.
        script = f"""{_OWN_DEFAULTS}queued=$({_squeue([task])} --format='job %i') || exit
case $queued in *'job '*) exit 0;; esac
{installing(task)}
({task.prepare or ":"}) >/dev/null 2>&1
rm -f status supervisor.log
{sbatch.submission(task)} > job-id"""
        try:
            self.shell.run(script, _SUBMIT_SECONDS)
        except CommandError as error:
            if not pending.TOO_LONG.search(str(error)):
                raise
            if len(sbatch.limits_left(task)) == 1:
                raise CommandError(f"{error}. {pending.SHORTEN}") from error
            task.shortenings += 1
            self.start(task)

    def look(self, tasks: Sequence[Task]) -> list[Sighting]:
        by_cluster: dict[str, list[Task]] = {}
        for task in tasks:
            by_cluster.setdefault(sbatch.clusters(task.start_args), []).append(task)
        lines = [
            f"{_squeue(own)} --states=all --format='job|%j|%i|%T|%P|%r' 2>&1 || echo squeue failed"
            for own in by_cluster.values()
        ]
        lines += [f'echo "status|{sbatch.job_name(task)}|$({reading_status(task)})"' for task in tasks]
        answer = self.shell.run(_OWN_DEFAULTS + "\n".join(lines))
        rows = [line.split("|", 5) for line in answer.splitlines()]
        statuses = {row[1]: row[2] for row in rows if row[0] == "status"}
        complaint, failed, _ = answer.partition("squeue failed")
        sightings = []
        for task in tasks:
            name = sbatch.job_name(task)
            jobs = [_Job(*row[2:]) for row in rows if row[:2] == ["job", name]]
            # Jobs run on without their controller, and their results need none.
            if failed and statuses[name] not in _SETTLED:
                sightings.append(Sighting("unknown", last_words(complaint.encode()) or "squeue failed"))
            else:
                sightings.append(self._judge(task, jobs, statuses[name]))
        return sightings

    def stop(self, task: Task) -> None:
        self.shell.run(f"{_OWN_DEFAULTS}scancel {_selection([task])}")

    def _judge(self, task: Task, jobs: Sequence[_Job], status: str) -> Sighting:
        for job in jobs:
            if job.state not in _OVER:
                return _waiting(task, job) if job.state == "PENDING" else Sighting("active")
        if status in _SETTLED:
            return Sighting("ended")
        state = self._ending(task, jobs) if jobs else self._recall(task)
        if state in _WORTH_A_RETRY | _KILLED:
            detail = f"Slurm ended the job as {state}"
            return Sighting("killed" if state in _KILLED else "interrupted", detail)
        if has_ended(status):
            return Sighting("ended")
        if status:
            return Sighting("interrupted", "Slurm stopped the job")
        unshared = "is the runner's directory shared with its nodes?"
        if state == "PENDING":
            detail = f"the Slurm job left the queue without a trace; was it cancelled? If not, {unshared}"
            return Sighting("killed", detail, is_tentative=True)
        return Sighting("interrupted", f"the Slurm job left no status; {unshared}", is_tentative=True)

    def _ending(self, task: Task, jobs: Sequence[_Job]) -> str:
        """The last job's state. Slurm calls one FAILED that ends within the GraceTime of its pre-emption."""
        job = max(jobs, key=lambda own: own.id.zfill(20))
        question = f"{_squeue([task])} --states=all --jobs={quote(job.id)} --Format=PreemptTime || true"
        if job.state == "FAILED" and re.search(r"\d:\d", self.shell.run(_OWN_DEFAULTS + question)):
            return "PREEMPTED"
        return job.state

    def _recall(self, task: Task) -> str:
        """The last state of a job that the controller has forgotten, by the accounting or else by its output."""
        options = f"{sbatch.clusters(task.start_args)} --allocations --noheader --parsable2 --format=state"
        answer = self.shell.run(
            f"""{_OWN_DEFAULTS}folder={quoting.folder(task.folder)}
job=$(cut -d';' -f1 "$folder/job-id" 2>/dev/null)
echo "state $([ -z "$job" ] || timeout {_SACCT_SECONDS} sacct {options} --jobs="$job" 2>/dev/null | tail -n 1)"
[ ! -e "$folder/supervisor.log" ] || {{ echo ran; grep -F '*** JOB' "$folder/supervisor.log" | tail -n 1; }}"""
        )
        accounted, _, output = answer.partition("\n")
        for state in _OVER.intersection(accounted.split()):
            return state
        said = (state for words, state in _LAST_WORDS.items() if words in output)
        return next(said, "RUNNING" if output else "PENDING")


def _waiting(task: Task, job: _Job) -> Sighting:
    if pending.TOO_LONG.search(job.reason) and len(sbatch.limits_left(task)) > 1:
        return Sighting("too long", f"submitted again, asking for less time ({job.reason})")
    # The reason is that of one partition, and another may yet take the job.
    if "," not in job.partitions and (remedy := pending.remedy_for(job.reason)):
        detail = f"Slurm would never start the job in {job.partitions} ({job.reason}). {remedy}"
        return Sighting("refused", detail, is_tentative=job.reason == pending.PROVISIONAL)
    return Sighting(
        "active", "" if pending.is_ordinary(job.reason) else f"Slurm keeps a job pending ({job.reason})"
    )


def _squeue(tasks: Sequence[Task]) -> str:
    """`--all` takes in hidden partitions."""
    return f"squeue --all --noheader {_selection(tasks)}"


def _selection(tasks: Sequence[Task]) -> str:
    """Of tasks on one cluster."""
    names = ",".join(map(sbatch.job_name, tasks))
    return f'{sbatch.clusters(tasks[0].start_args)} --name={names} --user="$(id -u)"'
