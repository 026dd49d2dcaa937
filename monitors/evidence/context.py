"""What differs between two runs, apart from their timings."""

from collections.abc import Iterator, Mapping
from urllib.parse import quote

from kernelwatch.ingest.run import UNNAMED_REVISION
from kernelwatch.monitors.evidence.facts import Changed, Differs, Fact, NodeFactors, Remark, TornTrace
from kernelwatch.monitors.measuring.runs import RunInfo
from kernelwatch.monitors.settings import Repositories

_NOTABLE_FACTOR = 0.005  # less does not show in a ratio of two decimals


def changed_revisions(before: RunInfo, after: RunInfo) -> dict[str, tuple[str, str]]:
    return _changed(before.revisions, after.revisions)


def explain_context(before: RunInfo, after: RunInfo) -> Iterator[Fact]:
    changed = changed_revisions(before, after)
    same = [name for name, revision in after.revisions.items() if before.revisions.get(name) == revision]
    if changed and list(after.revisions) != [UNNAMED_REVISION]:
        yield Changed("revisions", changed, same)
    elif same and not changed:
        yield Remark.SAME_REVISIONS
    if before.gpu.differs_from(after.gpu):
        yield Differs("gpu", str(before.gpu), str(after.gpu))
    if before.node and after.node and before.node != after.node:
        yield Differs("node", before.node, after.node)
    if before.timing != after.timing:
        yield Differs("timing", before.timing, after.timing)
    elif before.formats != after.formats:
        yield Differs("input", ", ".join(before.formats), ", ".join(after.formats))
    if versions := _changed(before.versions, after.versions):
        yield Changed("versions", versions)
    if before.rejected_rows:
        yield TornTrace("earlier", before.rejected_rows)
    if after.rejected_rows:
        yield TornTrace("later", after.rejected_rows)
    unset = dict.fromkeys([*before.labels, *after.labels], "(unset)")
    if labels := _changed(unset | before.labels, unset | after.labels):
        yield Changed("labels", labels)


def explain_nodes(before: RunInfo, after: RunInfo) -> Iterator[Fact]:
    if max(abs(run.factor - 1) for run in (before, after)) >= _NOTABLE_FACTOR:
        yield NodeFactors({run.node: run.factor for run in (before, after) if run.node})


def compare_url(before: RunInfo, after: RunInfo, repositories: Repositories) -> str | None:
    for name, (good, bad) in changed_revisions(before, after).items():
        if url := repositories.get(name):
            return f"{web_root(url)}/compare/{quote(good)}...{quote(bad)}"
    return None


def web_root(repository: str) -> str:
    return repository.rstrip("/").removesuffix(".git")


def _changed(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    return {name: (before[name], value) for name, value in after.items() if before.get(name, value) != value}
