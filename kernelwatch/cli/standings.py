"""What `compare`, `gate` and `try` do with their result."""

from collections.abc import Sequence

from kernelwatch.cli.options import EXIT_BAD_INPUT, EXIT_REGRESSION
from kernelwatch.cli.output import Format, print_json, print_rows
from kernelwatch.dashboards.comparison import as_markdown, as_text
from kernelwatch.forges import Forge, ForgeError
from kernelwatch.monitors.comparing.suite import Standing, as_records
from kernelwatch.workspace import log


def print_standings(before: str, after: str, standings: Sequence[Standing], output: Format) -> None:
    if output is Format.TABLE:
        print(as_text(before, after, standings), end="", flush=True)
    elif output is Format.MARKDOWN:
        print(as_markdown(before, after, standings), end="", flush=True)
    elif output is Format.JSON:
        print_json(as_records(standings))
    elif rows := as_records(standings):
        print_rows(list(rows[0]), [list(row.values()) for row in rows], output)


def keep_comment(forge: Forge, section: str, markdown: str) -> None:
    """A forge that refuses is only warned of, so that the exit status stays the verdict's."""
    try:
        log.info(f"the comment is at {forge.keep(section, markdown)}")
    except ForgeError as error:
        log.warning(str(error))


def exit_status(standings: Sequence[Standing]) -> int:
    if any(own.fails for own in standings):
        return EXIT_REGRESSION
    return EXIT_BAD_INPUT if any(own.verdict == "not judged" for own in standings) else 0
