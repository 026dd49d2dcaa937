"""What the reason for a pending Slurm job means. Whatever is not known to be lasting is waited for."""

import re

TOO_LONG = re.compile(r"PartitionTimeLimit|MaxWallDurationPerJob|Requested time limit is invalid")
"""Matches a pending job's reason, and the refusal of a site that enforces its limits at submission."""
SHORTEN = "Lower the timeout or the --time in sbatch_args, or name a partition or QOS that allows as much."

# Not here: limits for a user or an account, which other jobs use up; PartitionNodeLimit, which drained nodes
# also cause; and holds, which someone will lift.
_LASTING = {
    TOO_LONG.pattern: SHORTEN,
    r"(QOS|Assoc)Max\w+Per(Job|Node)|QOSMin|MaxMemPerLimit|PartitionConfig|BadConstraints": (
        "Make the resources in sbatch_args fit the limits of the partition and the QOS."
    ),
    r"(Account|QOS)NotAllowed|use this partition": (
        "Name an account and a QOS in sbatch_args that the partition allows."
    ),
    r"DependencyNeverSatisfied|ReservationDeleted": "Correct the dependency or reservation in sbatch_args.",
    r"JobHoldMaxRequeue|requeued held": "Ask the site why its nodes cannot launch the job.",
}
PROVISIONAL = "PartitionConfig"  # also what a new job has until the scheduler finds the true reason
_ORDINARY = {"None", "Priority", "Resources", "BeginTime", "Prolog", "Cleaning"}


def remedy_for(reason: str) -> str | None:
    """None unless the job will wait for ever."""
    return next((remedy for pattern, remedy in _LASTING.items() if re.search(pattern, reason)), None)


def is_ordinary(reason: str) -> bool:
    return reason in _ORDINARY
