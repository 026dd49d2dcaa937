"""From the files of a task that has ended to its outcome, and to a run if it earned one."""

import logging
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

from kernelwatch.ingest.attachment import Attachment
from kernelwatch.ingest.collecting.processes import last_words
from kernelwatch.ingest.collecting.runners.base import has_ended
from kernelwatch.ingest.collecting.tasks import Outcome, Status, Task, task_id_of
from kernelwatch.ingest.compiler_output import read_traced_code
from kernelwatch.ingest.errors import (
    COUNTERS_DENIED,
    InputError,
    NoKernelsError,
    StoreError,
    UnrecognisedFileError,
)
from kernelwatch.ingest.figures.results import LOG, format_of, is_log
from kernelwatch.ingest.run import Group, Provenance, Run
from kernelwatch.ingest.store.attachments import Attachments
from kernelwatch.ingest.store.record import Record


class ReadRun(Protocol):
    def __call__(
        self, paths: Sequence[Path], benchmark: str, *, code: Sequence[Path], telemetry: Sequence[Path]
    ) -> Run: ...


AddRun = Callable[[Run, Provenance], tuple[str, bool]]  # raises an `InputError` for a run that is refused

_LOG_BYTES = 4 << 20  # of a log's end, where the error is
_MOST_REVISION_CHARACTERS = 200  # a command that prints more has not printed a revision
_MOST_NAMED_RANKS = 8  # a warning is one line
_NO_FIGURES = "it gave no known figure; name its result files in `artifacts`, or add a [[figure]] rule"


def unrun(task: Task, status: Status, cause: str) -> Outcome:
    """The outcome of a task that left nothing to read."""
    outcome_id = task.id if task.order.kind == "collection" else f"{task.id}-{task.created_at:.0f}"
    return Outcome(
        id=outcome_id,
        task_id=task_id_of(task.id),
        order=task.order,
        status=status,
        cause=cause,
        finished_at=datetime.now(UTC),
    )


def cut_short(task: Task, cause: str) -> list[Outcome]:
    """The outcomes of a task that was ended from outside. Runs after the first may only have lacked the time."""
    first, *others = task.members
    return [unrun(first, "failed", cause), *(unrun(own, "cancelled", cause) for own in others)]


