"""The command line. Commands import what they need when they run, which keeps `--help` quick."""

import logging
import os
import sys
import traceback
from importlib import import_module

import typer

from kernelwatch.cli import grafana, notify
from kernelwatch.cli.options import EXIT_BAD_INPUT
from kernelwatch.cli.terminal import TerminalLog
from kernelwatch.ingest.errors import KernelwatchError

# In the order of `--help`. Each is the function of that name in the module of that name. A keyword ends in _.
_COMMANDS = """demo ingest import_ check incidents digest compare gate diff history ack accept exclude remove
    amend runs sql init doctor collect try_ serve tick bisect report metrics backfill prune"""

app = typer.Typer(
    help="Watch GPU kernel timings from rocprof and nsys. Start with: kernelwatch demo",
    epilog="Exit status: 0 fine, 1 a regression, 2 bad input or usage.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in _COMMANDS.split():
    app.command(name.removesuffix("_"))(getattr(import_module(f"{__name__}.{name}"), name))
app.add_typer(notify.app, name="notify")
app.add_typer(grafana.app, name="grafana")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"kernelwatch {version('kernelwatch')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version."),
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    log = logging.getLogger("kernelwatch")
    log.handlers, log.propagate = [TerminalLog()], False
    log.setLevel(logging.INFO)
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(arguments, prog_name="kernelwatch")
    except KernelwatchError as error:
        log.error(str(error))
        sys.exit(EXIT_BAD_INPUT)
    except OSError as error:
        log.error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        sys.exit(EXIT_BAD_INPUT)
    except Exception:
        # Such bytes are fine in a path, so they are not refused beforehand. No name or note can hold them.
        for argument in sys.argv[1:] if arguments is None else arguments:
            if (shown := argument.encode(errors="replace").decode()) != argument:
                log.error(f"{shown}: this argument is not valid UTF-8")
                sys.exit(EXIT_BAD_INPUT)
        # Python's own status for a crash is 1, which a CI gate would take for a regression.
        traceback.print_exc()
        sys.exit(os.EX_SOFTWARE)
