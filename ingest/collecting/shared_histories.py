"""Jobs that store their runs in one history, as a copied job does until it is given a variant."""

from collections.abc import Iterator

from kernelwatch.ingest.collecting.settings import CollectionSettings
from kernelwatch.ingest.run import Group

REMEDY = "Give each job its own `variant` or `benchmark`, unless they measure the same thing."


def shared_histories(settings: CollectionSettings) -> Iterator[tuple[str, str]]:
    """The jobs, and what is wrong with them. They are named once, however many histories they share."""
    jobs_of: dict[Group, list[str]] = {}
    for name, job in settings.jobs.items():
        for runner in dict.fromkeys(job.runners):
            for variant in job.on_runner(runner).variants():
                group = Group(settings.benchmark_of(name), runner, variant)
                jobs_of.setdefault(group, []).append(f"jobs.{name}")
    shared: dict[str, list[Group]] = {}
    for group, jobs in jobs_of.items():
        if len(jobs) > 1:
            shared.setdefault(" and ".join(jobs), []).append(group)
    for names, (first, *others) in shared.items():
        more = f" (and {len(others)} more)" if others else ""
        yield names, f"they share the history of {first}{more}, so one's runs can hide another's regression"
