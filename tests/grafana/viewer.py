"""A dashboard's queries as Grafana would send them, written from its documentation and source."""

import json
import math
import re
import time
from typing import NamedTuple
from urllib.parse import urlencode

from kernelwatch.dashboards.grafana.files import packaged
from tests.support.service import get

STEP, DAYS = 3600, 14


class Mark(NamedTuple):
    seconds: float
    title: str
    text: str
    tags: set[str]


class Viewer:
    """One dashboard, open on the two weeks up to `to`, or up to the time of each query."""

    def __init__(self, server, name, to=None, **choices):
        self.server, self._to = server, to
        self.dashboard = json.loads(packaged()[f"{name}.json"])
        self.values = {}
        for variable in self.dashboard["templating"]["list"][1:]:
            name, options = variable["name"], self.options(variable)
            assert options, f"{name} has no values"
            assert name not in choices or choices[name] in options, options
            self.values[name] = choices.get(name, None if variable.get("includeAll") else options[0])

    @property
    def to(self):
        return self._to or math.ceil(time.time())

    def fill(self, text):
        def value(match):
            chosen = self.values[match[1]]
            if chosen is None:
                return ".*"
            return re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", chosen) if match[2] else chosen

        for name, own in {
            "$__interval": f"{STEP}s",
            "$__range": f"{DAYS}d",
            "${__to:date:seconds}": self.to,
        }.items():
            text = text.replace(name, str(own))
        return re.sub(r"\$\{(\w+)(:regex)?\}", value, text)

    def ask(self, path, **parameters):
        answer = get(f"{self.server.url}/api/v1/{path}?{urlencode(parameters)}")
        assert answer, f"Prometheus refused {parameters}"
        return json.loads(answer)["data"]

    def instant(self, query):
        return self.ask("query", query=self.fill(query), time=self.to)["result"]

    def over_time(self, query, step=STEP):
        end = self.to // step * step
        return self.ask("query_range", query=self.fill(query), start=end - DAYS * 86400, end=end, step=step)[
            "result"
        ]

    def options(self, variable):
        if match := re.fullmatch(r"label_values\((.+),\s*(\w+)\)", variable["query"]):
            span = {"start": self.to - DAYS * 86400, "end": self.to}
            return self.ask(f"label/{match[2]}/values", **span, **{"match[]": self.fill(match[1])})
        found = self.instant(re.fullmatch(r"query_result\((.+)\)", variable["query"])[1])
        lines = [",".join(f'{key}="{value}"' for key, value in series["metric"].items()) for series in found]
        return [re.search(variable["regex"].strip("/"), f"{{{line}}} 1 0")[1] for line in lines]

    def result(self, target):
        return (self.instant if target.get("instant") else self.over_time)(target["expr"])

    def panel(self, title, index=0):
        (panel,) = (panel for panel in self.dashboard["panels"] if panel["title"] == title)
        return self.result(panel["targets"][index])

    def number(self, title):
        (series,) = self.panel(title)
        return float(series["value"][1])

    def column(self, title, index, *labels):
        rows = self.panel(title, index)
        return {
            tuple(row["metric"].get(own) for own in labels): round(float(row["value"][1]), 3) for row in rows
        }

    def points(self, title, line=0, commits=-1):
        """Each value of a line, with the one commit that the tooltip has at that time."""
        at = {}
        for series in self.panel(title, commits):
            for seconds, _ in series["values"]:
                assert seconds not in at, "two commits for one point"
                at[seconds] = series["metric"].get("revision")
        (series,) = self.panel(title, line)
        return [(float(value), at[seconds]) for seconds, value in series["values"]]

    def _layer(self, name):
        (layer,) = (own for own in self.dashboard["annotations"]["list"] if own["name"] == name)
        return layer

    def marks(self, name):
        layer, marks = self._layer(name), []
        assert layer["useValueForTime"] and layer["step"] == "1d"
        for series in self.over_time(layer["expr"], 86400):
            labels = series["metric"]
            title, text = (
                layer[key].replace("{{", "{").replace("}}", "}").format(**labels)
                for key in ("titleFormat", "textFormat")
            )
            tags = {labels[key] for key in layer["tagKeys"].split(",") if key in labels}
            marks += [
                Mark(float(value) / 1000, title, text, tags) for value in {own for _, own in series["values"]}
            ]
        return marks

    def evidence(self, name, grafana):
        return grafana.find([self.fill(tag) for tag in self._layer(name)["target"]["tags"]])
