"""The command line. Commands import what they need when they run, which keeps `--help` quick."""

import logging
import os
import sys
import traceback
from importlib import import_module
from itertools import chain
from keyword import iskeyword

import typer

from kernelwatch.cli.options import EXIT_BAD_INPUT
from kernelwatch.cli.overview import COMMANDS_BY_TASK, GroupedByTask
from kernelwatch.cli.terminal import TerminalLog
from kernelwatch.ingest.errors import KernelwatchError

app = typer.Typer(
    cls=GroupedByTask,
    help="Watch GPU kernel timings from rocprof and nsys. Start with: kernelwatch demo",
    epilog="kernelwatch COMMAND --help gives its options. Exit status: 0 fine, 1 a regression, 2 an error.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
# A command is the function of its name in the module of its name, or that module's own `app`.
for command in chain(*COMMANDS_BY_TASK.values()):
    name = f"{command}_" if iskeyword(command) else command
    module = import_module(f"{__name__}.{name}")
    if hasattr(module, "app"):
        app.add_typer(module.app, name=command)
    else:
        app.command(command)(getattr(module, name))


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