class Gatherer:
    def __init__(self, record: Record, read: ReadRun, add: AddRun) -> None:
        self._record, self._read, self._add = record, read, add

    def gather(self, task: Task, out: Path, killed: str | None = None) -> list[Outcome]:
        """`out` is a copy of the task's output. `killed` says why it did not end by itself."""
        if not task.parts:
            return [self._gather_one(task, out, killed)]
        why = killed or "a run of its job was stopped"
        if not killed and _text(out / "status") == "timeout":
            why = f"the job was stopped at its limit of {task.timeout:g} s"
        outcomes = cut_short(task, f"{why}, before all its {len(task.parts)} runs were done")
        for index, part in enumerate(task.parts):
            own = out / str(index + 1)
            if has_ended(_text(own / "status")):
                outcomes[index] = self._gather_one(part, own, None)
            elif index == 0:
                outcomes[index] = self._gather_one(part, own if own.is_dir() else out, why)
        return outcomes

    def _gather_one(self, task: Task, out: Path, killed: str | None) -> Outcome:
        started, ended = _text(out / "started"), _text(out / "ended")
        started_at = datetime.fromtimestamp(int(started), UTC) if started.isdecimal() else None
        # A reused build has the start of its first time, and so is recorded only once.
        outcome_id = task.id if task.order.kind == "collection" else f"{task.id}-{started}"
        status, cause = ("failed", killed) if killed else _verdict(task, out)
        if task.order.counted_run and "ERR_NVGPUCTRPERM" in _text(out / "trace/rank0/counters.csv"):
            status, cause = "failed", COUNTERS_DENIED
        self._keep_files(outcome_id, out)
        run_id = None
        if task.order.kind == "collection" and status in ("ok", "wrong result"):
            try:
                if task.order.counted_run:
                    self._attach_counters(task.order.counted_run, task.order.counted_kernels, out)
                else:
                    run_id = self._store_run(task, out, started_at, wrong_result=status != "ok")
            except InputError as error:
                if status == "ok":
                    status, cause = "failed", str(error).replace(f"{out}/", "")
            except (StoreError, OSError):
                raise
            except Exception as error:
                # Trying again would fail again, and block the runner for good.
                logging.getLogger("kernelwatch").exception(f"reading the results of {task.id}")
                status, cause = "failed", f"Kernelwatch could not read the results: {type(error).__name__}"
        return Outcome(
            id=outcome_id,
            task_id=task_id_of(task.id),
            order=task.order,
            status=status,
            cause=cause,
            run_id=run_id,
            started_at=started_at,
            finished_at=datetime.now(UTC),
            seconds=int(ended) - int(started) if started_at and ended.isdecimal() else None,
            has_log=True,
            can_count=(out / "can-count").exists(),
        )

    def _keep_files(self, outcome_id: str, out: Path) -> None:
        """Never the traces, which hold the process's whole environment."""
        files = self._record.files
        log = _tail(out / "log")
        if printed := _tail(out / "trace/stdout.log"):
            log += b"--- the benchmark's standard output ---\n" + printed
        files.folder("logs")
        files.replace(self._record.log_path(outcome_id), log)
        for kind in ("code", "artifacts"):
            for file in sorted(path for path in (out / kind).rglob("*") if path.is_file()):
                parents = file.relative_to(out / kind).parts[:-1]
                target = files.folder("artifacts", outcome_id, *parents) / file.name
                target.unlink(missing_ok=True)
                shutil.copyfile(file, target)
                files.seal(target)

    def _attach_counters(self, run_id: str, raw_names: Sequence[str], out: Path) -> None:
        # Imported here, since a service that gathers nothing need not load polars.
        from kernelwatch.ingest.counters.reading import read_counters

        counters, _ = read_counters([out / "trace"], raw_names)
        if not counters:
            raise InputError(out / "trace", f"no launch of {raw_names[0]} was counted")
        Attachments(self._record).add(run_id, Attachment(counters=counters))

    def _store_run(self, task: Task, out: Path, started_at: datetime | None, *, wrong_result: bool) -> str:
        order, warnings, code = task.order, _text(out / "warnings").splitlines(), []
        for path in sorted([*out.glob("code/*"), *out.glob("disassembly/*")]):
            try:
                read_traced_code(path, [], None)
                code.append(path)
            except InputError as error:
                warnings.append(f"{path.name}: {error.cause}")
        revisions = dict(order.commits)
        for name in task.revision_names:
            if not (lines := _text(out / f"revision.{name}").splitlines()):
                raise InputError(f"revisions.{name}", "the command printed nothing")
            revisions[name] = lines[0].strip()[:_MOST_REVISION_CHARACTERS]
        benchmark = order.benchmark or order.name
        samples = [out / "telemetry"] if (out / "telemetry").is_dir() else []
        if task.is_bare:
            run = self._read_figures(out, benchmark)
        else:
            run = self._read([out / "trace"], benchmark, code=code, telemetry=samples)
            if run.timing == "none":
                raise InputError(out / "trace", "no kernel timings in this folder")
            warnings += _untraced_ranks(out, run)
        warnings = [warning.replace(f"{out}/", "") for warning in (*run.warnings, *warnings)]
        for warning in warnings:
            logging.getLogger("kernelwatch").warning(f"{order.name} on {order.runner}: {warning}")
        versions = {
            path.suffix[1:]: text.splitlines()[0]
            for path in sorted(out.glob("version.*"))
            if (text := _text(path))
        }
        run = replace(
            run,
            node=run.node or _text(out / "node") or None,
            versions=run.versions | versions,
            warnings=warnings,
        )
        provenance = Provenance(
            Group(benchmark, order.runner, order.variant),
            revisions,
            task.labels,
            started_at,
            purpose=order.purpose,
            collection_id=task.id,
            command=task.command,
            wrong_result=wrong_result,
        )
        return self._add(run, provenance)[0]

    def _read_figures(self, out: Path, benchmark: str) -> Run:
        """From what the command printed, and from the results and logs that it wrote among its artifacts."""
        kept = sorted(path for path in (out / "artifacts").rglob("*") if path.is_file())
        results = [path for path in kept if is_log(path) or format_of(path, is_named=True) != LOG]
        stale = {out / line for line in _text(out / "stale").splitlines()}
        fresh, unread = [path for path in results if path not in stale], sorted(stale.intersection(results))
        more = f" or {len(unread) - 1} more of its artifacts" if unread[1:] else ""
        notes = [
            f"it did not write {path.name}{more}, and an earlier file is not read" for path in unread[:1]
        ]
        try:
            run = self._read([out / "trace", *fresh], benchmark, code=(), telemetry=())
        except (NoKernelsError, UnrecognisedFileError) as error:
            if error.path.is_file() and not is_log(error.path):
                raise
            raise InputError("the benchmark", notes[0] if notes else _NO_FIGURES) from error
        return replace(run, warnings=[*run.warnings, *notes])


def _verdict(task: Task, out: Path) -> tuple[Status, str | None]:
    ending, phase = _text(out / "status"), _text(out / "phase") or "script"
    said = last_words(_tail(out / "log"))
    if ending == "timeout":
        return "timeout", f"the {phase} was stopped at the limit of {task.timeout:g} s"
    if ending == "exit 0":
        # Some launchers report only their first rank's status.
        codes = {folder.name: _text(folder / "exit") for folder in _rank_folders(out)}
        failed = [
            f"{rank} exited with {code}" if code else f"{rank} did not run to its end"
            for rank, code in codes.items()
            if code != "0"
        ]
        return ("failed", f"the benchmark's {failed[0]}") if failed else ("ok", None)
    cause = f"the {phase} exited with {ending.removeprefix('exit ')}" + (f": {said}" if said else "")
    return "wrong result" if phase == "validation" else "failed", cause


def _rank_folders(out: Path) -> list[Path]:
    return sorted(path for path in out.glob("trace/rank*") if path.is_dir())


def _untraced_ranks(out: Path, run: Run) -> list[str]:
    """A warning and no failure, since some programs have a rank that only hands out work."""
    folders = {folder.name: folder for folder in _rank_folders(out)}
    # A rank that was never launched has no folder, and shows only as a gap.
    last = max((int(name[4:]) for name in folders if name[4:].isdecimal()), default=0)
    folders |= {f"rank{number}": out / f"trace/rank{number}" for number in range(last)}
    empty = [
        name
        for name, folder in folders.items()
        if not any(path.is_file() and path.name not in ("exit", "stderr") for path in folder.rglob("*"))
    ]
    traced = min(run.ranks, len(folders) - len(empty))
    if traced >= len(folders):
        return []
    names = f" (none from {', '.join(empty)})" if 0 < len(empty) <= _MOST_NAMED_RANKS else ""
    return [
        f"only {traced} of {len(folders)} ranks left kernel timings{names}, so the run's totals lack the rest"
    ]


def _text(path: Path) -> str:
    return _tail(path).decode(errors="replace").strip()


def _tail(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _LOG_BYTES, 0))
        return file.read()
