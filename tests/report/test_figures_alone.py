import pytest

from tests.report.pages import write_report
from tests.results.harnesses import Results, entries


@pytest.mark.slow
def test_a_page_of_figures_lists_the_worst_first_and_has_no_kernel_columns(visit):
    Results().add_files(*[entries(a=1, b=2)] * 3, entries(a=1, b=4))
    page = visit(write_report())
    assert page.locator("#rows tr").first.inner_text().split()[0] == "b"
    assert not {"kernel", "kernels", "registers", "share"} & set(page.inner_text("body").lower().split())
    page.locator("#rows tr").first.click()
    assert page.locator("tr.history canvas").is_visible()
