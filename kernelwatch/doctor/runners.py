"""Trying runners and repositories."""

from collections.abc import Iterator, Mapping, Sequence

from kernelwatch.collection.collector import Collector
from kernelwatch.doctor.check import Check
from kernelwatch.ingest.collecting import profilers, quoting, scripts
from kernelwatch.ingest.collecting.git import branch_tip
from kernelwatch.ingest.collecting.processes import CommandError
from kernelwatch.ingest.collecting.settings import Build, Steps
from kernelwatch.monitors.evidence.formatting import short_revision


def check_runner(collector: Collector, name: str) -> Iterator[Check]:
    """Checks that the runner answers, and has what its jobs need."""
    shell, subject = collector.executors[name].shell, f"runner {name}"
    try:
        yield Check(subject, f"reached {shell.run('uname -n')}")
    except CommandError as error:
        host = collector.workspace.config.runners[name].host
        remedy = f"Make `ssh {host} true` work without a prompt: it needs a key, and the host's key known."
        yield Check(subject, str(error), remedy)
        return
    for script, success, remedy in _probes(collector, name):
        try:
            answer = shell.run(f'"$(command -v bash || command -v sh)" -s {quoting.here_document(script)}')
            yield Check(subject, " ".join([success, *answer.splitlines()[-1:]]))
        except CommandError as error:
            yield Check(subject, str(error), remedy)


def check_build(collector: Collector, name: str) -> Check:
    """Checks that the build's branch can be looked up."""
    build = collector.workspace.config.builds[name]
    try:
        tip = branch_tip(collector.processes, build)
        return Check(f"build {name}", f"{build.branch} is at {short_revision(tip)}")
    except CommandError as error:
        remedy = (
            "Check repository and branch. This machine and the runner both have to reach it without a prompt."
        )
        return Check(f"build {name}", str(error), remedy)


def _probes(collector: Collector, name: str) -> Iterator[tuple[str, str, str]]:
    """Each a script, what its success shows, and the remedy for its failure."""
    config = collector.workspace.config
    runner, executor = config.runners[name], collector.executors[name]
    jobs = {job: own.on_runner(name) for job, own in config.jobs.items() if name in own.runners}
    builders = {build.runner for build in config.builds.values()}
    builds_here = name in builders or any(steps.builds for steps in jobs.values())
    tools = ["tar", *(["git"] if builds_here else []), *executor.tools]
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
    profiling = {own.profiler: own for own in [*map(runner.for_job, jobs.values())] or [runner]}
    if "rocprof" in profiling and any(text in directory for text in (" ", ".csv", "$")):
        complaint = "echo 'rocprof splits and rewrites the path of its output' >&2; exit 1"
        yield complaint, "", "Set the runner's directory to a path without spaces, '$' or '.csv'."
    yield from _trials(collector, name, jobs)
    for own in (own for own in profiling.values() if own.profiler and not own.is_bare):
        yield (
            f"""{scripts.preamble(runner)}
kw_setup >&2 </dev/null || {{ echo "setup failed" >&2; exit 1; }}
kw_profiler={profilers.program(own)}
{_finding('"$kw_profiler"')}
{profilers.profiler_of(own).versions["profiler"]}""",
            "has the profiler",
            "Load it in the runner's setup (such as `module load rocm/7.0`), or set profiler_path."
            + executor.profiler_note,
        )
    for job, steps in jobs.items():
        if steps.workdir and steps.workdir.startswith(("/", "~")) and "$" not in steps.workdir:
            yield (
                f"cd {quoting.expandable(steps.workdir)}",
                f"has the workdir of {job}",
                f"Create it, or correct jobs.{job}.workdir.",
            )


def _trials(collector: Collector, name: str, jobs: Mapping[str, Steps]) -> Iterator[tuple[str, str, str]]:
    """The request of each job and build that runs here, or else the runner's own."""
    config, executor = collector.workspace.config, collector.executors[name]
    wanted: dict[str, Build | Steps] = {f"jobs.{job}": steps for job, steps in jobs.items()}

    def add_builds(builds: Sequence[str], wanted_on: str) -> None:
        for build in builds:
            place = config.builds[build].runner or wanted_on
            if place == name:
                wanted[f"builds.{build}"] = config.builds[build]
            add_builds(config.builds[build].needs, place)

    for job in config.jobs.values():
        for runner in job.runners:
            add_builds(job.on_runner(runner).builds, runner)
    askers: dict[str | None, list[str]] = {}
    for key, settings in (wanted or {f"runners.{name}": Steps(timeout=1)}).items():
        askers.setdefault(executor.trial(settings), []).append(key)
    for script, keys in askers.items():
        if script:
            who = ", ".join(keys)
            remedy = f"Make the timeout and sbatch_args of {who} fit the partition, whose nodes must be up."
            yield script, f"takes the request of {who}", remedy


def _finding(program: str) -> str:
    return f'command -v {program} >/dev/null || {{ echo {program} "is not on the PATH" >&2; exit 1; }}'
