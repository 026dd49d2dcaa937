"""A real Slurm of one node or two. It binds every address, so it gets network and mount namespaces of its own."""

import os
import shlex
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.needs import program, unavailable
from tests.support.receivers import wait_until

CLIENTS = ("sbatch", "squeue", "scancel", "scontrol", "sinfo", "srun", "sacct", "sacctmgr")
UNSHARE = ("unshare", "--net", "--mount", "--uts")

# Eight slots, each of two CPUs, so that `srun -n 2` fits in any job, and a make-believe GPU for `--gpus=1`.
CONFIGURATION = """\
ClusterName=test
SlurmctldHost=node(127.0.0.1)
SlurmUser=root
StateSaveLocation=/run/state
SlurmdSpoolDir=/run/spool/%n
SlurmdPidFile=/run/%n.pid
PlugStackConfig=/dev/null
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
KillWait=2
MinJobAge=3600
ReturnToService=2
GresTypes=gpu
NodeName=node NodeAddr=127.0.0.1 Sockets=1 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=1024 Gres=gpu:8
PartitionName=gpu Nodes=node Default=YES PriorityTier=1
PartitionName=urgent Nodes=node PriorityTier=2 PreemptMode=OFF
"""

SECOND_NODE = """\
NodeName=other NodeAddr=127.0.0.1 Port=6820 Sockets=1 CoresPerSocket=8 ThreadsPerCore=2 RealMemory=1024 Gres=gpu:8
PartitionName=both Nodes=node,other PriorityTier=1
"""

ACCOUNTING = """\
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStorageEnforce=limits
"""

DATABASE = """\
DbdHost=node
DbdAddr=127.0.0.1
SlurmUser=root
PidFile=/run/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
"""

# getaddrinfo finds no IPv4 address while 127.0.0.1 is the only one, hence the second.
BOOT = """\
exec >&2
ip link set lo up
ip address add 127.0.0.2/8 dev lo
hostname node
mount --bind hosts /etc/hosts
mount -t tmpfs -o mode=755 tmpfs /run
mkdir -m 755 /run/munge /run/state /run/spool /run/spool/node /run/spool/other
for gpu in 0 1 2 3 4 5 6 7; do touch /run/gpu$gpu; done
(umask 077; head -c 128 /dev/urandom >/run/munge/key)
munged --foreground --force --key-file=/run/munge/key --seed-file=/run/munge/seed &
until [ -S /run/munge/munge.socket.2 ]; do kill -0 $!; sleep 0.02; done
if [ -e slurmdbd.conf ]; then
    mariadb-install-db --no-defaults --user=root --datadir=/run/database --innodb-log-file-size=8M --skip-test-db
    mariadbd --no-defaults --user=root --datadir=/run/database --socket=/run/database.socket --skip-grant-tables \\
        --innodb-log-file-size=8M &
    until [ -S /run/database.socket ]; do kill -0 $!; sleep 0.02; done
    slurmdbd -D &
    until sacctmgr --immediate add cluster test >/dev/null 2>&1; do kill -0 $!; sleep 0.1; done
    sacctmgr --immediate add qos hour MaxWall=60
    sacctmgr --immediate add qos small MaxTRES=cpu=2
    sacctmgr --immediate add qos paused MaxJobsPerUser=0
fi
slurmctld -D &
until scontrol ping >/dev/null 2>&1; do kill -0 $!; sleep 0.02; done
touch booted
! grep -q NodeName=other slurm.conf || unshare --uts sh -c 'hostname other; exec slurmd -D -N other' &
exec slurmd -D -N node
"""


