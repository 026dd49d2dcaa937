"""Tables for a terminal."""

from collections.abc import Container, Sequence

from kernelwatch.monitors.evidence.formatting import one_line


def aligned(columns: Sequence[str], rows: Sequence[Sequence[str]], right: Container[int] = ()) -> list[str]:
    """A table's lines. No cell is wrapped or cut, so that a name can be copied and a pipe loses nothing."""
    cells = [[one_line(cell) for cell in row] for row in (columns, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.rjust if index in right else str.ljust for index in range(len(columns))]
    return [
        "  ".join(pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)).rstrip()
        for line in (cells[0], ["-" * width for width in widths], *cells[1:])
    ]
