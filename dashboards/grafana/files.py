"""The packaged dashboards, and their export for provisioning."""

import json
from importlib.resources import files
from pathlib import Path

from kernelwatch.dashboards.grafana.settings import GrafanaSettings

PROVIDER_FILE = "kernelwatch.yaml"


def packaged() -> dict[str, str]:
    """Each dashboard's JSON, by file name."""
    folder = files("kernelwatch.dashboards.grafana") / "json"
    found = {file.name: file.read_text("utf-8") for file in folder.iterdir() if file.name.endswith(".json")}
    return dict(sorted(found.items()))


def export(folder: Path, settings: GrafanaSettings | None = None, seen_as: str | None = None) -> list[Path]:
    """`seen_as` is the folder's path on Grafana's side, where that differs."""
    dashboards = folder / "kernelwatch"
    dashboards.mkdir(parents=True, exist_ok=True)
    path = f"{seen_as.rstrip('/')}/{dashboards.name}" if seen_as else str(dashboards.resolve())
    provider = (
        "apiVersion: 1\n"
        "providers:\n"
        "  - name: kernelwatch\n"
        "    type: file\n"
        f"    folder: {_scalar((settings or GrafanaSettings()).folder)}\n"
        "    options:\n"
        f"      path: {_scalar(path)}\n"
    )
    texts = {dashboards / name: text for name, text in packaged().items()}
    texts = {folder / PROVIDER_FILE: provider} | texts
    for file, text in texts.items():
        file.write_text(text, "utf-8")
    return list(texts)


def _scalar(text: str) -> str:
    # Provisioning reads a lone $ as the start of an environment variable.
    return json.dumps(text.replace("$", "$$"), ensure_ascii=False)
