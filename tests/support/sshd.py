"""A real sshd on loopback, with keys and configuration of its own."""

import getpass
import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.needs import program
from tests.support.receivers import free_port, wait_until


class Sshd:
    host = "gpu-host"

    def __init__(self, folder):
        self._program = program("sshd")
        program("ssh")
        self._folder = folder = Path(folder).resolve()
        self._process = None
        folder.mkdir(parents=True, exist_ok=True)
        for key in ("host_key", "client_key"):
            subprocess.run(
                [program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True
            )
        port = free_port()
        (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host_key.pub').read_text()}")
        # Without PAM, sshd refuses an account whose password is locked, as is usual in containers.
        (folder / "sshd_config").write_text(f"""\
ListenAddress 127.0.0.1:{port}
HostKey "{folder}/host_key"
AuthorizedKeysFile "{folder}/client_key.pub"
AuthenticationMethods publickey
PidFile none
StrictModes no
UsePAM {"yes" if os.geteuid() == 0 else "no"}
MaxStartups 100
""")
        (folder / "ssh_config").write_text(f"""\
Host {self.host}
    HostName 127.0.0.1
    Port {port}
    User {getpass.getuser()}
    IdentityFile "{folder}/client_key"
    IdentitiesOnly yes
    IdentityAgent none
    UserKnownHostsFile "{folder}/known_hosts"
    GlobalKnownHostsFile /dev/null
    StrictHostKeyChecking yes
    # The default exchange costs far more processor time.
    KexAlgorithms curve25519-sha256
""")
        self.ssh_args = ["-F", str(folder / "ssh_config")]

    def start(self):
        if self._process:
            return
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)  # compiled in, for privilege separation
        log = self._folder / "sshd.log"
        log.write_text("")
        self._process = subprocess.Popen(
            [self._program, "-D", "-f", self._folder / "sshd_config", "-E", log], stdin=subprocess.DEVNULL
        )
        wait_until(lambda: "listening" in log.read_text() or self._process.poll() is not None, what="sshd")
        assert self._process.poll() is None, log.read_text()

    def stop(self):
        """Drops the listener and its connections. As in an outage, their commands get no signal."""
        if not self._process:
            return
        for pid in _freeze_servers(self._process.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._process.wait()
        self._process = None


def _freeze_servers(pid):
    """The sshd processes from `pid` down, stopped so that none forks unseen."""
    try:
        if not Path(f"/proc/{pid}/comm").read_text().startswith("sshd"):
            return []
        os.kill(pid, signal.SIGSTOP)
    except (FileNotFoundError, ProcessLookupError):
        return []
    return [pid, *(server for child in _children(pid) for server in _freeze_servers(child))]


def _children(parent):
    children = []
    for pid in filter(str.isdigit, (entry.name for entry in Path("/proc").iterdir())):
        with suppress(OSError):
            if f"\nPPid:\t{parent}\n".encode() in Path(f"/proc/{pid}/status").read_bytes():
                children.append(int(pid))
    return children


@contextmanager
def sshd(folder):
    server = Sshd(folder)
    try:
        server.start()
        yield server
    finally:
        server.stop()