class Slurm:
    def __init__(self, folder, pid):
        """The clients run as the user whose id is in the variable CLIENT_USER, if it is set."""
        self.bin, self._calls = folder / "bin", folder / "calls"
        self.bin.mkdir(exist_ok=True)
        enter = shlex.join(
            [program("nsenter"), f"--target={pid}", "--net", "--mount", "--uts", program("env")]
        )
        for name in CLIENTS:
            client = shlex.join([f"SLURM_CONF={folder}/slurm.conf", program(name)])
            note = f"echo {name} >> {shlex.quote(str(self._calls))}"
            user = "${CLIENT_USER:+setpriv --reuid=$CLIENT_USER --regid=$CLIENT_USER --clear-groups}"
            (self.bin / name).write_text(
                f'#!/bin/sh\n{note}\nexec {enter} -C "$PWD" {user} env {client} "$@"\n'
            )
            (self.bin / name).chmod(0o755)

    def calls(self, client):
        """How often it has been run."""
        return self._calls.read_text().split().count(client)

    def run(self, client, *arguments):
        result = subprocess.run([self.bin / client, *arguments], capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def jobs(self):
        """The id, name and state of every job, finished ones too, oldest first."""
        lines = self.run("squeue", "--noheader", "--states=all", "--sort=i", "--format=%i %T %j").splitlines()
        return [(job, name, state) for job, state, name in (line.split(" ", 2) for line in lines)]

    def hold(self):
        self.run("scontrol", "update", "PartitionName=gpu", "State=DOWN")

    def release(self):
        self.run("scontrol", "update", "PartitionName=gpu", "State=UP")

    def only(self, node):
        """Jobs in the partition `both` go to this node from now on."""
        self.run("scontrol", "update", "PartitionName=both", f"Nodes={node}")

    def preempt(self):
        """Returns once a job named `urgent` has taken the whole node and finished."""
        options = "--parsable --job-name=urgent --partition=urgent --exclusive --ntasks=16 --output=/dev/null"
        job = self.run("sbatch", *options.split(), "--wrap=true").strip()
        wait_until(lambda: (job, "urgent", "COMPLETED") in self.jobs(), what="the urgent job")


def _kill_all_in(namespace):
    """Says whether any process was left. Slurm's job steps leave the daemons' process tree."""
    found = False
    for process in Path("/proc").iterdir():
        with suppress(OSError):
            if process.name.isdigit() and os.path.samestat((process / "ns/net").stat(), namespace):
                os.kill(int(process.name), signal.SIGKILL)
                found = True
    return found


@contextmanager
def slurm(folder, second_node=False, accounting=False, settings=""):
    """`settings` are further lines of slurm.conf."""
    daemons = ["munged", "slurmctld", "slurmd", *["slurmdbd", "mariadbd", "mariadb-install-db"] * accounting]
    for name in (*daemons, "ip", "unshare", "nsenter", *CLIENTS):
        program(name)
    if os.geteuid() != 0 or subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        unavailable("needs root and the right to make namespaces")
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "slurm.conf").write_text(
        CONFIGURATION + SECOND_NODE * second_node + ACCOUNTING * accounting + settings
    )
    if accounting:
        (folder / "slurmdbd.conf").write_text(DATABASE)
        (folder / "slurmdbd.conf").chmod(0o600)
    (folder / "gres.conf").write_text("Name=gpu File=/run/gpu[0-7]\n")
    (folder / "hosts").write_text("127.0.0.1 localhost node other\n")
    log = folder / "daemons.log"
    with log.open("w") as output:
        daemon = subprocess.Popen(
            [*UNSHARE, "sh", "-ec", f"echo; read go\n{BOOT}"],
            cwd=folder,
            env={"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin", "SLURM_CONF": str(folder / "slurm.conf")},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
        )
    # Held open, the namespace keeps its identity even after its last process has gone.
    assert daemon.stdout.readline(), log.read_text()
    with daemon, Path(f"/proc/{daemon.pid}/ns/net").open("rb") as namespace:
        try:
            daemon.stdin.write(b"\n")
            daemon.stdin.close()
            wait_until(lambda: (folder / "booted").exists() or daemon.poll() is not None, what="slurmctld")
            assert daemon.poll() is None, log.read_text()
            cluster = Slurm(folder, daemon.pid)
            wait_until(lambda: cluster.run("sinfo", "-h", "-o", "%T") == "idle\n", what=f"slurmd; see {log}")
            yield cluster
        finally:
            wait_until(lambda: not _kill_all_in(os.fstat(namespace.fileno())), what="Slurm to end")
