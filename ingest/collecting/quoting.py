"""Putting values into shell scripts."""

import re
from shlex import quote

_VARIABLE = r"\$[A-Za-z_]\w*|\$\{[A-Za-z_]\w*\}"


def folder(path: str) -> str:
    """Literal, apart from a leading `~`."""
    return '"$HOME"' + quote(path[1:] or "/") if path == "~" or path.startswith("~/") else quote(path)


def expandable(path: str, *, glob: bool = False) -> str:
    """Literal, apart from a leading `~`, `$VARIABLES` and, in a glob, its wildcards."""
    special = _VARIABLE + (r"|[*?]+|\[[\w!.-]+\]" if glob else "")
    parts = re.split(f"({special})", re.sub(r"^~(?=/|$)", "$HOME", path), flags=re.ASCII)
    return "".join(
        (f'"{part}"' if part[0] == "$" else part) if index % 2 else quote(part)
        for index, part in enumerate(parts)
        if part
    )


def here_document(text: str) -> str:
    """A redirection that feeds a command exactly `text`, whatever it holds."""
    delimiter = "END"
    while delimiter in text.splitlines():
        delimiter += "_"
    return f"<<'{delimiter}'\n{text.rstrip()}\n{delimiter}"


def variable_name(build: str) -> str:
    return re.sub(r"\W", "_", build).upper()
