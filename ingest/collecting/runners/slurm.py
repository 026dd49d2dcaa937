"""A Slurm cluster, from here or through a login node. It needs `sbatch`, `squeue` and `scancel`, not `sacct`."""

import math
from shlex import join

from kernelwatch.ingest.collecting import quoting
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

_SPARE_MINUTES = 5  # lets the task's own timeout come first, and leave a status
_SUBMIT_SECONDS = 3600  # includes the first fetch of a repository as large as LLVM's
_WORTH_A_RETRY = {"PREEMPTED", "NODE_FAIL", "BOOT_FAIL"}
_KILLED = {"CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "DEADLINE"}
_OVER = _WORTH_A_RETRY | _KILLED | {"COMPLETED", "FAILED"}


class Slurm(Executor):
    longest_pause = 60.0  # sites ask that squeue be called no more than about once a minute
    keeps_tasks = True
    tools = ("sbatch", "squeue", "scancel")
    profiler_note = " If only the compute nodes have it, `collect` will still work."

    def __init__(self, runner: Runner, shell: Shell) -> None:
        self.shell, self.capacity, self._site_args = shell, runner.max_jobs, runner.sbatch_args
        trial = join(["sbatch", "--test-only", *runner.sbatch_args, "--wrap=true"])
        self.probes = ((trial, "sbatch accepts sbatch_args", "Correct sbatch_args."),)

    def start_args(self, settings: Build | Steps) -> list[str]:
        return [*self._site_args, *settings.sbatch_args]

    def dry_run(self, task: Task) -> str:
        return f"{task.script}# Submitted as: {' '.join(_submission(task).splitlines())}\n"

    def start(self, task: Task) -> None:
        # The job is looked for by name, which holds even if its id was lost with a connection.
        self.shell.run(
            f"""queued=$(squeue {_selection(task)} --noheader --format=%i) || exit
[ -z "$queued" ] || exit 0
{installing(task)}
({task.prepare or ":"}) >/dev/null 2>&1
rm -f status
{_submission(task)} > job-id""",
            _SUBMIT_SECONDS,
        )

    def look(self, task: Task) -> Sighting:
        answer = self.shell.run(
            f"""squeue {_selection(task)} --noheader --states=all --format='job %i %T' || exit
echo "status $({reading_status(task)})\""""
        )
        *lines, status = answer.splitlines()
        jobs = [line.split()[1:] for line in lines if line.startswith("job ")]
        state = max(jobs, key=lambda job: job[0].zfill(20))[1] if jobs else ""
        status = status.removeprefix("status").strip()
        if any(job[1] not in _OVER for job in jobs):
            return Sighting("active")
        if status in ("exit 0", "timeout"):
            return Sighting("ended")
        if state in _WORTH_A_RETRY | _KILLED:
            detail = f"Slurm ended the job as {state}"
            return Sighting("killed" if state in _KILLED else "interrupted", detail)
        if has_ended(status):
            return Sighting("ended")
        if status:
            return Sighting("interrupted", "Slurm stopped the job")
        detail = "the Slurm job left no status; is the runner's directory shared with its nodes?"
        return Sighting("missing", detail)

    def stop(self, task: Task) -> None:
        self.shell.run(f"scancel {_selection(task)}")


def _submission(task: Task) -> str:
    """The task's `sbatch` command. The site's arguments may set another time limit, but not the name or output."""
    limit = f"--time={math.ceil(task.timeout / 60) + _SPARE_MINUTES}"
    nice = ["--nice"] if task.order.purpose == "bisect" else []
    arguments = join([limit, *nice, *task.start_args, "--parsable", f"--job-name={_job_name(task)}"])
    return f"sbatch {arguments} --output={quoting.folder(task.folder)}/supervisor.log job.sh"


def _job_name(task: Task) -> str:
    return f"kernelwatch-{task.id}"


def _selection(task: Task) -> str:
    clusters = []
    for argument, following in zip(task.start_args, [*task.start_args[1:], ""], strict=False):
        if argument.startswith(("-M", "--cluster")) and not argument.startswith("--cluster-"):
            clusters += [argument, following] if argument in ("-M", "--cluster", "--clusters") else [argument]
    return f'{join([*clusters, f"--name={_job_name(task)}"])} --user="$(id -u)"'
