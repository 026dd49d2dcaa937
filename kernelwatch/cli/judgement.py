"""What `compare`, `gate` and `try` do with their result."""

from kernelwatch.cli.options import EXIT_BAD_INPUT, EXIT_REGRESSION
from kernelwatch.cli.output import Format, print_json, print_rows
from kernelwatch.judgement import Judgement


def print_judgement(judgement: Judgement, output: Format) -> None:
    if output in (Format.TABLE, Format.MARKDOWN):
        print(judgement.text if output is Format.TABLE else judgement.markdown, end="", flush=True)
    elif output is Format.JSON:
        print_json(judgement.records)
    elif rows := judgement.records:
        print_rows(list(rows[0]), [list(row.values()) for row in rows], output)


def status_of(judgement: Judgement) -> int:
    if judgement.fails:
        return EXIT_REGRESSION
    return 0 if judgement.is_whole else EXIT_BAD_INPUT
