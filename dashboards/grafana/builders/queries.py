"""Pieces of PromQL."""

from dataclasses import dataclass

GROUP = "benchmark, runner, variant"
KERNEL = f"{GROUP}, kernel"
FIGURE = f"figure, unit, {GROUP}"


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

    def history(self, metric: str, *more: str, held: str | None = None) -> str:
        """A sample counts for as long as `held`, so that series from different times of day can be divided."""
        # Each step looks at all of its own interval: a lone backfilled sample is not stepped over, and the
        # newest scrape shows although Grafana rounds the end of the range down to a step.
        window = f"{self.selector(metric, *more)}[{held or '$__interval'}] offset -$__interval"
        return f"max by ({self.by}) (last_over_time({window}))"

    def increase(self, metric: str, *more: str) -> str:
        """Over the dashboard's range."""
        return f"round(max by ({self.by}) (increase({self.selector(metric, *more)}[$__range])))"


GROUPS = chosen("benchmark", "runner", "variant")
