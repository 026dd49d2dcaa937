"""The same few actions in Chromium and in Firefox. Playwright cannot drive Debian's Firefox, so Selenium does."""

from contextlib import contextmanager

import pytest

from tests.support.needs import program, unavailable

_PATIENCE = 60
_FIREFOX_OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}
_SHOWN_TEXTS = """[...document.querySelectorAll(selector)]
    .filter((node) => node.checkVisibility()).map((node) => node.innerText.trim())"""
_LAST_WORD = "the test is over"


class ChromiumWindow:
    def __init__(self, visit):
        self._visit = visit

    def open(self, path, address=""):
        self._page = self._visit(path, address)

    def click(self, selector):
        self._page.locator(selector).first.click()

    def type(self, text):
        self._page.keyboard.type(text)

    def press(self, key):
        self._page.keyboard.press(key)

    def reload(self):
        self._page.reload()

    def back(self):
        self._page.go_back()

    def evaluate(self, expression):
        return self._page.evaluate(expression)

    def texts(self, selector):
        return self._page.evaluate(f"(selector) => {_SHOWN_TEXTS}", selector)

    def wait_for(self, selector):
        self._page.locator(selector).first.wait_for(state="attached")


class FirefoxWindow:
    def __init__(self, driver):
        self._driver = driver

    def open(self, path, address=""):
        self._driver.get("about:blank")
        self._driver.get(path.as_uri() + address)

    def click(self, selector):
        target = self._driver.find_element("css selector", selector)
        # The page's header stays on top, and would cover what Selenium scrolls to.
        self._driver.execute_script("arguments[0].scrollIntoView({ block: 'center' })", target)
        target.click()

    def type(self, text):
        from selenium.webdriver import ActionChains

        ActionChains(self._driver).send_keys(text).perform()

    def press(self, key):
        from selenium.webdriver import Keys

        self.type(getattr(Keys, key.removeprefix("Arrow").upper()))

    def reload(self):
        self._driver.refresh()

    def back(self):
        self._driver.back()

    def evaluate(self, expression):
        return self._driver.execute_script(f"return {expression}")

    def texts(self, selector):
        return self._driver.execute_script(f"const [selector] = arguments; return {_SHOWN_TEXTS}", selector)

    def wait_for(self, selector):
        self._driver.find_element("css selector", selector)

    @contextmanager
    def console(self):
        """Collects messages and errors. They arrive in order, so one of its own shows that all have."""
        from selenium.webdriver.support.wait import WebDriverWait

        said, script = [], self._driver.script
        messages = script.add_console_message_handler(lambda entry: said.append(entry.text))
        errors = script.add_javascript_error_handler(lambda entry: said.append(entry.text))
        yield said
        self.evaluate(f"console.log('{_LAST_WORD}')")
        WebDriverWait(self._driver, _PATIENCE, poll_frequency=0.05).until(lambda _: _LAST_WORD in said)
        said.remove(_LAST_WORD)
        script.remove_console_message_handler(messages)
        script.remove_javascript_error_handler(errors)


@contextmanager
def firefox_driver():
    """Both programs are named, so that Selenium looks for no download."""
    try:
        from selenium import webdriver
    except ImportError:
        unavailable("needs the package selenium")
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = program("firefox-esr"), True
    for argument in ("--headless", "--width=1280", "--height=900"):
        options.add_argument(argument)
    for name, value in _FIREFOX_OFFLINE.items():
        options.set_preference(name, value)
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("no_proxy", "*")
        driver = webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))
    with driver:
        driver.implicitly_wait(_PATIENCE)
        yield driver
