"""Following a page of the manual as its reader would."""

import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import textwrap
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_BLOCK = re.compile(
    r"^(?P<demo> *<!-- demo -->\n)?(?P<fence> *```+)(?P<language>\w*)\n(?P<text>.*?)^(?P=fence)$",
    re.DOTALL | re.MULTILINE,
)
_FILE_NAME = re.compile(r"(?:#!.*\n)?(?:#|//|--) (?P<add>[Aa]dd to )?(?P<name>[\w./-]*[./][\w-]+|Makefile)\n")
# A command goes on after a backslash, and to the end of a here-document.
_COMMAND = re.compile(r"^\$ (.*<<'?EOF'?.*\n(?:.*\n)*?EOF|(?:.*\\\n)*.*)\n", re.MULTILINE)
_JUDGING_COMMAND = re.compile(r"kernelwatch (check|compare|gate|try)\b")


@dataclass
class Block:
    language: str
    text: str
    is_demo: bool


def blocks_of(text):
    return [
        Block(found["language"], textwrap.dedent(found["text"]), bool(found["demo"]))
        for found in _BLOCK.finditer(text)
    ]


def matches(shown, printed):
    """`...` is any lines, or any text within a line. Blank lines and the width of spaces do not count."""
    wanted, got = (
        [" ".join(line.split()) for line in text.splitlines() if line.strip()] for text in (shown, printed)
    )

    @cache
    def rest_matches(w, g):
        if w == len(wanted):
            return g == len(got)
        if wanted[w] == "...":
            return any(rest_matches(w + 1, later) for later in range(g, len(got) + 1))
        pattern = ".*".join(map(re.escape, wanted[w].split("...")))
        return g < len(got) and bool(re.fullmatch(pattern, got[g])) and rest_matches(w + 1, g + 1)

    return rest_matches(0, 0)


class Reader:
    """Does what a page says, block by block. Leaving the `with` ends what was started with `&`.

    `replace` changes the page's text first, such as a port for a free one. `failing` holds parts of
    commands that may fail although the page does not show it.
    """

    def __init__(self, page, folder, env=None, replace=None, failing=()):
        self.page, self.folder, self._failing = Path(page), Path(folder), failing
        self.env = {**os.environ, "TZ": "UTC", "COLUMNS": "200", **(env or {})}
        self.env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), self.env["PATH"]])
        text = self.page.read_text()
        for old, new in (replace or {}).items():
            assert old in text, f"{self.page.name} does not say {old}"
            text = text.replace(old, str(new))
        self.blocks = blocks_of(text)
        self.status = 0
        self._process_groups = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for group in self._process_groups:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)

    def follow(self, until=None):
        """Goes on to the page's end, or stops before the next block that holds the text `until`."""
        while self.blocks and not (until and until in self.blocks[0].text):
            self.step()
        assert self.blocks or not until, f"no block of {self.page.name} that is left holds {until}"

    def step(self):
        """Does the next block, and returns what its commands printed."""
        block = self.blocks.pop(0)
        if block.language == "console":
            return self._follow_console(block.text)
        if named := _FILE_NAME.match(block.text):
            file = self.folder / named["name"]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text((file.read_text() if named["add"] else "") + block.text)
        return ""

    def run(self, command):
        """Runs a command in the reader's shell, and returns all that it printed. See `status`."""
        with tempfile.TemporaryDirectory() as scratch:
            output, state = Path(scratch, "output"), Path(scratch, "state")
            keep_state = shlex.quote(f"env -0 > {shlex.quote(str(state))}")
            script = f"set -a; trap {keep_state} EXIT; (exit {self.status})\n{command}\n"
            with output.open("w") as file:
                shell = subprocess.Popen(
                    ["bash", "-c", script],
                    cwd=self.folder,
                    env=self.env,
                    stdin=subprocess.DEVNULL,
                    stdout=file,
                    stderr=file,
                    start_new_session=True,
                )
            self._process_groups.append(shell.pid)
            self.status = shell.wait()
            try:
                os.killpg(shell.pid, 0)
            except ProcessLookupError:  # It left nothing running, so its id may be used again.
                self._process_groups.pop()
            self.env = dict(entry.split("=", 1) for entry in state.read_text().split("\0") if entry)
            self.folder = Path(self.env["PWD"])
            return output.read_text()

    def _follow_console(self, text):
        before, *rest = _COMMAND.split(text)
        assert rest and not before, f"{self.page.name}: a console block must start with a command:\n{text}"
        commands, everything = rest[::2], ""
        for command, shown, following in zip(commands, rest[1::2], [*commands[1:], ""], strict=True):
            printed = self.run(command)
            story = f"{self.page.name}: exit status {self.status} from\n$ {command}\n{printed}"
            assert matches(shown, printed), f"{story}\nbut the page shows\n{shown}"
            assert "Traceback (most recent call last)" not in printed, story
            assert self.status == 0 or self._may_fail(command, shown, following), story
            everything += printed
        return everything

    def _may_fail(self, command, shown, following):
        shows_regression = self.status == 1 and _JUDGING_COMMAND.match(command) and shown.strip(". \n")
        shows_error = re.search(r"^error: ", shown, re.MULTILINE)
        is_expected = any(part in command for part in self._failing)
        return shows_regression or shows_error or following == "echo $?" or is_expected


def follow_demo_blocks(page, folder, **options):
    """Runs the blocks marked `<!-- demo -->`, and returns how many there are.

    The demo's store is made as `.kernelwatch` in `folder`, unless a copy of it is there already.
    """
    with Reader(page, folder, **options) as reader:
        reader.blocks = [block for block in reader.blocks if block.is_demo]
        count = len(reader.blocks)
        if count and not Path(folder, ".kernelwatch").exists():
            printed = reader.run("kernelwatch demo --store .kernelwatch")
            assert reader.status == 0, printed
        reader.follow()
    return count
