"""A project whose commits decide how slow its kernel is, and a benchmark that adds recorded noise."""

import json
import sys
from pathlib import Path

from tests.support.histories import MS
from tests.support.sites import Repository
from tests.support.traces import Launch, write_nsys

BENCHMARK = """
import json, os, shutil, sqlite3, sys
from pathlib import Path

here = Path(__file__).parent
with (here / "count").open("a") as runs:
    runs.write("x")
    number = runs.tell()
templates, kernel = json.loads((here / "templates").read_text())
slowdown = 1
for path in (*sys.argv[1:], here / "machine", here / "once"):
    slowdown *= float(Path(path).read_text()) if Path(path).exists() else 1
(here / "once").unlink(missing_ok=True)
if (here / "nodes").exists():
    plan = json.loads((here / "nodes").read_text())
    job = os.environ["KERNELWATCH_TASK"].split("/")[0]
    name, speed = plan["jobs"].setdefault(job, plan["nodes"][len(plan["jobs"]) % len(plan["nodes"])])
    (here / "nodes").write_text(json.dumps(plan))
    Path(os.environ["KERNELWATCH_FOLDER"], "out/node").write_text(name)
    slowdown *= speed
shutil.copyfile(templates[number % len(templates)], "trace.sqlite")
with sqlite3.connect("trace.sqlite") as db:
    db.execute(
        "UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET end = start + CAST((end - start) * ? AS INTEGER) "
        "WHERE demangledName IN (SELECT id FROM StringIds WHERE value LIKE ?)",
        (slowdown, kernel),
    )
Path(os.environ["STAND_IN_REPORT"]).write_text(os.path.abspath("trace.sqlite"))
"""


class Lab:
    def __init__(self, site, builds=("app",), templates=None, kernel="k", **job):
        self.site = site
        self.repositories = {name: Repository(site.folder / name) for name in builds}
        for name, repository in self.repositories.items():
            repository.commit(f"Start {name}", slowdown=1, builds="true", answer=42)
        templates = templates or [
            write_nsys(site.folder / "template.sqlite", [Launch("k", 10 * MS, gap_ns=0)])
        ]
        Path("templates").write_text(json.dumps([list(map(str, templates)), kernel]))
        Path("benchmark.py").write_text(BENCHMARK)
        recipe = f"git rev-parse HEAD >> {site.folder}/built; cp slowdown program.s; sh ./builds"
        site.save(
            builds={
                name: {"repository": own.folder, "command": recipe} for name, own in self.repositories.items()
            },
            repositories={name: f"https://example.org/{name}" for name in builds},
            notify={"slack": {}},
        )
        site.runner("gpu")
        self.job("bench", **job)

    def job(self, name, builds=None, before="true", **settings):
        """Its kernel is slowed by each build's files `slowdown` and NAME, and by the site's NAME-machine."""
        builds = builds or list(self.repositories)
        folders = [f"$KERNELWATCH_BUILD_{build.upper()}" for build in builds]
        files = [f"{folder}/{file}" for folder in folders for file in ("slowdown", name)]
        self.site.job(
            name,
            builds=builds,
            command=f"{before}; {sys.executable} -S {self.site.folder}/benchmark.py {' '.join(files)} "
            f"{self.site.folder}/{name}-machine",
            validate=f"grep -q 42 {folders[0]}/answer",
            artifacts=f"{folders[-1]}/program.s",
            **settings,
        )

    def history(self, cli, runs=6):
        """Earlier nights, so that the kernel's noise is known. They are ingested, which is quicker."""
        templates = json.loads(Path("templates").read_text())[0]
        for night in range(runs):
            options = ["--benchmark", "bench", "--runner", "gpu", "--time", f"2026-01-{night + 1:02}"]
            cli("ingest", templates[night % len(templates)], *options)
        cli("collect")

    def commits(self, count, changes=None, build="app"):
        """`changes` maps a commit's number to the files that it writes."""
        repository = self.repositories[build]
        return [repository.commit(f"Change {n}", **(changes or {}).get(n, {})) for n in range(count)]

    def builds(self):
        return Path("built").read_text().split()

    def place(self, *nodes):
        """From now on, jobs go to these nodes in turn. Each is a name, and how much slower the node is."""
        Path("nodes").write_text(json.dumps({"nodes": nodes, "jobs": {}}))
