"""The manual says what the product does."""

import re
import shlex
import shutil
import subprocess
import tomllib

import pytest
from pydantic import ValidationError

from kernelwatch.config import Config, keys_of, load_config, models_in
from tests.support.cli import COMMAND, commands
from tests.support.histories import History
from tests.support.manual import follow_demo_blocks
from tests.support.needs import REPOSITORY
from tests.support.traces import Launch, write_trace

DOCS = REPOSITORY / "docs"
PAGES = [REPOSITORY / "README.md", *sorted(DOCS.rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def test_the_cookbooks_queries_and_the_demos_suggestions_work(cli):
    suggestions = [line for line in cli("demo").out.splitlines() if line.startswith("    kernelwatch ")]
    assert len(suggestions) >= 3
    for line in suggestions:
        assert cli(*shlex.split(line)[1:], expect=None).out, line
    queries = blocks(DOCS / "sql.md", "sql")
    assert len(queries) >= 10
    assert [query for query in queries if not cli.sql(query, "--store", "kernelwatch-demo")] == []
    tables = cli.sql(
        "SELECT name FROM (SHOW ALL TABLES) WHERE schema = 'main'", "--store", "kernelwatch-demo"
    )
    assert [name for (name,) in tables if f"| `{name}` |" not in (DOCS / "sql.md").read_text()] == []


@pytest.fixture(scope="module")
def demo_store(tmp_path_factory):
    store = tmp_path_factory.mktemp("demo") / "store"
    subprocess.run([*COMMAND, "demo", "--store", store], check=True, capture_output=True)
    return store


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "<!-- demo -->\n```" in page.read_text()], ids=lambda page: page.stem
)
def test_the_output_shown_for_the_demos_store_is_what_is_printed(page, demo_store, tmp_path):
    shutil.copytree(demo_store, tmp_path / ".kernelwatch")
    assert follow_demo_blocks(page, tmp_path) == page.read_text().count("<!-- demo -->\n")


def test_the_readme_shows_the_demos_real_alert(cli):
    (alert,) = blocks(REPOSITORY / "README.md", "text")
    printed = {line.strip() for line in cli("demo").out.splitlines()}
    assert [line for line in alert.splitlines() if line.strip() not in printed] == []


def test_the_python_example_runs(capsys):
    write_trace("out/kernel_trace.csv", [Launch("axpy", 1000)])
    (example,) = blocks(DOCS / "python.md", "python")
    exec(example, {})
    assert capsys.readouterr().out.splitlines()[-1].startswith("5 5 1.88")


def test_every_command_and_option_is_documented():
    page = (DOCS / "cli.md").read_text()
    missing = [name for name in commands() if not re.search(rf"^\| `{name}[ `]", page, re.MULTILINE)]
    missing += [
        flag for flags in commands().values() for flag in flags if not re.search(rf"`{flag}[ `]", page)
    ]
    assert missing == []


def keys(model):
    for key, annotation in keys_of(model).items():
        yield key
        for inner in models_in(annotation):
            yield from keys(inner)


def test_every_setting_is_documented_in_its_section():
    introduction, *rest = (DOCS / "configuration.md").read_text().split("\n## ")
    sections = {text.split()[0]: text for text in rest}
    missing = [key for key in keys_of(Config) if key not in sections and f"`{key}`" not in introduction]
    for table, annotation in keys_of(Config).items():
        own = {key for model in models_in(annotation) for key in keys(model)}
        missing += [f"{table}.{key}" for key in own if f"`{key}`" not in sections.get(table, "")]
    assert missing == []


def test_every_metric_is_documented(cli):
    History().levels(10)
    names = re.findall(r"^# TYPE kernelwatch_(\w+)", cli("metrics").out, re.MULTILINE)
    assert len(names) > 20
    assert [name for name in names if f"`{name}`" not in (DOCS / "prometheus.md").read_text()] == []


def test_every_example_configuration_loads():
    files = [path for folder in ("examples", "deploy") for path in (REPOSITORY / folder).rglob("*.toml")]
    assert len(files) >= 5 and all(isinstance(load_config(path), Config) for path in files)
    for page in PAGES:
        for block in blocks(page, "toml"):
            try:
                Config.model_validate(tomllib.loads(block))
            except ValidationError as error:
                pytest.fail(f"{page.name}: {error}")


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    broken = []
    for page in PAGES:
        for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if heading else []
            anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            if not target.exists() or (heading and heading not in anchors):
                broken.append(f"{page.name}: {path}#{heading}")
    assert broken == []
    unlisted = [
        page for page in PAGES[1:] if f"]({page.relative_to(REPOSITORY)})" not in PAGES[0].read_text()
    ]
    assert unlisted == []
