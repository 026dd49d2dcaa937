"""Pieces of PromQL."""

from dataclasses import dataclass

GROUP = "benchmark, runner, variant"
KERNEL = f"{GROUP}, kernel"
REVISION = f"{GROUP}, revision"
FIGURE = f"figure, unit, {GROUP}"

HEAVIEST = 8  # lines that a small graph keeps apart
_RECENT = "8d"  # finds a weekly run, and reads a tenth of the scrapes that a dashboard's range has
_FULL_HASH = "([0-9a-f]{12})(?:[0-9a-f]{28}|[0-9a-f]{52})"


def chosen(*labels: str, **variables: str) -> str:
    """Matchers for labels whose variables have the same name, and for label="variable"."""
    # Grafana's default format leaves a double quote as it is. A raw string needs only the regex escapes.
    pairs = {label: label for label in labels} | variables
    return ", ".join(f"{label}=~`${{{variable}:regex}}`" for label, variable in pairs.items())


@dataclass(frozen=True)
class Series:
    """Metrics under one selection. Only the labels in `by` remain, so job and instance split nothing."""

    matchers: str
    by: str = GROUP

    def selector(self, metric: str, *more: str) -> str:
        return f"kernelwatch_{metric}{{{', '.join(filter(None, [self.matchers, *more]))}}}"

    def now(self, metric: str, *more: str) -> str:
        return f"max by ({self.by}) ({self.selector(metric, *more)})"

    def latest(self, metric: str) -> str:
        """As `now`, but where the dashboard's range ends in backfilled history, the last value before its end."""
        before = f"max by ({self.by}) (last_over_time({self.selector(metric)}[{_RECENT}]))"
        return f"({self.now(metric)} or on () {before})"

    def history(self, metric: str, *more: str, held: str | None = None) -> str:
        """A sample counts for as long as `held`, so that series from different times of day can be divided."""
        # Each step looks at all of its own interval: a lone backfilled sample is not stepped over, and the
        # newest scrape shows although Grafana rounds the end of the range down to a step.
        window = f"{self.selector(metric, *more)}[{held or '$__interval'}] offset -$__interval"
        return f"max by ({self.by}) (last_over_time({window}))"

    def heaviest(self, metric: str) -> str:
        """They are chosen once for the whole range of time, since `topk` alone would choose at every step."""
        peaks = f"max_over_time({self.selector(metric)}[$__range] @ end() offset -$__interval)"
        return f"topk({HEAVIEST}, max by ({self.by}) ({peaks}))"

    def commits(self, held: str | None = None) -> str:
        """At each step of `history`, the start of the run that it shows, in milliseconds, by `revision` too.

        A step can have several revisions in it. The one that was being scraped at its end wins, or else the newest.
        """
        runs = Series(self.matchers, REVISION)
        started = runs.history("run_started_timestamp_seconds", held=held)
        scraped = f"{started} and on ({REVISION}) {runs.selector('run_info')} offset -$__interval"
        return self._newest(f"{scraped} or on ({GROUP}) {started}")

    def latest_commit(self) -> str:
        """The same for `latest`."""
        return self._newest(Series(self.matchers, REVISION).latest("run_started_timestamp_seconds"))

    def _newest(self, runs: str) -> str:
        shortened = (
            f'label_replace(topk by ({GROUP}) (1, {runs}), "revision", "$1", "revision", "{_FULL_HASH}")'
        )
        return f"1000 * max by ({', '.join(filter(None, [self.by, 'revision']))}) ({shortened})"

    def increase(self, metric: str, *more: str) -> str:
        """Over the dashboard's range."""
        return f"round(max by ({self.by}) (increase({self.selector(metric, *more)}[$__range])))"


GROUPS = chosen("benchmark", "runner", "variant")
