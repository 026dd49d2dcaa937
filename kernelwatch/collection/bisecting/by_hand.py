"""What `bisect` does with an incident or a finding, and how it tells the result."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kernelwatch.collection.bisecting.bisection import Bisection
from kernelwatch.collection.bisecting.bisector import Bisector
from kernelwatch.collection.bisecting.choice import label
from kernelwatch.collection.collector import Collector
from kernelwatch.ingest.collecting.processes import StoppedError
from kernelwatch.ingest.store.database import Database
from kernelwatch.monitors.evidence.formatting import counted
from kernelwatch.monitors.findings.anchors import Anchor, locate
from kernelwatch.monitors.findings.conclusions import Conclusion, joined_conclusions
from kernelwatch.monitors.findings.finding import Finding, load_findings


@dataclass(frozen=True)
class Request:
    findings: Sequence[Finding]  # an incident's, or the one that was named
    steps: int | None
    hours: float | None
    restart: bool


def bisect_by_hand(collector: Collector, request: Request) -> tuple[Bisection, Conclusion]:
    """Resume or start the bisection, and wait for its end. Raises a `StoppedError` if it is interrupted."""
    bisector, workspace = Bisector(collector), collector.workspace

    def finish(bisection: Bisection) -> Conclusion:
        bisection.max_steps = request.steps or bisection.max_steps
        bisection.max_hours = bisection.max_hours if request.hours is None else request.hours
        if bisection.state == "done":
            bisection.answer = bisector.culprits().get(bisection.anchor.finding_id)
        if conclusion := bisector.run_to_the_end(bisection):
            return conclusion
        raise StoppedError

    with workspace.open() as db:
        shared = _of_another_member(bisector, db, request)
    if shared:
        conclusion = finish(shared)
        with workspace.open() as db:
            joined = joined_conclusions(db, workspace.record, request.findings)
        if conclusion.id in [own.id for own in joined.values()]:
            return shared, conclusion
    with workspace.open() as db:
        bisection = _own(bisector, db, request)
    return bisection, finish(bisection)


def _of_another_member(bisector: Bisector, db: Database, request: Request) -> Bisection | None:
    """For a named finding, the bisection of its incident, which may save it one of its own."""
    first, *others = request.findings
    if others or request.restart or not first.incident or bisector.known(db, [first]):
        return None
    shared = bisector.of_incident(db, [own for own in load_findings(db) if own.incident == first.incident])
    is_promising = shared and (shared.state != "done" or shared.anchor.finding_id in bisector.culprits())
    return shared if is_promising else None


def _own(bisector: Bisector, db: Database, request: Request) -> Bisection:
    earlier = bisector.of_incident(db, request.findings)
    if earlier and not request.restart:
        return earlier
    candidates = [own for own in request.findings if own.is_open] or request.findings
    if earlier and earlier.anchor.finding_id in bisector.culprits():
        # A conclusion is replaced only by a later one on the same finding.
        candidates = list(locate(db, [earlier.anchor], request.findings).values())
    bisection = bisector.prepare(db, candidates)
    bisector.choose(db, bisection, candidates)
    for replaced in bisector.known(db, request.findings).values():
        if replaced == earlier or replaced.anchor == bisection.anchor:
            bisector.forget(replaced)
    return bisection


def account(db: Database, bisection: Bisection, conclusion: Conclusion) -> Iterator[str]:
    """Lines on which finding was bisected, what came of it, and what that means for the incident's others."""
    located = locate(db, conclusion.anchors, load_findings(db))
    bisected = located.get(conclusion.anchor)
    if bisected and not bisection.choice:  # which was logged before the first step
        yield f"Took {label(bisected)}."
    yield from conclusion.sentences
    others = list(_of_the_others(conclusion, located))
    yield from others
    if culprit := conclusion.url or conclusion.commit:  # scripts take it from the last line
        yield from ["", culprit] if others else [culprit]


def _of_the_others(conclusion: Conclusion, located: Mapping[Anchor, Finding]) -> Iterator[str]:
    bisected = located.get(conclusion.anchor)
    checks = [(located[own.anchor], own) for own in conclusion.checks if own.anchor in located]
    explained = [f"{label(finding)}: {own.sentences[0]}" for finding, own in checks if own.is_explained]
    yield from _listed("It also explains {}:", explained)
    refuted = [(finding, own) for finding, own in checks if not own.is_explained]
    for incident in dict.fromkeys(finding.incident for finding, _ in refuted):
        lines = [
            f"{label(finding)}: {own.sentences[0]}"
            for finding, own in refuted
            if finding.incident == incident
        ]
        has_left = incident and not (bisected and bisected.incident == incident)
        then = f", for which there is `kernelwatch bisect {incident}`" if has_left else ""
        yield from _listed(f"It does not explain {{}}{then}:", lines)
    unchecked = [
        f"{label(located[own.anchor])}, as {own.reason}"
        for own in conclusion.unchecked
        if own.anchor in located
    ]
    yield from _listed("{} could not be checked:", unchecked)


def _listed(heading: str, lines: Sequence[str]) -> list[str]:
    return (
        ["", heading.format(counted(len(lines), "finding")), *(f"  {line}" for line in lines)]
        if lines
        else []
    )
