"""The list of commands that `kernelwatch --help` prints."""

from typing import TYPE_CHECKING

from typer.core import TyperGroup

if TYPE_CHECKING:
    from typer._click import Context, HelpFormatter

COMMANDS_BY_TASK = {
    "Get started": ("demo", "init", "doctor"),
    "Store runs": ("ingest", "import", "collect"),
    "See what got slower": ("check", "incidents", "report", "history", "diff", "digest", "runs", "sql"),
    "Act on an incident": ("ack", "accept", "bisect"),
    "Test a change before it merges": ("compare", "gate", "try"),
    "Correct or trim the store": ("exclude", "remove", "amend", "prune"),
    "Run unattended": ("serve", "tick", "notify", "metrics", "backfill", "grafana"),
}


class GroupedByTask(TyperGroup):
    """Typer groups commands only in its Rich layout, whose boxes and colours the other commands do without."""

    def format_commands(self, ctx: "Context", formatter: "HelpFormatter") -> None:
        width = max(map(len, self.commands))
        for task, names in COMMANDS_BY_TASK.items():
            with formatter.section(task):
                formatter.write_dl(
                    [(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names]
                )
