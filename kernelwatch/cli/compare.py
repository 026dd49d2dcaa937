"""`compare`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from kernelwatch.cli import options
from kernelwatch.cli.options import EXIT_REGRESSION, open_workspace
from kernelwatch.cli.output import Format, print_json, print_rows
from kernelwatch.monitors.evidence.formatting import counted, factor, markdown_text, one_line, quantity
from kernelwatch.monitors.evidence.wording import sentences

if TYPE_CHECKING:
    from kernelwatch.monitors.comparing.comparison import Comparison
    from kernelwatch.monitors.comparing.differences import Difference
    from kernelwatch.monitors.measuring.runs import RunInfo

_KEYS = "subject kind verdict before after unit ratio time_lost_s regression"
_COLUMNS = ("verdict", "subject", "before", "after", "ratio")
_MOST_ROWS_IN_A_COMMENT = 30  # keeps it within a forge's limit on length
_SIDE = "A trace file, a run's folder, a run id, a revision or a variant."


def compare(
    before: Annotated[str, typer.Argument(help=_SIDE)],
    after: Annotated[str, typer.Argument(help=_SIDE)],
    benchmark: options.Benchmark = None,
    runner: options.Runner = None,
    variant: options.Variant = None,
    output: options.OutputFormat = Format.TABLE,
    store: options.Store = None,
    config: options.Config = None,
) -> None:
    """Set two runs side by side, and exit 1 on a regression.

    kernelwatch compare main/ branch/ --format markdown
    """
    from kernelwatch.compare import compare_named
    from kernelwatch.workspace import log

    comparisons = compare_named(open_workspace(store, config), before, after, (benchmark, runner, variant))
    rows = []
    for comparison in comparisons:
        old, new = comparison.before[-1], comparison.after[-1]
        if not old.is_comparable_to(new):
            log.warning(
                f"{before} and {after} differ in GPU or in the way of timing, which alone can explain a change"
            )
        if not comparison.is_judged:
            log.warning(
                f"{new.group}: {after} was disturbed, as on a shared GPU, and is not judged; measure it again"
            )
        for difference in comparison.differences:
            context = comparison.context if difference.verdict != "same" else []
            row = {key: getattr(difference, key) for key in _KEYS.split()}
            rows.append(row | {"evidence": sentences([*difference.evidence, *context])} | new.group._asdict())
        if output in (Format.TABLE, Format.MARKDOWN):
            (_print_table if output is Format.TABLE else _print_markdown)(comparison)
    if output is Format.JSON:
        print_json(rows)
    elif output is Format.CSV and rows:
        print_rows(list(rows[0]), [list(row.values()) for row in rows], output)
    if any(row["regression"] for row in rows):
        raise typer.Exit(EXIT_REGRESSION)


def _print_table(comparison: "Comparison") -> None:
    print("\n".join(map(one_line, [_title(comparison), *sentences(comparison.context)])), end="\n\n")
    print_rows(_COLUMNS, [_cells(difference) for difference in comparison.differences], Format.TABLE)
    for difference in comparison.differences:
        if difference.regression and difference.evidence:
            print("\n" + "\n  - ".join(map(one_line, [difference.subject, *sentences(difference.evidence)])))
    print()


def _print_markdown(comparison: "Comparison") -> None:
    changed = [difference for difference in comparison.differences if difference.verdict != "same"]
    print(f"### {markdown_text(_title(comparison))}\n")
    if comparison.context:
        print(markdown_text(" ".join(sentences(comparison.context))), end="\n\n")
    if shown := changed[:_MOST_ROWS_IN_A_COMMENT]:
        print_rows(
            (*_COLUMNS, "evidence"),
            [(*_cells(d), " ".join(sentences(d.evidence))) for d in shown],
            Format.MARKDOWN,
        )
        print()
    left_out = (
        f" {len(changed) - len(shown)} smaller changes are not shown." if len(changed) > len(shown) else ""
    )
    print(f"{counted(len(comparison.differences) - len(changed), 'subject')} unchanged.{left_out}\n")


def _title(comparison: "Comparison") -> str:
    old, new = comparison.before[-1].group, comparison.after[-1].group

    def side(runs: Sequence["RunInfo"]) -> str:
        name = runs[-1].name if old == new else f"{runs[-1].group} at {runs[-1].name}"
        return name + (f" ({len(runs)} runs)" if len(runs) > 1 else "")

    count = sum(difference.regression for difference in comparison.differences)
    where = f"{new}: " if old == new and str(new) != "default" else ""
    result = (
        counted(count, "regression") if count else "no regression" if comparison.is_judged else "not judged"
    )
    return f"{where}{side(comparison.before)} → {side(comparison.after)}: {result}"


def _cells(difference: "Difference") -> list[str]:
    values = [
        quantity(value, difference.unit) if value else "" for value in (difference.before, difference.after)
    ]
    return [
        difference.verdict,
        difference.subject,
        *values,
        factor(difference.ratio) if difference.ratio else "",
    ]
