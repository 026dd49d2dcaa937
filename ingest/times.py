"""Times as people write them."""

from datetime import datetime

from kernelwatch.ingest.errors import KernelwatchError
from kernelwatch.ingest.run import in_utc


def parse_iso_time(what: str, text: str) -> datetime:
    """In UTC, without a zone. `what` is the option or argument that the text was given for."""
    try:
        return in_utc(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        raise KernelwatchError(f"{what} {text}: not an ISO time such as 2026-03-01T02:00:00+01:00") from None
