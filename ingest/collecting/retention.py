"""Which builds are no longer worth their disk space."""

import time
from collections import Counter

from kernelwatch.ingest.collecting.settings import CollectionSettings
from kernelwatch.ingest.collecting.tasks import BuildState, Ledger

_UNCONFIGURED_SECONDS = 7 * 86400  # a build may be commented out for some days, and is costly to redo


def surplus_builds(ledger: Ledger, settings: CollectionSettings, runner: str) -> list[BuildState]:
    """All but the `keep` most recently used of each build, and whatever those or queued tasks need.

    Failed builds, bisections' builds and trials' builds are counted apart, so that none pushes out last night's.
    """
    now = time.time()
    # By distance, so that a build which a wrong clock dated next year does not push out every later one.
    builds = sorted(ledger.builds.entries(), key=lambda build: abs(now - build.used_at))
    needed = {build_id for task in ledger.tasks.entries() for build_id in (task.id, *task.needs)}
    seen: Counter[tuple[object, ...]] = Counter()
    for build in builds:
        order = build.order
        apart = order.purpose if order.purpose in ("bisect", "trial") else None
        kind = (order.name, order.runner, apart, build.status == "ok")
        seen[kind] += 1
        known = settings.builds.get(order.name)
        is_recent = abs(now - build.used_at) < _UNCONFIGURED_SECONDS
        keep = known.keep if known else len(builds) if is_recent else 0
        if seen[kind] <= (keep if build.status == "ok" else min(keep, 1)):
            needed |= {build.id, *build.needs}
    return [build for build in builds if build.order.runner == runner and build.id not in needed]
