"""Rewrites the packaged JSON."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from kernelwatch.dashboards.grafana.builders import collectors, comparison, figures, history, overview


def rendered() -> dict[str, str]:
    texts = {}
    for module in (overview, history, figures, comparison, collectors):
        built = module.dashboard().build()
        name = built.uid.removeprefix("kernelwatch-")
        texts[f"{name}.json"] = json.dumps(built, cls=JSONEncoder, indent=2, sort_keys=True) + "\n"
    return texts


if __name__ == "__main__":
    for name, text in rendered().items():
        file = Path(__file__).resolve().parent.parent / "json" / name
        file.write_text(text, "utf-8")
        print(file)
