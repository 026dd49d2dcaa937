"""Facts in, English sentences out. Nothing reads these sentences back."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from math import prod

from kernelwatch.monitors.evidence import facts
from kernelwatch.monitors.evidence.diagnosis_wording import (
    clock_clause,
    diagnosis_sentences,
    occupancy_clause,
    occupancy_level,
)
from kernelwatch.monitors.evidence.formatting import (
    capitalised,
    counted,
    factor,
    joined,
    number,
    quantity,
    short_revision,
    slower_by,
)
from kernelwatch.monitors.evidence.occupancy import Occupancy

_MOST_LISTED = 4
_DIFFERENCES: dict[facts.Aspect, str] = {
    "block": "The block of its main launch shape went from {0:,} to {1:,} threads.",
    "grid": "The grid of its main launch shape went from {0:,} to {1:,} blocks.",
    "ranks": "It ran on {1} ranks, and before on {0}.",
    "architecture": "Resources on {0} and {1} cannot be compared.",
    "gpu": "The GPU changed from {0} to {1}.",
    "node": "It ran on {1}, and before on {0}.",
    "timing": "The way of timing changed from {0} to {1}.",
    "input": "The input changed from {0} to {1}.",
}
_OBSTACLES: dict[facts.Obstacle, str] = {
    "no gpu": "the traces do not give the GPU's architecture",
    "unknown target": "the limits of {} are not known",
    "no accumulation registers": "a trace lacks the accumulation registers",
    "no block size": "a trace lacks the block size",
    "profilers": "the two profilers report resources differently",
}
_OTHER_RUNNERS = {
    "not run": "{runner} has not run these revisions yet.",
    "not measured": "{runner} has no measurement of it on both sides of these revisions.",
    "moved": "It also moved on {runner} {span}: {ratio}.",
    "unmoved": "It did not move on {runner} {span} ({ratio}).",
    "unclear": "On {runner} it went to {ratio} {span}.",
}
_CAUSES = {
    "machine": ": the machine changed, not the code.",
    "code": ": the code is slower.",
    None: ".",
}


def sentences(known: Iterable[facts.Fact]) -> list[str]:
    return [sentence(fact) for fact in known]


def sentence(fact: facts.Fact) -> str:
    match fact:
        case facts.Remark():
            return fact.value
        case facts.Diagnosis():
            return diagnosis_sentences(fact)
        case facts.Clock():
            return capitalised(f"{clock_clause(fact)}, which is too little to account for it.")
        case facts.Loss(seconds, share, of_kernel_time):
            part = f"{share:.1%}" if share >= 0.001 else "under 0.1%"
            whole = "its kernel time" if of_kernel_time else "its time on the GPU"
            return f"Each run loses {quantity(seconds, 's')}, {part} of {whole}."
        case facts.Drift(good, clear):
            return f"It is a drift: the change built up over the runs after {good}, and was clear by {clear}."
        case facts.LearnedFrom(runs, last, base):
            stand_in = f"{base} has no run to compare with, so {last} stands in for it. " if base else ""
            few = ", so only large changes count" if runs < 5 else ""
            return (
                f"{stand_in}The history up to {last} has {counted(runs, 'run')} to learn the noise from{few}."
            )
        case facts.Stages(levels):
            return _stages(levels)
        case facts.Companion(subject, headline):
            return f"From the same run on, {subject}: {headline}."
        case facts.LostGain(runs, counts=True):
            return f"This undoes a gain that had lasted {runs} runs."
        case facts.LostGain(runs):
            return f"This is a return to the level of {runs} runs earlier."
        case facts.Turnover(_, [], share):
            return f"It had {share:.0%} of kernel time, and no new kernel runs in its place."
        case facts.Turnover(gone, new):
            if len(gone + new) > 2:
                return f"{_named(new)} took the place of {_named(gone)}."
            advice = "If it is one kernel under a new name, an [[alias]] joins the histories."
            return f"{gone[0]} no longer runs, and {new[0]} is new. {advice}"
        case facts.Succession([], new):
            return f"{_named(new)} did not run in it before."
        case facts.Succession(gone, new, ratio):
            takes = f", and {'take' if new[1:] else 'takes'} {factor(ratio)} as long" if ratio else ""
            return f"{_named(new)} {'run' if new[1:] else 'runs'} in place of {_named(gone)}{takes}."
        case facts.Alike(slower, kernels, least, most):
            by = f"by {factor(least)} to {factor(most)}"
            return (
                f"{slower} of {kernels} kernels slowed at once, {by}, with the same launches and resources."
            )
        case facts.SlowShapes(shapes, of):
            each = [
                f"{counted(blocks, 'block')} of {threads:,} threads ({factor(own)})"
                for blocks, threads, own in shapes
            ]
            return f"{len(shapes)} of its {of} launch shapes slowed: {_some(each)}."
        case facts.SlowRanks(ranks, of, slowest):
            which = f"rank{'s' * (len(ranks) > 1)} {_some([str(rank) for rank in ranks])}"
            hidden = "" if slowest in ranks else f", though rank {slowest} is slower still"
            return f"Of {of} ranks, it slowed on {which}{hidden}."
        case facts.Waited(straggler, waits):
            waited = "{1} for it in collectives, and waited {0} before".format(
                *(quantity(s, "s") for s in waits)
            )
            return f"Rank {straggler} is the straggler: the others wait {waited}."
        case facts.LargestLosses(rows):
            losses = [
                f"{name} ({'+' if old else 'new, '}{quantity(new - old, 's')})" for name, old, new in rows
            ]
            return f"The largest {'losses are' if rows[1:] else 'loss is'} in {joined(losses)}."
        case facts.ByRange(rows):
            ranges = (f"{name} {quantity(old, 's')} → {quantity(new, 's')}" for name, old, new in rows)
            return f"By range: {'; '.join(ranges)}."
        case facts.Inputs(operator, before, after):
            growth = sum(map(prod, after)) - sum(map(prod, before))
            verb = "changed" if operator or not growth else "grew" if growth > 0 else "shrank"
            return f"The inputs{f' of {operator}' if operator else ''} {verb} from {_sizes(before)} to {_sizes(after)}."
        case facts.SlowInputs(sizes, both):
            ends = "{} before and {} after".format(*(quantity(seconds, "s") for seconds in both))
            return f"The loss is in its calls on {_sizes(sizes)}, which took {ends}."
        case facts.GridsGrew(kernels, ratio):
            return f"The grids of {kernels} kernels grew, typically {factor(ratio)}, as with larger inputs."
        case facts.RunsIn(operators):
            return f"It runs in {_some(operators)}."
        case facts.SourceLine(line):
            return f"It is at line {line} of its source."
        case facts.Renamed(name):
            return f"It now runs as {name}."
        case facts.Widespread(slower, kernels, runs, neighbours) if neighbours:
            return f"{slower} of {kernels} kernels were slower for {runs} runs in a row, beside {_some(neighbours)}."
        case facts.Widespread(slower, kernels, runs):
            return (
                f"{slower} of {kernels} kernels were slower for {runs} runs in a row, while most kept "
                "their fastest launch and their resources, as happens when a GPU is shared."
            )
        case facts.Differs(aspect, before, after):
            return _DIFFERENCES[aspect].format(before, after)
        case facts.Launches((old, new), means):
            took = [quantity(seconds, "s") for seconds in means or ()]
            mean = " The mean launch took {} before and {} after.".format(*took) if took else ""
            return f"There are {'more' if new > old else 'fewer'} launches: {old:,} → {new:,}.{mean}"
        case facts.Straggler(rank, ranks, ratio):
            return f"Of {ranks} ranks, rank {rank} took {factor(ratio)} the others' mean."
        case facts.KernelTime(both):
            took = [quantity(seconds, "s") for seconds in both]
            return "The kernels themselves took {} before and {} after.".format(*took)
        case facts.Transfers(earlier, later):
            if earlier == later:
                return f"The transfers are the same as before: {_volume(*later)}."
            return f"The transfers went from {_volume(*earlier)} to {_volume(*later)}."
        case facts.Resource(name, old, new, unit):
            return capitalised(f"{name} {'rose' if new > old else 'fell'} from {old:,} to {new:,} {unit}.")
        case facts.SameResources(resources, occupancy):
            return _same_resources(resources, occupancy)
        case facts.Occupancies():
            return capitalised(f"{occupancy_clause(fact)}.")
        case facts.UnknownOccupancy(obstacle, target):
            return f"Occupancy is unknown, since {_OBSTACLES[obstacle].format(target)}."
        case facts.Instructions(None, old, new):
            return f"The code {'grew' if new > old else 'shrank'} from {old:,} to {new:,} instructions."
        case facts.Instructions(kind, old, new):
            return f"{kind} in the code {'rose' if new > old else 'fell'} from {old:,} to {new:,}."
        case facts.Atomics(lost, gained):
            if lost and gained:
                return f"Atomics changed: {_mnemonics(lost)} became {_mnemonics(gained)}."
            return f"The code {'lost' if lost else 'gained'} atomics: {_mnemonics(lost or gained)}."
        case facts.Changed(what, changes, unchanged):
            shown = short_revision if what == "revisions" else str
            moves = ", ".join(f"{name} {' → '.join(map(shown, ends))}" for name, ends in changes.items())
            rest = f" Unchanged: {', '.join(unchanged)}." if unchanged else ""
            return f"{what.capitalize()} changed: {moves}.{rest}"
        case facts.TornTrace(side, rows):
            return f"The {side} trace has {counted(rows, 'torn or impossible row')}, and may be incomplete."
        case facts.NodeFactors(factors):
            each = [f"by {own:.3f} on {node}" for node, own in factors.items()]
            return f"To take the nodes' speeds out, kernel times were divided {joined(each)}."
        case facts.SlowNode(node, ratio, since, benchmarks, runs):
            seen = f"{slower_by(ratio)} in {counted(runs, 'run')} of {_some(benchmarks)}"
            return f"From {since}, {node} was {seen}. They were back at their level on other nodes."
        case facts.Disturbed(run):
            return f"{run} was disturbed, as on a shared GPU."
        case facts.Rerun(pairs, ratio, cause, nodes, now):
            where = f" on {' and '.join(nodes)}" if nodes else ""
            again = (
                f"Run again{where} ({counted(pairs, 'pair')} of runs), the new build is at {factor(ratio)}"
            )
            level = f", which is at {factor(now)} of its earlier level there" if now else ""
            return f"{again} of the last good one{level}{_CAUSES[cause]}"
        case facts.OtherRunner(runner, result, ratio, ends):
            span = "from {} to {}".format(*ends) if ends else "over these revisions"
            return _OTHER_RUNNERS[result].format(runner=runner, span=span, ratio=factor(ratio))
        case facts.Gap(variant, reference, ratio, limit):
            return f"{variant} against {reference} is {factor(ratio)}; the limit is {factor(limit)}."
        case facts.FirstGap(ratio, run):
            return f"The ratio was {factor(ratio)} when it was first measured, at {run}."
        case facts.Symbols(own, reference, theirs):
            return f"The symbols are {own} and, in {reference}, {theirs}."
        case facts.Against(other_variant, inner):
            return f"{f'Against {other_variant}' if other_variant else 'Across it'}: {sentence(inner)}"


def _stages(levels: Sequence[tuple[float, str | None]]) -> str:
    first, when = levels[0]
    moves = [
        f"{'eased' if new < old else 'grew'} to {factor(new)} {since}"
        for (old, _), (new, since) in pairwise(levels)
    ]
    if len(moves) > _MOST_LISTED:
        moves[:-2] = [f"changed {len(moves) - 2} times"]
    began = f"It was {factor(first)} {when}" if when else f"It drifted to {factor(first)}"
    return f"{joined([began, *moves])}."


def _named(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_LISTED
    return joined([*names[:_MOST_LISTED], f"{more} more"] if more > 1 else names)


def _sizes(tensors: Sequence[Sequence[int]]) -> str:
    return _some([str(list(size)) for size in tensors])


def _volume(calls: int, size: int | None) -> str:
    if not size:
        return f"{calls:,}"
    return f"{calls:,} ({f'{number(size / 1e6)} MB' if size >= 1e4 else counted(size, 'byte')})"


def _mnemonics(counts: Mapping[str, int]) -> str:
    ranked = sorted(counts, key=lambda name: (-counts[name], name))
    names = [f"`{name}`" if counts[name] == 1 else f"{counts[name]:,} `{name}`" for name in ranked[:3]]
    rest = sum(counts[name] for name in ranked[3:])
    return joined([*names, f"{rest:,} more"] if rest else names)


def _same_resources(resources: Sequence[facts.Resource], occupancy: Occupancy | None) -> str:
    names = [f"registers ({r.after} {r.unit})" if r.name == "registers" else r.name for r in resources]
    names += [f"occupancy ({occupancy_level(occupancy)})"] if occupancy else []
    is_plural = len(names) > 1 or resources[0].name.endswith("s")
    return capitalised(f"{joined(names)} {'are' if is_plural else 'is'} unchanged.")
