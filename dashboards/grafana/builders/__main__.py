"""Rewrites the packaged JSON."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from kernelwatch.dashboards.grafana.builders import collectors, comparison, figures, history, overview

SCHEMA_VERSION = 41  # that of the Grafana which deploy/compose.yaml pins. Later ones migrate it.


def rendered() -> dict[str, str]:
    texts = {}
    for module in (overview, history, figures, comparison, collectors):
        built = module.dashboard().build()
        built.schema_version = SCHEMA_VERSION
        name = built.uid.removeprefix("kernelwatch-")
        plain = json.loads(json.dumps(built, cls=JSONEncoder), object_hook=_in_view)
        texts[f"{name}.json"] = json.dumps(plain, indent=2, sort_keys=True) + "\n"
    return texts


def _in_view(item: dict[str, object]) -> dict[str, object]:
    """The SDK gives every link and annotation a placement, by which a newer Grafana hides it in a menu."""
    return {key: value for key, value in item.items() if (key, value) != ("placement", "inControlsMenu")}


if __name__ == "__main__":
    for name, text in rendered().items():
        file = Path(__file__).resolve().parent.parent / "json" / name
        file.write_text(text, "utf-8")
        print(file)
