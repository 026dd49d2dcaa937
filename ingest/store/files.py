"""Writing into a store so that a file appears whole or not at all, and stays after a crash."""

import errno
import fcntl
import os
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from kernelwatch.ingest.store.scratch import is_alive, own_name, scratch_folder

_CLAIM_TRIES = 8
_CLAIM_PAUSE_SECONDS = 0.05
_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS)


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


class StoreFiles:
    """What is created takes the group and permissions of the store's folder, so that a group can share it."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def _share(self, path: Path, mask: int = 0o2777) -> None:
        root = self.root.stat()
        if path.stat().st_gid != root.st_gid:
            with suppress(OSError):
                os.chown(path, -1, root.st_gid)
        path.chmod(root.st_mode & mask)

    def folder(self, *parts: str) -> Path:
        path = self.root
        for part in parts:
            path /= part
            if not path.is_dir():
                with suppress(FileExistsError):
                    path.mkdir()
                    self._share(path)
                    sync(path.parent)
        return path

    @contextmanager
    def temporary_folder(self) -> Iterator[Path]:
        with scratch_folder(self.folder("tmp")) as path:
            self._share(path)
            yield path

    def has_room(self, size: int) -> bool:
        """Found out by writing, since a quota does not show in the free space."""
        try:
            with self._draft(os.urandom(size)):
                return True
        except OSError as error:
            if is_disk_full(error):
                return False
            raise

    def seal(self, path: Path) -> None:
        self._share(path, 0o444)
        sync(path)

    def create(self, path: Path, content: bytes) -> bool:
        """False if the file exists. Of several processes exactly one succeeds, with no lock."""
        with self._draft(content) as draft:
            try:
                os.link(draft, path)
            except FileExistsError:
                return False
            except OSError as error:
                if error.errno not in _NO_HARD_LINKS:
                    raise
                if path.exists():
                    return False
                draft.rename(path)
        sync(path.parent)
        return True

    def replace(self, path: Path, content: bytes) -> None:
        with self._draft(content) as draft:
            draft.replace(path)
        sync(path.parent)

    @contextmanager
    def _draft(self, content: bytes) -> Iterator[Path]:
        with self.temporary_folder() as folder:
            draft = folder / "draft"
            draft.write_bytes(content)
            self.seal(draft)
            yield draft

    @contextmanager
    def lock(self, name: str, *, wait: bool = True) -> Iterator[bool]:
        """Yields False if another process holds the lock and `wait` is off.

        On a network file system it may hold only among the processes of one host. So a lock may save
        work, but the record must be right without it.
        """
        path = self.folder("locks") / name
        with ExitStack() as stack:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
            stack.callback(os.close, descriptor)
            with suppress(OSError):
                self._share(path, 0o666)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                held = True
            except BlockingIOError:
                held = False
            except OSError:
                held = stack.enter_context(_claim(path, wait))
            yield held


@contextmanager
def _claim(lock: Path, wait: bool) -> Iterator[bool]:
    """In place of `flock`: whoever has put down a claim, and then sees no other, holds the lock."""
    own = lock.with_name(f"{lock.name}@{own_name()}")
    try:
        for _ in count() if wait else range(_CLAIM_TRIES):
            own.touch()
            if not _is_contested(lock, own):
                yield True
                return
            own.unlink()
            time.sleep(random.uniform(0, _CLAIM_PAUSE_SECONDS))
        yield False
    finally:
        own.unlink(missing_ok=True)


def _is_contested(lock: Path, own: Path) -> bool:
    """Another host's claim does not count, since nothing would tell when its process has died."""
    for path in lock.parent.iterdir():
        name, _, claimant = path.name.rpartition("@")
        if name == lock.name and path != own:
            if alive := is_alive(claimant):
                return True
            if alive is False:
                path.unlink(missing_ok=True)
    return False


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some network file systems cannot sync a folder.
        if not (path.is_dir() and error.errno in (errno.EINVAL, errno.ENOTSUP)):
            raise
    finally:
        os.close(descriptor)
