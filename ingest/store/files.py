"""Writing into a store so that a file appears whole or not at all, and stays after a crash."""

import errno
import fcntl
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_TEMPORARY_PREFIX = "kw-"
_ABANDONED_AFTER_SECONDS = 6 * 3600
_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS)


class StoreFiles:
    """What is created takes the permissions of the store's folder, so that a group can share it."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @property
    def _mode(self) -> int:
        return self.root.stat().st_mode & 0o2777

    def folder(self, *parts: str) -> Path:
        path = self.root
        for part in parts:
            path /= part
            if not path.is_dir():
                with suppress(FileExistsError):
                    path.mkdir()
                    path.chmod(self._mode)
                    sync(path.parent)
        return path

    @contextmanager
    def temporary_folder(self) -> Iterator[Path]:
        path = self.folder("tmp") / f"{_TEMPORARY_PREFIX}{uuid.uuid4().hex}"
        path.mkdir()
        try:
            path.chmod(self._mode)
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)

    def seal(self, path: Path) -> None:
        path.chmod(self._mode & 0o444)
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

        Where the file system has no `flock`, this yields True without locking. So a lock may save
        work, but the record must be right without it.
        """
        path = self.folder("locks") / name
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            with suppress(OSError):
                os.fchmod(descriptor, self._mode & 0o666)
            held = True
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except OSError as error:
                held = not isinstance(error, BlockingIOError)
            yield held
        finally:
            os.close(descriptor)

    def sweep(self) -> None:
        """Remove what killed writers left behind."""
        for path in (self.root / "tmp").glob(f"{_TEMPORARY_PREFIX}*"):
            with suppress(OSError):
                if time.time() - path.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    shutil.rmtree(path)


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
