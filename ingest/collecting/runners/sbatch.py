"""What Slurm is asked for."""

import math
import re
from collections.abc import Sequence
from shlex import join

from kernelwatch.ingest.collecting import quoting
from kernelwatch.ingest.collecting.tasks import Task

_SPARE_MINUTES = 5  # lets the task's own timeout come first, and leave a status
_USUAL_HOURS = (24, 12, 8, 6, 4, 2, 1)  # of sites' limits


def limits_left(task: Task) -> list[int]:
    """The minutes to ask for, and what to ask for in turn if the site allows less.

    Runs back to back make do with as little as the time of one. Those that finish in it are kept.
    """
    minutes, least = _minutes(task.timeout), _minutes(task.members[0].timeout)
    if _values(task.start_args, "-t", "--time"):
        return [minutes + _SPARE_MINUTES]
    usual = [hours * 60 for hours in _USUAL_HOURS if least < hours * 60 < minutes]
    limits = sorted({minutes + _SPARE_MINUTES, minutes, *usual, least}, reverse=True)
    return limits[min(task.shortenings, len(limits) - 1) :]


def submission(task: Task) -> str:
    """The task's `sbatch` command. The site's arguments may set another time limit, but not the name or output."""
    nice = ["--nice"] if task.order.purpose == "bisect" else []
    own = [
        f"--time={limits_left(task)[0]}",
        *nice,
        *task.start_args,
        "--parsable",
        f"--job-name={job_name(task)}",
    ]
    return f"sbatch {join(own)} --output={quoting.folder(task.folder)}/supervisor.log job.sh"


def job_name(task: Task) -> str:
    return f"kernelwatch-{task.id}"


def clusters(arguments: Sequence[str]) -> str:
    """What every other command needs to find a job that was submitted with these arguments, as shell text."""
    return join(f"--clusters={names}" for names in _values(arguments, "-M", "--cluster", "--clusters")[-1:])


def trial(timeout: float, arguments: Sequence[str]) -> str:
    """A command that fails if Slurm would refuse the request, even with the least time that it can do with.

    Unless the site sets EnforcePartLimits, only a `--time-min` is checked against the partition's limit.
    """
    limit = [_minutes(timeout), *_values(arguments, "-t", "--time")][-1]
    return join(
        ["sbatch", "--test-only", f"--time={limit}", f"--time-min={limit}", *arguments, "--wrap=true"]
    )


def _minutes(seconds: float) -> int:
    return math.ceil(seconds / 60)


def _values(arguments: Sequence[str], short: str, *long: str) -> list[str]:
    """What an option is set to, however it is spelled."""
    pattern = re.compile(rf"(?:{short}|(?:{'|'.join(long)})(?:=|$))(.*)")
    pairs = zip(arguments, [*arguments[1:], ""], strict=False)
    return [match[1] or following for argument, following in pairs if (match := pattern.match(argument))]
