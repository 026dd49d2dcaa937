"""Trying runners and repositories."""

from collections.abc import Iterator
from shlex import join

from kernelwatch.collection.collector import Collector
from kernelwatch.doctor.check import Check
from kernelwatch.ingest.collecting import profilers, quoting, scripts
from kernelwatch.ingest.collecting.git import branch_tip
from kernelwatch.ingest.collecting.processes import CommandError
from kernelwatch.ingest.collecting.runners.shell import Shell
from kernelwatch.ingest.collecting.settings import Runner
from kernelwatch.monitors.evidence.formatting import short_revision


def check_runner(collector: Collector, name: str) -> Iterator[Check]:
    config, subject = collector.workspace.config, f"runner {name}"
    runner = config.runners[name]
    shell = Shell(runner, collector.processes)
    try:
        yield Check(subject, f"reached {shell.run('uname -n')}")
    except CommandError as error:
        remedy = (
            f"Make `ssh {runner.host} true` work without a prompt: it needs a key, and the host's key known."
        )
        yield Check(subject, str(error), remedy)
        return
    for script, success, remedy in _probes(collector, name, runner):
        try:
            answer = shell.run(f'"$(command -v bash || command -v sh)" -s {quoting.here_document(script)}')
            yield Check(subject, " ".join([success, *answer.splitlines()[-1:]]))
        except CommandError as error:
            yield Check(subject, str(error), remedy)


def check_build(collector: Collector, name: str) -> Check:
    build = collector.workspace.config.builds[name]
    try:
        return Check(
            f"build {name}", f"{build.branch} is at {short_revision(branch_tip(collector.processes, build))}"
        )
    except CommandError as error:
        remedy = (
            "Check repository and branch. This machine and the runner both have to reach it without a prompt."
        )
        return Check(f"build {name}", str(error), remedy)


def _probes(collector: Collector, name: str, runner: Runner) -> Iterator[tuple[str, str, str]]:
    """Each a script, what its success shows, and the remedy for its failure."""
    config = collector.workspace.config
    jobs = {job: own.on_runner(name) for job, own in config.jobs.items() if name in own.runners}
    builds_here = any(steps.builds for steps in jobs.values()) or any(
        b.runner == name for b in config.builds.values()
    )
    tools = [
        "tar",
        *(["git"] if builds_here else []),
        *(["sbatch", "squeue", "scancel"] if runner.kind == "slurm" else []),
    ]
    yield (
        "\n".join(map(_finding, tools)),
        f"has {', '.join(tools)}",
        "Install it, or put it on the PATH of a non-interactive shell.",
    )

    directory = collector.planner.directory(name)
    yield (
        f"""folder={quoting.folder(directory)}
while [ ! -e "$folder" ]; do folder=$(dirname "$folder"); done
[ -d "$folder" ] && [ -w "$folder" ] || {{ echo "$folder is not a writable folder" >&2; exit 1; }}""",
        f"can write to {directory}",
        "Set the runner's directory to a folder that you can write to.",
    )
    if runner.profiler == "rocprof" and any(text in directory for text in (" ", ".csv", "$")):
        complaint = "echo 'rocprof splits and rewrites the path of its output' >&2; exit 1"
        yield complaint, "", "Set the runner's directory to a path without spaces, '$' or '.csv'."
    if runner.kind == "slurm":
        arguments = join(["--test-only", *runner.sbatch_args, "--wrap=true"])
        yield f"sbatch {arguments}", "sbatch accepts sbatch_args", "Correct sbatch_args."
    if runner.profiler:
        nodes = (
            " If only the compute nodes have it, `collect` will still work." if runner.kind == "slurm" else ""
        )
        yield (
            f"""{scripts.preamble(runner)}
kw_setup >&2 </dev/null || {{ echo "setup failed" >&2; exit 1; }}
kw_profiler={profilers.program(runner)}
{_finding('"$kw_profiler"')}
{profilers.profiler_of(runner).versions["profiler"]}""",
            "has the profiler",
            f"Load it in the runner's setup (such as `module load rocm`), or set profiler_path.{nodes}",
        )
    for job, steps in jobs.items():
        if steps.workdir and steps.workdir.startswith(("/", "~")) and "$" not in steps.workdir:
            yield (
                f"cd {quoting.expandable(steps.workdir)}",
                f"has the workdir of {job}",
                f"Create it, or correct jobs.{job}.workdir.",
            )


def _finding(program: str) -> str:
    return f'command -v {program} >/dev/null || {{ echo {program} "is not on the PATH" >&2; exit 1; }}'
