"""Runners, builds and jobs."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from kernelwatch.ingest.collecting.cron import Cron
from kernelwatch.ingest.run import DEFAULT_NAME
from kernelwatch.ingest.settings import (
    Seconds,
    Settings,
    VariableName,
    as_list,
    beside_the_configuration,
    matching,
)

ProfilerName = Literal["rocprofv3", "rocprof", "nsys", "none"]


def _schedule(text: str) -> str:
    Cron(text)
    return text


def _zone(text: str) -> str:
    try:
        ZoneInfo(text)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("should be a time zone such as UTC or Europe/Berlin") from None
    return text


def _as_text(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value


def _repository(text: str, info: ValidationInfo) -> str:
    return str(beside_the_configuration(Path(text), info)) if text.startswith((".", "~")) else text


_NAME_RULE = "should be a name of letters, digits, '_', '.', '+' and '-'"
Name = Annotated[str, matching(r"[A-Za-z0-9][A-Za-z0-9_.+-]*", _NAME_RULE)]
Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(as_list)]
Command = Annotated[str, matching(r"\s*\S.*", "should not be empty")]
NoOption = Annotated[Command, matching(r"[^-].*", "should not start with '-'")]
Schedule = Annotated[str, AfterValidator(_schedule)]
Zone = Annotated[str, AfterValidator(_zone)]
Environment = dict[VariableName, Text]
_FILLED = Field(min_length=1)
Matrix = dict[VariableName, Annotated[list[Text], _FILLED] | Annotated[dict[str, Text], _FILLED]]


class Runner(Settings):
    kind: Literal["local", "ssh", "slurm"] = "local"
    profiler: ProfilerName | None = None
    profiler_path: str | None = None
    profiler_args: Texts = ()
    ranges: bool = True
    telemetry: bool = True
    ncu_path: Command = "ncu"
    host: NoOption | None = None
    ssh_args: Texts = ()
    login_setup: str = ""
    sbatch_args: Texts = ()
    max_jobs: int = Field(default=8, ge=1)
    launcher: str = ""
    setup: str = ""
    env: Environment = Field(default_factory=dict)
    directory: Annotated[str, matching(r"~?/.*", "should start with / or ~/")] | None = None
    patience: Seconds = 300

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind == "ssh" and not self.host:
            raise ValueError('kind = "ssh" needs a host')
        if self.kind == "local" and self.host:
            raise ValueError('a host needs kind = "ssh", or "slurm" for a login node')
        if self.kind != "slurm" and self.sbatch_args:
            raise ValueError('sbatch_args needs kind = "slurm"')
        return self

    def for_job(self, steps: "Steps") -> Self:
        """With the job's profiler, if it names one. The path and arguments of another profiler do not apply."""
        if steps.profiler in (None, self.profiler):
            return self
        is_another = self.profiler not in (None, "none")
        dropped = {"profiler_path": None, "profiler_args": ()} if is_another else {}
        return self.model_copy(update={"profiler": steps.profiler, **dropped})

    @property
    def is_bare(self) -> bool:
        return self.profiler == "none"


class Build(Settings):
    repository: Annotated[NoOption, AfterValidator(_repository)]
    branch: NoOption = "main"
    command: Command
    needs: Texts = ()
    runner: str | None = None
    env: Environment = Field(default_factory=dict)
    sbatch_args: Texts = ()
    timeout: Seconds = 8 * 3600
    keep: int = Field(default=3, ge=1)


