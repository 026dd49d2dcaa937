"""Saying which runs a command has changed."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from kernelwatch.cli.output import say
from kernelwatch.monitors.evidence.formatting import counted, short_revision

if TYPE_CHECKING:
    from kernelwatch.ingest.run import Group
    from kernelwatch.ingest.store.repairs import Item

_MOST_LISTED = 5  # of one group; more are a whole history, for which a count says enough


def say_changed(verb: str, changes: Iterable[tuple["Item", str]]) -> None:
    """Each item comes with what its line should end in."""
    alike: dict[tuple[Group, str], list[Item]] = {}
    for item, ending in changes:
        alike.setdefault((item.group, ending), []).append(item)
    for (group, ending), items in alike.items():
        runs = [item for item in items if item.run_id]
        if len(runs) > _MOST_LISTED:
            say(f"{len(runs):,} runs {verb}: {group}{ending}")
        else:
            for run in runs:
                at = f" at {short_revision(run.revision)}" if run.revision else ""
                say(f"{run.id} {verb}: {group if run.benchmark else 'a damaged run'}{at}{ending}")
        if failed := len(items) - len(runs):
            say(f"{counted(failed, 'collection')} without a run {verb}: {group}{ending}")
