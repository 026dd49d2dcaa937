"""`--comment`, for `compare` and `gate`."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kernelwatch import forges
from kernelwatch.dashboards.comparison import error_as_markdown
from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import DEFAULT_NAME, Group
from kernelwatch.workspace import log


@contextmanager
def commenting(is_wanted: bool, *group: str | None) -> Iterator[Callable[[str], None]]:
    """Yields a function that keeps Markdown in the section of this benchmark, runner and variant."""
    forge = forges.from_environment(os.environ) if is_wanted else None
    section = str(Group(*(name or DEFAULT_NAME for name in group)))

    def keep(markdown: str) -> None:
        try:
            if forge:
                log.info(f"the comment is at {forge.keep(section, markdown)}")
        except forges.ForgeError as error:  # the exit status stays the verdict's
            log.warning(str(error))

    try:
        yield keep
    except KernelwatchError as error:  # or the verdict on the last push would seem to hold for this one
        keep(error_as_markdown(section, str(error)))
        raise
