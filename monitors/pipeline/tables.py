"""The tables that the monitors add to the catalog, besides `findings`."""

from kernelwatch.ingest.store.database import table
from kernelwatch.ingest.store.schema import GROUP_COLUMNS
from kernelwatch.monitors.measuring.kinds import KIND_NAMES

_SUBJECT = f"""
    kind VARCHAR One of {KIND_NAMES}.
    subject VARCHAR "kernel time", or the range, operator, kernel, transfer direction or printed figure."""
_POINT = f"""run_id VARCHAR The run.{_SUBJECT}
    value DOUBLE What was judged. For a kernel, its steady time on the slowest rank.
    baseline DOUBLE The value to expect as of this run, had no open finding happened.
    ratio DOUBLE The value against the baseline. Above 1 is worse.
    unit VARCHAR The unit of value and baseline.
    speed_index DOUBLE For a kernel, its time per launch with shapes held fixed, relative to its first run."""

HISTORY = table("history", "One row for each watched subject of each judged run.", _POINT)
SERIES = table(
    "series", "The rows of history for each group's latest undisturbed run.", f"{GROUP_COLUMNS}\n{_POINT}"
)
VARIANT_RATIOS = table(
    "variant_ratios",
    "One row for each subject and run of each configured pair of variants.",
    f"""{GROUP_COLUMNS}
    reference VARCHAR The variant that it is held against.{_SUBJECT}
    run_id VARCHAR The variant's run.
    reference_run_id VARCHAR The reference's run.
    value DOUBLE The variant's value.
    reference_value DOUBLE The reference's value. For a kernel, what the same launches take at the reference's speed.
    unit VARCHAR The unit of both.
    ratio DOUBLE Above 1, the variant is worse.""",
)
MEMBERS = table(
    "internal.members",
    "Each benchmark's warning and critical findings, before they are gathered into incidents.",
    "benchmark VARCHAR The benchmark.\nmembers BLOB The findings.",
)
JOINED = table(
    "internal.joined",
    "The entries of conclusions/ that findings and incidents have taken into account.",
    "name VARCHAR The entry.",
)
RAISED = table(
    "internal.raised",
    "Each group's findings, before acknowledgements and other runners are taken into account.",
    f"{GROUP_COLUMNS}\nfindings BLOB The findings.",
)
