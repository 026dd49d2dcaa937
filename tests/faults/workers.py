"""Commands in processes of their own, forked from one that has done the imports."""

import ctypes
import fcntl
import multiprocessing
import os
import pkgutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import kernelwatch
from kernelwatch.cli import main
from tests.support.cli import Result
from tests.support.needs import program, unavailable

_CLONE_FS, _CLONE_NEWNS = 0x200, 0x20000
FORKS = multiprocessing.get_context("forkserver")
# All of them, since a worker that has become another user may be unable to read the installation.
_OWN = [
    m.name for m in pkgutil.walk_packages(kernelwatch.__path__, "kernelwatch.") if "__main__" not in m.name
]
FORKS.set_forkserver_preload(
    [
        "pytest",
        "importlib.readers",
        "encodings.unicode_escape",
        "encodings.idna",
        "encodings.utf_8_sig",
        *_OWN,
    ]
)


class Worker:
    """`prepare` holds functions that it calls first."""

    def __init__(self, *arguments, prepare=()):
        self._output = Path(tempfile.mkdtemp(prefix="output-", dir=Path.cwd()))
        for name in ("out", "err"):
            (self._output / name).touch()
        details = [str(argument) for argument in arguments], prepare, self._output, dict(os.environ)
        self.process = FORKS.Process(target=_work, args=details, daemon=True)
        self.process.start()

    def said(self, stream="err"):
        return (self._output / stream).read_text()

    def wait(self):
        self.process.join()
        return Result(self.process.exitcode, self.said("out"), self.said())


def run(*arguments, prepare=(), expect=0):
    result = Worker(*arguments, prepare=prepare).wait()
    assert result.code in ((0, 1, 2) if expect is None else (expect,)), result.err + result.out
    assert "Traceback" not in result.err, result.err
    return result


def _work(arguments, prepare, output, environment):
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    for stream, name in ((sys.stdout, "out"), (sys.stderr, "err")):
        os.dup2(os.open(output / name, os.O_WRONLY), stream.fileno())
    for step in prepare:
        step()
    main(arguments)


def break_flock(code):
    """With no error code, every lock is granted, as when each process is on another host of a `localflock` mount."""

    def flock(*_):
        if code:
            raise OSError(code, os.strerror(code))

    fcntl.flock = flock


def become(user, groups, umask):
    os.setgroups(groups)
    os.setgid(user)
    os.setuid(user)
    os.umask(umask)


def need_root():
    if os.geteuid():
        unavailable("needs root")


@contextmanager
def mounted(script):
    """Yields the id of a process that has run `script` in a mount namespace of its own."""
    need_root()
    command = [program("unshare"), "--mount", "sh", "-ec", f"{script}; echo mounted; read _"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            unavailable("needs the right to mount")
        yield holder.pid


def enter_mounts(pid):
    libc, folder = ctypes.CDLL(None), Path.cwd()
    assert libc.unshare(_CLONE_FS) == 0
    assert libc.setns(os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY), _CLONE_NEWNS) == 0
    os.chdir(folder)
