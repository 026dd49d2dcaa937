"""Judging many whole histories on several cores.

The workers are plain subprocesses, since `multiprocessing` would fork a threaded process or import the
caller's main module again. They get their input as files, as only one process can open the catalog.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import msgspec

from kernelwatch.ingest.store.database import Database, attached, glob_escape, listed, literal
from kernelwatch.ingest.store.record import Record
from kernelwatch.monitors.pipeline.stepping import Judged, SavedState, WholeHistory, judge_in_order
from kernelwatch.monitors.pipeline.tables import HISTORY
from kernelwatch.monitors.settings import DetectionSettings

WORTHWHILE_RUNS = 1500  # with fewer, starting workers and handing out their input takes what they save

_MOST_WORKERS = 4  # each takes some 400 MB, and a login node is shared
_INPUT = {
    "runs": "run_id, launch_count, span_ns, idle_ns, rejected_rows, timing",
    "kernel_stats": """run_id, kernel_index, kernel, raw_name, former_name,
        registers, accum_registers, shared_bytes, scratch_bytes""",
    "kernel_code": "*",
    "telemetry": "run_id, others",
    "transfers": "*",
    "metrics": "*",
}


class _Assignment(msgspec.Struct):
    store: str
    settings: str
    histories: list[WholeHistory]


def judge_in_workers(
    db: Database, record: Record, settings: DetectionSettings, histories: Sequence[WholeHistory]
) -> dict[str, Judged]:
    """By each history's first run; their points are added to `history`.

    One that is missing, because workers would not pay or one failed, is for the caller to judge.
    """
    count = min(os.cpu_count() or 1, _MOST_WORKERS, len(histories))
    if count < 2 or sum(len(history.runs) for history in histories) < WORTHWHILE_RUNS:
        return {}
    longest_first = sorted(histories, key=lambda history: -len(history.runs))
    judged: dict[str, Judged] = {}
    with ExitStack() as running:
        workers = []
        for number in range(count):
            folder, own = db.scratch / f"worker-{number}", longest_first[number::count]
            _hand_out(db, folder, _Assignment(str(record.root), settings.model_dump_json(), own))
            command = [sys.executable, "-P", "-m", __name__, str(folder)]
            worker = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            running.enter_context(worker)
            running.callback(worker.kill)
            workers.append((worker, folder))
        for worker, folder in workers:
            if worker.wait() == 0:
                judged |= msgspec.msgpack.decode((folder / "judged").read_bytes(), type=dict[str, Judged])
                db.rows(f"INSERT INTO history FROM {_reading(folder, 'history')}")
    return judged


def _hand_out(db: Database, folder: Path, assignment: _Assignment) -> None:
    folder.mkdir(exist_ok=True)
    (folder / "assignment").write_bytes(msgspec.msgpack.encode(assignment))
    chosen = listed(run.run_id for history in assignment.histories for run in history.runs)
    for name, columns in _INPUT.items():
        db.rows(f"COPY (SELECT {columns} FROM {name} WHERE run_id IN {chosen}) TO {_writing(folder, name)}")


def _work(folder: Path) -> None:
    gc.disable()
    assignment = msgspec.msgpack.decode((folder / "assignment").read_bytes(), type=_Assignment)
    record = Record(Path(assignment.store))
    settings = DetectionSettings.model_validate_json(assignment.settings)
    judged = {}
    with attached(Path(":memory:"), scratch=folder) as db:
        db.rows("SET threads = 1")
        db.create(HISTORY)
        for name in _INPUT:
            db.rows(f"CREATE TABLE {name} AS FROM {_reading(folder, name)}")
        for history in assignment.histories:
            judged[history.runs[0].run_id] = judge_in_order(db, record, settings, history, SavedState())
        db.rows(f"COPY history TO {_writing(folder, 'history')}")
    (folder / "judged").write_bytes(msgspec.msgpack.encode(judged))


def _writing(folder: Path, name: str) -> str:
    return literal(f"{folder}/{name}.parquet")


def _reading(folder: Path, name: str) -> str:
    return f"read_parquet({literal(glob_escape(folder / f'{name}.parquet'))}, hive_partitioning=false)"


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
