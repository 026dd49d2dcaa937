"""Files and folders that are named after their process, so that those of a killed one can be told."""

import re
import shutil
import socket
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kernelwatch.ingest.store.owner import Owner

_NAME = re.compile(r"kw-(?:(?P<place>[0-9a-f]{8})-(?P<pid>\d{1,9})-(?P<born>\d*)-)?[0-9a-f]{32}")
_ABANDONED_AFTER_SECONDS = 6 * 3600


def own_name() -> str:
    me = Owner.me()
    return f"kw-{_place()}-{me.pid}-{me.born or ''}-{uuid.uuid4().hex}"


def is_alive(name: str) -> bool | None:
    """Whether the process that chose this name still runs; None if that cannot be seen from here."""
    match = _NAME.fullmatch(name)
    if not match or match["place"] != _place():
        return None
    return not Owner(socket.gethostname(), int(match["pid"]), match["born"] or None).is_known_dead()


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Also removes what killed processes left in `parent`."""
    _sweep(parent)
    path = parent / own_name()
    path.mkdir(0o700)
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def _sweep(parent: Path) -> None:
    for path in parent.glob("kw-*"):
        with suppress(OSError):
            if _is_abandoned(path):
                # Moved first: a writer that was only suspended must not rename half a run into the record.
                shutil.rmtree(path.rename(parent / own_name()))


def _is_abandoned(path: Path) -> bool:
    if (alive := is_alive(path.name)) is not None:
        return not alive
    return bool(_NAME.fullmatch(path.name)) and time.time() - path.stat().st_mtime > _ABANDONED_AFTER_SECONDS


def _place() -> str:
    """Where process ids mean the same. Containers can share a host's name, but not its ids."""
    namespace = 0
    with suppress(OSError):
        namespace = Path("/proc/self/ns/pid").stat().st_ino
    return f"{zlib.crc32(f'{socket.gethostname()} {namespace}'.encode()):08x}"
