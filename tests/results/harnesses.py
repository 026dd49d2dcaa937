"""Files as harnesses write them."""

import json
from pathlib import Path

from tests.support.histories import History

GPU = {"id": 0, "name": "NVIDIA H100 80GB HBM3", "sm_version": 900, "number_of_sms": 132}


def write(path, document):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=2))
    return path


def entries(unit="ms", **values):
    return [{"name": name, "value": value, "unit": unit} for name, value in values.items()]


def state(name, seconds, tag="nv/cold/time/gpu/mean"):
    value = [{"name": "value", "type": "float64", "value": repr(seconds)}]
    return {"name": name, "device": 0, "summaries": [{"tag": tag, "data": value}], "is_skipped": False}


def nvbench(*states):
    meta = {"version": {"nvbench": {"string": "0.1.0"}}}
    return {"meta": meta, "devices": [GPU], "benchmarks": [{"name": "copy", "states": list(states)}]}


def sweep(times):
    return nvbench(*(state(f"Device=0 Size={size}", seconds) for size, seconds in enumerate(times)))


class Results(History):
    def add_files(self, *documents):
        """A run for each."""
        for document in documents:
            self.add_paths([write(f"results/{len(self.run_ids)}.json", document)])
        return self
