"""Running the command line, in this process or another."""

import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass

import pytest
from typer.main import get_command

from kernelwatch.cli import app, main

COMMAND = [sys.executable, "-m", "kernelwatch"]


@dataclass
class Result:
    code: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


class Cli:
    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *arguments, expect=0):
        self._capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        result = Result(stop.value.code, *self._capsys.readouterr())
        assert result.code in ((0, 1) if expect is None else (expect,)), result.err + result.out
        return result

    def sql(self, query, *options):
        return [tuple(row.values()) for row in self("sql", query, "--format", "json", *options).json()]

    def findings(self, *options):
        return self("check", "--format", "json", *options, expect=None).json()


class Process(subprocess.Popen):
    def __exit__(self, error, *details):
        # Popen waits without limit, which would turn a failed test into a suite that hangs.
        if error:
            self.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.wait(20)
            self.kill()
        super().__exit__(error, *details)


def spawn(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return Process([*COMMAND, *map(str, arguments)], **(pipes | options))


def commands(group=None, prefix=""):
    """Each command's name, with its flags."""
    found = {}
    for name, command in (group or get_command(app)).commands.items():
        if hasattr(command, "commands"):
            found |= commands(command, f"{name} ")
        else:
            flags = [
                flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)
            ]
            found[prefix + name] = [flag for flag in flags if flag.startswith("--")]
    return found
