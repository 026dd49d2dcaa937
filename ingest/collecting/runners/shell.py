"""A shell on a runner: here, or through the system's `ssh`."""

import tarfile
import tempfile
from pathlib import Path, PurePosixPath
from shutil import copyfileobj
from typing import IO

from kernelwatch.ingest.collecting import quoting
from kernelwatch.ingest.collecting.processes import CommandError, Processes, last_words
from kernelwatch.ingest.collecting.settings import Runner

_SSH_OPTIONS = ("-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=20", "-o", "ServerAliveInterval=15")
_ANSWER_SECONDS = 120  # a busy login node is slow, but not this slow
_FETCH_SECONDS = 2 * 3600  # gigabytes of traces over a slow link
# Login scripts often print a greeting, which this sets apart from the answer.
_MARK = b"kernelwatch-answers\n"


class Shell:
    """Raises a `CommandError` when the runner cannot be reached or a script fails."""

    def __init__(self, runner: Runner, processes: Processes) -> None:
        ssh = ["ssh", *runner.ssh_args, *_SSH_OPTIONS, runner.host] if runner.host else []
        self._command = [*ssh, "sh", "-s"]
        self._login_setup = runner.login_setup
        self._processes = processes

    def run(self, script: str, timeout: float = _ANSWER_SECONDS) -> str:
        return self._run(script, timeout, None).partition(_MARK)[2].decode(errors="replace").strip()

    def fetch(self, folder: str, target: Path) -> None:
        """Copy the folder's folders and regular files into `target`."""
        with tempfile.TemporaryFile() as download:
            self._run(f"cd {quoting.folder(folder)} && tar -cf - .", _FETCH_SECONDS, download)
            download.seek(0)
            any(line.endswith(_MARK) for line in download)
            try:
                with tarfile.open(fileobj=download, mode="r:") as archive:
                    for member in archive:
                        _extract(archive, member, target)
            except tarfile.TarError as error:
                raise CommandError(f"the results arrived incomplete: {error}") from error

    def _run(self, script: str, timeout: float, output: IO[bytes] | None) -> bytes:
        # In braces, a script that a dropped connection cuts short is not run at all.
        whole = f"{{\n{self._login_setup}\necho {_MARK.decode()}{script}\n}} </dev/null\n"
        done = self._processes.run(self._command, timeout, feed=whole.encode(), output=output)
        if done.returncode:
            raise CommandError(last_words(done.stderr) or f"{self._command[0]} exited with {done.returncode}")
        return done.stdout


def _extract(archive: tarfile.TarFile, member: tarfile.TarInfo, target: Path) -> None:
    name = PurePosixPath(member.name)
    stays_inside = not name.is_absolute() and ".." not in name.parts
    if member.isdir() and stays_inside:
        (target / name).mkdir(parents=True, exist_ok=True)
    elif member.isfile() and stays_inside and (source := archive.extractfile(member)):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        with (target / name).open("wb") as file:
            copyfileobj(source, file)
