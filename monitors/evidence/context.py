"""What differs between two runs, apart from their timings."""

from collections.abc import Mapping
from urllib.parse import quote

from kernelwatch.ingest.run import UNNAMED_REVISION
from kernelwatch.monitors.evidence.formatting import counted, short_revision
from kernelwatch.monitors.measuring.runs import RunInfo
from kernelwatch.monitors.settings import Repositories


def changed_revisions(before: RunInfo, after: RunInfo) -> dict[str, tuple[str, str]]:
    return _changed(before.revisions, after.revisions)


def explain_context(before: RunInfo, after: RunInfo) -> list[str]:
    sentences = []
    changed = changed_revisions(before, after)
    same = [name for name, revision in after.revisions.items() if before.revisions.get(name) == revision]
    if changed and list(after.revisions) != [UNNAMED_REVISION]:
        moves = [
            f"{name} {short_revision(old)} → {short_revision(new)}" for name, (old, new) in changed.items()
        ]
        unchanged = f" Unchanged: {', '.join(same)}." if same else ""
        sentences.append(f"Revisions changed: {', '.join(moves)}.{unchanged}")
    elif same and not changed:
        sentences.append("No revision changed.")
    if before.gpu.differs_from(after.gpu):
        sentences.append(f"The GPU changed from {before.gpu} to {after.gpu}.")
    if before.node and after.node and before.node != after.node:
        sentences.append(f"It ran on {after.node}, and before on {before.node}.")
    if before.timing != after.timing:
        sentences.append(f"The way of timing changed from {before.timing} to {after.timing}.")
    elif before.formats != after.formats:
        sentences.append(f"The input changed from {', '.join(before.formats)} to {', '.join(after.formats)}.")
    if versions := _changed(before.versions, after.versions):
        sentences.append(f"Versions changed: {_listed(versions)}.")
    for side, run in (("earlier", before), ("later", after)):
        if run.rejected_rows:
            rows = counted(run.rejected_rows, "torn or impossible row")
            sentences.append(f"The {side} trace has {rows}, and may be incomplete.")
    unset = dict.fromkeys([*before.labels, *after.labels], "(unset)")
    if labels := _changed(unset | before.labels, unset | after.labels):
        sentences.append(f"Labels changed: {_listed(labels)}.")
    return sentences


def compare_url(before: RunInfo, after: RunInfo, repositories: Repositories) -> str | None:
    for name, (good, bad) in changed_revisions(before, after).items():
        if url := repositories.get(name):
            return f"{web_root(url)}/compare/{quote(good)}...{quote(bad)}"
    return None


def web_root(repository: str) -> str:
    return repository.rstrip("/").removesuffix(".git")


def _changed(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    return {name: (before[name], value) for name, value in after.items() if before.get(name, value) != value}


def _listed(changes: Mapping[str, tuple[str, str]]) -> str:
    return ", ".join(f"{name} {old} → {new}" for name, (old, new) in changes.items())
