"""Columns that are not stored. One of them may be all that tells two machines or builds apart."""

from collections.abc import Iterator

import polars as pl

from kernelwatch.ingest.errors import InputError
from kernelwatch.ingest.history.sheet import Sheet, column_of, quoted
from kernelwatch.ingest.run import Group

# Headings that leave no doubt, by the column that they stand for. A host or a node may be one of a runner's many.
_MEANT = {
    **dict.fromkeys(("gpu", "gpuname", "gpumodel", "device", "devicename", "accelerator"), "runner"),
    **dict.fromkeys(("machine", "cluster", "platform", "hardware", "arch", "architecture"), "runner"),
    **dict.fromkeys(("compiler", "backend", "precision", "dtype"), "variant"),
}
_NUMBERED = r"(?i)^((gpu|cuda|hip|device)\W?)?\d{0,2}$"  # one of a machine's GPUs, or an empty cell


def mixed_sources(sheet: Sheet, rows: pl.DataFrame) -> Iterator[str]:
    """Refuses a run's value that would be the median of two machines or builds, and warns of a history that has two."""
    for column, heading in sheet.ignored.items():
        if not (meant := _MEANT.get(column_of(heading))):
            continue
        named = rows.filter(~pl.col(column).str.contains(_NUMBERED))
        remedy = f"add it to the {meant}'s name" if meant in sheet.headings else f"rename it {meant}"
        if clash := _first_clash(named, column, "run_id", "name"):
            raise InputError(
                sheet.path,
                f"line {clash[0]}: one run has the same metric for {clash[1]} in the column {heading!r}, which is "
                f"ignored; {remedy} to keep them apart, or delete it if they are repeats",
            )
        if clash := _first_clash(named, column, *Group._fields, "name"):
            yield (
                f"line {clash[0]}: one history has {clash[1]} in the column {heading!r}, which is ignored; "
                f"to keep them apart, undo this import and {remedy}"
            )


def differences(sheet: Sheet, repeats: pl.DataFrame) -> str:
    """What tells the rows apart whose median is stored, as the end of a warning."""
    clashes = [
        f"{heading!r} ({clash[1]})"
        for column, heading in sheet.ignored.items()
        if (clash := _first_clash(repeats, column, "run_id", "name"))
    ]
    if not clashes:
        return ""
    return (
        f"; the rows differ in {' and '.join(clashes)}; "
        "if they are not repeats, undo this import and rename that column runner or variant"
    )


def _first_clash(rows: pl.DataFrame, column: str, *keys: str) -> tuple[int, str] | None:
    """The first line whose cell differs from an earlier one with the same keys, and all the cells with those keys."""
    odd = rows.filter(pl.col(column) != pl.col(column).first().over(keys)).head(1)
    if odd.is_empty():
        return None
    alike = rows.join(odd, keys, "semi", maintain_order="left")
    return odd["line"][0], quoted(alike[column].unique(maintain_order=True).to_list(), most=4)
