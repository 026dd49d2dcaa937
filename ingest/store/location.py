"""Where a store may be, and how a command names it."""

import os
import re
import shlex
from pathlib import Path

from kernelwatch.ingest.errors import KernelwatchError

DEFAULT_STORE = Path(".kernelwatch")
_SCHEME = re.compile(r"[A-Za-z][\w+.@:-]*:")  # or a host, as scp writes it


def store_option(store: Path) -> str:
    """What to append to a command that someone will paste, so that it finds this store from any folder."""
    return "" if store.absolute() == DEFAULT_STORE.absolute() else path_option("--store", store)


def path_option(flag: str, path: Path) -> str:
    """Links are not followed, since a link's name may hold on more machines than its target's."""
    return f" {flag} {shlex.quote(str(path.absolute()).encode(errors='replace').decode())}"


def url_scheme(path: Path) -> str | None:
    """The scheme of a URL that `Path` has mangled, as "s3://bucket" into "s3:/bucket".

    Any part counts, since a path from the configuration has that file's folder before it.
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