class Steps(Settings):
    """What a job does. Each runner may override any of it."""

    command: Command | None = None
    workdir: str | None = None
    setup: str = ""
    env: Environment = Field(default_factory=dict)
    labels: dict[str, Text] = Field(default_factory=dict)
    launcher: str | None = None
    profiler: ProfilerName | None = None
    profiler_args: Texts = ()
    sbatch_args: Texts = ()
    builds: Texts = ()
    revisions: dict[Name, Command] = Field(default_factory=dict)
    matrix: Matrix = Field(default_factory=dict)
    variant: Command | None = None
    repeats: int = Field(default=1, ge=1, le=1000)
    timeout: Seconds = 3600
    warmup: bool | Command = False
    validation: Command | None = Field(default=None, alias="validate")
    code: Texts = ()
    binary: Texts = ()
    counters: bool = True
    artifacts: Texts = ()
    confirm: int = Field(default=3, ge=0, le=20)
    bisect: bool | Literal["warning"] = False
    bisect_steps: int = Field(default=20, ge=1)
    bisect_hours: float = Field(default=48, gt=0)

    def variants(self) -> dict[str, dict[str, str]]:
        """Each point of the matrix by its variant's name, with its variables."""
        axes = [
            [(label, name, value) for label, value in values.items()]
            if isinstance(values, dict)
            else [(f"{name}={value}", name, value) for value in values]
            for name, values in self.matrix.items()
        ]
        prefix = [self.variant] if self.variant else []
        points = [([label for label, _, _ in own], {n: v for _, n, v in own}) for own in product(*axes)]
        return {",".join([*prefix, *labels]) or DEFAULT_NAME: values for labels, values in points}


class Job(Steps):
    runners: Annotated[Texts, Field(min_length=1)]
    benchmark: Command | None = None
    schedule: Schedule | None = None
    timezone: Zone | None = None
    on: dict[str, Steps] = Field(default_factory=dict)

    def on_runner(self, runner: str) -> Steps:
        """Tables of variables, labels and revisions are merged. Anything else is replaced."""
        override = self.on.get(runner, Steps())
        changes: dict[str, Any] = {key: getattr(override, key) for key in override.model_fields_set}
        for key in changes.keys() & {"env", "labels", "revisions"}:
            changes[key] = getattr(self, key) | changes[key]
        return self.model_copy(update=changes)


class CollectionSettings(Settings):
    timezone: Zone = "UTC"
    runners: dict[Name, Runner] = Field(default_factory=dict)
    builds: dict[Name, Build] = Field(default_factory=dict)
    jobs: dict[Name, Job] = Field(default_factory=dict)

    def benchmark_of(self, job: str) -> str:
        return self.jobs[job].benchmark or job

    def zone_of(self, job: str) -> ZoneInfo:
        return ZoneInfo(self.jobs[job].timezone or self.timezone)

    def build_order(self, names: Iterable[str], above: tuple[str, ...] = ()) -> list[str]:
        """These builds and all that they need, each after its own needs."""
        order: list[str] = []
        for name in names:
            if name in above:
                raise ValueError(f"builds.{name}.needs: goes in a circle, {' → '.join([*above, name])}")
            order += [*self.build_order(self.builds[name].needs, (*above, name)), name]
        return list(dict.fromkeys(order))

    @model_validator(mode="after")
    def _names_refer_to_something(self) -> Self:
        for name, build in self.builds.items():
            require_known(f"builds.{name}.needs", "build", build.needs, self.builds)
            require_known(f"builds.{name}.runner", "runner", filter(None, [build.runner]), self.runners)
        self.build_order(self.builds)
        for name, job in self.jobs.items():
            require_known(f"jobs.{name}.runners", "runner", job.runners, self.runners)
            require_known(f"jobs.{name}.on", "runner of this job", job.on, job.runners)
            for runner in job.runners:
                steps = job.on_runner(runner)
                require_known(f"jobs.{name}.builds", "build", steps.builds, self.builds)
                if not steps.command:
                    raise ValueError(f"jobs.{name}.command: is required")
                if not self.runners[runner].for_job(steps).profiler:
                    raise ValueError(
                        f"runners.{runner}.profiler: is required, since the job {name} runs there; "
                        'with "none", the job gives only its own figures'
                    )
                if clash := set(steps.revisions) & set(self.build_order(steps.builds)):
                    raise ValueError(
                        f"jobs.{name}.revisions.{min(clash)}: its build records that revision already"
                    )
        return self


def require_known(place: str, what: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            close = get_close_matches(name, known, n=1)
            hint = f"did you mean '{close[0]}'?" if close else f"there are: {', '.join(known) or 'none'}"
            raise ValueError(f"{place}: no {what} is called '{name}'; {hint}")
