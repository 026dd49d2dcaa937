"""Telling a URL from a local path, once `Path` has made "s3://bucket" into "s3:/bucket"."""

import os
import re
from pathlib import Path

from kernelwatch.ingest.errors import KernelwatchError

_SCHEME = re.compile(r"[A-Za-z][\w+.@:-]*:")  # or a host, as scp writes it


def url_scheme(path: Path) -> str | None:
    """Any part counts, since a path from the configuration has that file's folder before it.

    A folder with such a name is taken for what it is by whoever works in it.
    """
    for folder in reversed([path, *path.parents]):
        if _SCHEME.fullmatch(folder.name) and not Path.cwd().is_relative_to(os.path.realpath(folder)):
            return folder.name
    return None


def require_local(path: Path, what: str) -> None:
    """The error quotes only the scheme, since the rest of a URL can hold a password."""
    if scheme := url_scheme(path):
        remedy = "give a path on a local or mounted file system"
        raise KernelwatchError(f"{what} cannot be at a URL ({scheme.rpartition('@')[2]}//…); {remedy}")
