import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

from kernelwatch.dashboards.grafana.builders.__main__ import rendered
from kernelwatch.dashboards.grafana.files import packaged
from tests.support.prometheus import DEPLOY


@pytest.fixture
def faults(shared):
    def check(value, file, definition):
        schema = json.loads((shared / "grafana-schemas" / f"{file}.jsonschema.json").read_text())
        if file == "dashboard":
            # Grafana's own overrides have strings and numbers here: the schema renders "any" as "object".
            schema["definitions"]["MatcherConfig"]["properties"]["options"] = {}
            schema["definitions"]["DynamicConfigValue"]["properties"]["value"] = {}
        if file == "table":
            # The alternatives do not fix their `type`, so a right value matches several of them.
            cell = schema["definitions"]["TableCellOptions"]
            cell["anyOf"] = cell.pop("oneOf")
        validator = Draft7Validator(schema | {"$ref": f"#/definitions/{definition}"})
        return [f"{file} {error.json_path}: {error.message[:200]}" for error in validator.iter_errors(value)]

    def of(dashboard):
        found = check(dashboard, "dashboard", "Dashboard")
        for annotation in dashboard["annotations"]["list"]:
            if "expr" not in annotation:
                found += check(annotation["target"], "dashboard", "AnnotationTarget")
        for panel in dashboard["panels"]:
            found += check(panel, "dashboard", "Panel") + check(panel["options"], panel["type"], "Options")
            for target in panel["targets"]:
                found += check(target, "prometheus", "Dataquery")
            defaults = panel["fieldConfig"]["defaults"]
            for override in [{"properties": []}, *panel["fieldConfig"]["overrides"]]:
                values = {entry["id"]: entry["value"] for entry in override["properties"]}
                custom = {key[7:]: values.pop(key) for key in list(values) if key.startswith("custom.")}
                found += check(defaults | values, "dashboard", "FieldConfig")
                if panel["type"] != "stat":
                    found += check(defaults["custom"] | custom, panel["type"], "FieldConfig")
        return found

    return of


def test_the_json_is_what_the_builders_make():
    assert packaged() == rendered(), "run: python -m kernelwatch.dashboards.grafana.builders"


def test_the_dashboards_follow_grafanas_schemas(dashboards, faults):
    assert list(dashboards) == ["collectors", "comparison", "figures", "history", "overview"]
    found = [fault for dashboard in dashboards.values() for fault in faults(dashboard)]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ('"graphTooltip": 1', '"graphTooltip": 9'),
        ('"graphMode": "none"', '"graphMode": "pie"'),
        ('"stepAfter"', '"stairs"'),
        ('"legendFormat"', '"legend"'),
        ('"custom.width"', '"custom.wide"'),
        ('"color-text"', '"colour-text"'),
    ],
)
def test_the_schemas_catch_a_fault(faults, right, wrong):
    assert faults(json.loads(packaged()["overview.json"].replace(right, wrong)))


def test_panels_are_described_fit_the_grid_and_use_the_chosen_data_source(dashboards):
    for name, dashboard in dashboards.items():
        assert dashboard["uid"] == f"kernelwatch-{name}"
        cells = []
        for panel in dashboard["panels"]:
            assert panel["description"]
            assert {user["datasource"]["uid"] for user in [panel, *panel["targets"]]} == {"${datasource}"}
            x, y, w, h = (panel["gridPos"][key] for key in "xywh")
            cells += [(column, row) for column in range(x, x + w) for row in range(y, y + h)]
        assert len(cells) == len(set(cells)) == 24 * (max(row for _, row in cells) + 1)


def test_the_dashboards_suit_the_pinned_grafana_and_hide_nothing_in_a_newer_one(dashboards):
    # 41 is the default in Grafana's package @grafana/schema 12.1.1. Look there when the image changes.
    image = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["grafana"]["image"]
    assert {(image, own["schemaVersion"]) for own in dashboards.values()} == {("grafana/grafana:12.1.1", 41)}
    assert "inControlsMenu" not in json.dumps(dashboards)


def test_the_overview_leads_with_incidents(dashboards):
    first = dashboards["overview"]["panels"][0]
    assert (first["title"], first["gridPos"]["y"], first["gridPos"]["w"]) == ("Incidents", 0, 24)
    assert [own["displayName"] for own in first["options"]["sortBy"]] == ["status", "Raised"]


def test_no_name_goes_where_grafana_reads_html(dashboards):
    layers = [layer for own in dashboards.values() for layer in own["annotations"]["list"] if "expr" in layer]
    used = {
        name for own in layers for name in re.findall(r"{{(\w+)}}", own["titleFormat"] + own["textFormat"])
    }
    assert used == {"id", "summary", "severity", "status"}


def test_links_name_the_historys_variables_and_their_rows_fields(dashboards):
    tables = [panel for dashboard in dashboards.values() for panel in dashboard["panels"]]
    links = [(panel, url) for panel in tables for url in re.findall(r'"url": "(.*?)"', json.dumps(panel))]
    assert links
    for panel, url in links:
        fields = panel["transformations"][-1]["options"]["indexByName"]
        target = dashboards[re.match(r"/d/kernelwatch-(history|figures)\?", url)[1]]
        variables = {variable["name"] for variable in target["templating"]["list"]}
        assert set(re.findall(r"var-(\w+)=", url)) <= variables
        assert set(re.findall(r"__data\.fields\.(\w+):percentencode", url)) <= set(fields)


def test_export_writes_what_provisioning_reads(cli):
    Path("kernelwatch.toml").write_text("[grafana]\nfolder = 'GPU: \"$perf\" #1'")
    cli("grafana", "export", "out/new")
    (provider,) = yaml.safe_load(Path("out/new/kernelwatch.yaml").read_text())["providers"]
    assert provider["folder"] == 'GPU: "$$perf" #1'
    assert {file.name: file.read_text() for file in Path(provider["options"]["path"]).iterdir()} == packaged()
    cli("grafana", "export", "out/new", "--seen-as", "/etc/grafana/provisioning/dashboards/")
    assert (
        '"/etc/grafana/provisioning/dashboards/kernelwatch"' in Path("out/new/kernelwatch.yaml").read_text()
    )


def test_the_sdk_and_the_client_are_not_needed_to_load_the_package():
    program = "import sys, kernelwatch.dashboards.grafana.api; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"grafana_foundation_sdk", "grafana_client"} & set(loaded.split())
