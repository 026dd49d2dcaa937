from pathlib import Path

import pytest

from tests.importing.sheets import nights, write
from tests.support.sites import Repository


@pytest.mark.slow
def test_a_step_in_imported_history_is_bisected_between_its_abbreviated_revisions(cli, site):
    app = Repository(site.folder / "app")
    commits = [app.commit(f"Change {n}", ms=10 if n < 10 else 20) for n in range(15)]
    site.save(builds={"app": {"repository": app.folder, "command": "true"}}).runner("gpu")
    Path("bench.sh").write_text(
        """printf '[{"name": "solve", "value": %s, "unit": "ms"}]\\n' "$(cat "$1")" """
    )
    site.job(builds=["app"], profiler="none", command=f"sh {site.folder}/bench.sh $KERNELWATCH_BUILD_APP/ms")
    revisions = [commit[:8] for commit in (*commits[:8], *commits[12:])]
    write(nights(*[10] * 8, *[20] * 3, revisions=revisions))
    cli("import", "history.csv")
    [finding] = cli.findings()
    assert commits[10][:7] in cli("bisect", finding["id"]).out
