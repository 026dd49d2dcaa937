import pytest

from kernelwatch.exports import report_page
from tests.support.lab import FEWEST_NIGHTS, STORY, Lab
from tests.support.needs import program, unavailable


@pytest.fixture(scope="module")
def browser():
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        unavailable("needs the package playwright")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=program("chromium"), args=quiet)


@pytest.fixture
def visit(browser):
    """Opens a report. The test fails on any console message, error, dialog or request for something else."""
    pages, faults = [], []

    def open_report(path, address="", **options):
        page = browser.new_page(**{"offline": True, "device_scale_factor": 2, **options})
        pages.append(page)
        page.set_default_timeout(30_000)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, faults.append)
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request))
        page.goto(path.as_uri() + address)
        return page

    yield open_report
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """Tests share it, so none may change it."""
    return Lab(tmp_path_factory.mktemp("lab") / "store", len(STORY), FEWEST_NIGHTS).build()


@pytest.fixture(scope="session")
def lab_page(lab):
    path = lab.store.with_name("report.html")
    path.write_text(report_page(lab.workspace), encoding="utf-8")
    return path
