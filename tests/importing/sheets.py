"""Sheets of history, and what a store has of them."""

from datetime import datetime, timedelta
from pathlib import Path

HEADER = "time,revision,benchmark,metric,value,unit,runner"


def write(rows, header=HEADER, name="history.csv", encoding="utf-8"):
    Path(name).write_bytes("".join(f"{line}\n" for line in (header, *rows)).encode(encoding))
    return Path(name)


def nights(*levels_ms, revisions=(), metric="solve", benchmark="bench", first=datetime(2025, 3, 1, 2)):
    """A row for each level. The revisions are v0, v1 and so on."""
    revisions = revisions or [f"v{night}" for night in range(len(levels_ms))]
    return [
        f"{first + timedelta(days=night)},{revisions[night]},{benchmark},{metric},{level},ms,gpu"
        for night, level in enumerate(levels_ms)
    ]


def stored(cli):
    return cli.sql(
        "SELECT revision, name, value FROM runs JOIN metrics USING (run_id) ORDER BY started_at, 1, 2"
    )
