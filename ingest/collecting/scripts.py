"""The scripts that runners execute. They need a POSIX shell and Linux's usual tools, and prefer bash."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from shlex import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from kernelwatch.ingest.collecting import counting, profilers, quoting
from kernelwatch.ingest.collecting.settings import Build, Runner, Steps
from kernelwatch.ingest.compiler_output import disassembling_script

_KEPT_MIB = 32  # of an output's start, and again of its end: far more than a benchmark or a build prints
_SPARE_SECONDS = 5  # of a job's timeout, to end in after the disassembly


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("kernelwatch.ingest.collecting"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
        comment_start_string="{##",
    )
    templates.filters |= {"quote": quote, "folder": quoting.folder, "here_document": quoting.here_document}
    return templates


def _render(template: str, **values: object) -> str:
    return _templates().get_template(f"{template}.sh").render(**values)


def reaper() -> str:
    """Defines `reap TASK [GROUP [FUNCTION]]`, which ends a task's processes, and calls FUNCTION before SIGKILL."""
    return _render("reaper").rstrip()


def supervised(task_id: str, title: str, folder: str, timeout: float, files: Mapping[str, str]) -> str:
    """A script that writes `files`, runs `work.sh` within the timeout, and leaves a `status` and nothing running."""
    title = " ".join(title.split())
    values = {"title": title, "folder": folder, "timeout": math.ceil(timeout), "files": files}
    bounded = _render("bounded", mib=_KEPT_MIB, bytes=_KEPT_MIB << 20)
    return _render("supervisor", id=task_id, reaper=reaper(), bounded=bounded, **values)


def back_to_back_files(runs: Sequence[str], *, needs_all: bool = False) -> dict[str, str]:
    """The files of a task that runs these supervised scripts in turn. The first has the folder `work/1`.

    If it `needs_all`, it stops at the first that fails.
    """
    files = {f"run{number}.sh": script for number, script in enumerate(runs, 1)}
    return files | {"work.sh": _render("back_to_back", numbers=range(1, len(runs) + 1), needs_all=needs_all)}


def preamble(runner: Runner) -> str:
    """Exports the runner's variables, and defines `kw_setup`."""
    return _render("preamble", variables=_quoted(runner.env), setup=runner.setup.strip())


def collection_files(
    runner: Runner, steps: Steps, variables: Mapping[str, str], builds: Mapping[str, str]
) -> dict[str, str]:
    """A collection's scripts, by file name. `builds` maps each build's name to its folder."""
    profiler, common = profilers.profiler_of(runner), _of_job(runner, steps, variables, builds)
    kept = {"code": steps.code, "artifacts": steps.artifacts}
    sampled_vendor = runner.telemetry and profiler.vendor
    binaries = "" if runner.is_bare else _globs(steps.binary)
    work = _render(
        "collection",
        **common,
        profiler=None if runner.is_bare else profilers.program(runner),
        versions=profiler.versions,
        revisions=steps.revisions,
        can_count=steps.counters and builds and not runner.is_bare and counting.is_installed(runner),
        sampled_vendor=sampled_vendor,
        binaries=binaries,
        deadline=int(steps.timeout) - _SPARE_SECONDS,
        kept={into: _globs(globs) for into, globs in kept.items() if globs},
        validation=steps.validation,
    )
    rank = _render(
        "rank",
        arguments=None if runner.is_bare else profilers.arguments(runner, steps.profiler_args),
        beforehand="",
        afterwards=profiler.afterwards,
        copies_output=profiler.copies_output,
        is_counting=False,
        is_ncu_target=False,
    )
    return {
        **({"telemetry.sh": _render("telemetry")} if sampled_vendor else {}),
        **({"disassemble.sh": disassembling_script()} if binaries else {}),
        "command.sh": _render("command", **common, is_ncu_target=False),
        "rank.sh": rank,
        "work.sh": work,
    }


def counting_files(
    runner: Runner,
    steps: Steps,
    variables: Mapping[str, str],
    builds: Mapping[str, str],
    raw_names: Sequence[str],
    launches: int,
) -> dict[str, str]:
    """Likewise for a counter pass on these kernels."""
    common, is_ncu_target = _of_job(runner, steps, variables, builds), runner.profiler == "nsys"
    rank = _render(
        "rank",
        arguments=counting.arguments(runner, raw_names, launches),
        beforehand=counting.preparation(runner, raw_names),
        afterwards="",
        copies_output=False,
        is_counting=True,
        is_ncu_target=is_ncu_target,
    )
    work = _render("counting", **common, profiler=counting.program(runner))
    return {
        "command.sh": _render("command", **common, is_ncu_target=is_ncu_target),
        "rank.sh": rank,
        "work.sh": work,
    }


def _of_job(
    runner: Runner, steps: Steps, variables: Mapping[str, str], builds: Mapping[str, str]
) -> dict[str, object]:
    launcher = (runner.launcher if steps.launcher is None else steps.launcher).strip()
    return _common(runner, steps.env | dict(variables), builds, steps.setup) | {
        "workdir": quoting.expandable(steps.workdir or "$KERNELWATCH_FOLDER/work"),
        "launcher": launcher and launcher + " ",
        "warmup": steps.warmup,
        "command": steps.command,
    }


def _globs(globs: Sequence[str]) -> str:
    return " ".join(quoting.expandable(glob, glob=True) for glob in globs)


def build_scripts(
    runner: Runner,
    build: Build,
    commit: str,
    mirror: str,
    variables: Mapping[str, str],
    builds: Mapping[str, str],
) -> tuple[dict[str, str], str]:
    """The build's files, and a script that only fetches its commit. The last of `builds` is this one."""
    refspec = f"+refs/heads/{build.branch}:refs/heads/{build.branch}"
    source = {"mirror": mirror, "repository": build.repository, "refspec": refspec, "commit": commit}
    common = _common(runner, build.env | dict(variables), builds, "")
    common["builds"] = {name: quoting.folder(builds[name]) for name in list(builds)[:-1]}
    work = _render("build", **common, **source, command=build.command)
    return {"work.sh": work}, _render("fetch", **source)


def _common(
    runner: Runner, variables: Mapping[str, str], builds: Mapping[str, str], setup: str
) -> dict[str, object]:
    paths = {name: quoting.folder(f"{folder}/work") for name, folder in builds.items()}
    exported = {f"KERNELWATCH_BUILD_{quoting.variable_name(name)}": path for name, path in paths.items()}
    return {
        "builds": {name: quoting.folder(folder) for name, folder in builds.items()},
        "variables": exported | _quoted(runner.env | dict(variables)),
        "setup": "\n".join(filter(None, [runner.setup.strip(), setup.strip()])),
    }


def _quoted(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: quote(value) for name, value in variables.items()}
