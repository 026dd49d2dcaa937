"""The kinds of runner."""

from kernelwatch.ingest.collecting.processes import Processes
from kernelwatch.ingest.collecting.runners.base import Executor
from kernelwatch.ingest.collecting.runners.direct import Direct
from kernelwatch.ingest.collecting.runners.shell import Shell
from kernelwatch.ingest.collecting.runners.slurm import Slurm
from kernelwatch.ingest.collecting.settings import Runner


def executor_for(runner: Runner, processes: Processes) -> Executor:
    shell = Shell(runner, processes)
    return Slurm(runner, shell) if runner.kind == "slurm" else Direct(runner, shell)
