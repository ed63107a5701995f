"""Real browsers, driven alike by WebDriver. Neither can resolve a name but localhost."""

import os
import shutil
import time

import pytest
from selenium import webdriver
from selenium.common.exceptions import ElementClickInterceptedException, StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys

from tests.support.kafka import PATIENCE

DESKTOP, PHONE = (1360, 900), (375, 700)
ROW, STATUS = "[data-row]", "[role=status]"
SEARCH, TOTAL = ".toolbar input", ".toolbar ~ header h2"

_RECORD_FAULTS = """() => {
  const record = (text) => (localStorage.faults = `${localStorage.faults ?? ""}${text}\\n`);
  addEventListener("error", (event) => record(`${event.message} ${event.error?.stack}`));
  addEventListener("unhandledrejection", (event) => record(event.reason));
  addEventListener("securitypolicyviolation", (event) => record(`${event.blockedURI} is forbidden`));
}"""
_FIND = """const [css, text] = arguments;
const found = [...document.querySelectorAll(css)]
  .filter((each) => each.checkVisibility() && each.innerText.includes(text));
return found.find((each) => each.innerText.trim() === text) ?? found[0];"""


def _program(name, script):
    return shutil.which(name) or pytest.skip(f"{name} is not on PATH; .ci/tools/{script}.sh installs it")


def _chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = _program("chromium", "chromium")
    flags = ["headless", "disable-gpu", "disable-quic", "disable-component-update", "no-proxy-server"]
    flags += ["host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    return webdriver.Chrome, options, webdriver.ChromeService(_program("chromedriver", "chromium"))


def _firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = _program("firefox-esr", "firefox")
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    return webdriver.Firefox, options, webdriver.FirefoxService(_program("geckodriver", "firefox"))


BROWSERS = {"chromium": _chromium, "firefox": _firefox}


def launch(name):
    driver_class, options, service = BROWSERS[name]()
    # The TLS proxy's certificate is made by the test.
    options.enable_bidi = options.accept_insecure_certs = True
    driver = driver_class(options=options, service=service)
    driver.script.pin(_RECORD_FAULTS)
    return driver


def card(label):
    return f'section[aria-label="{label}"]'


def tile(label):
    return f'.tile[aria-label="{label}"]'


class Tab:
    """What a person does with the console. Whatever looks for something waits for it."""

    def __init__(self, driver):
        self.driver, self.run = driver, driver.execute_script
        self.resize(DESKTOP)

    def resize(self, size):
        viewport = {"width": size[0], "height": size[1]}
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle, viewport=viewport
        )

    def open(self, gateway, address="", token=...):
        """Loads the console anew. By default it is signed in with the gateway's admin token."""
        self.driver.get(f"{gateway.url}/healthz")
        self.run("sessionStorage.clear()")
        if token := gateway.token if token is ... else token:
            self.run("sessionStorage['contextloop.token'] = arguments[0]", token)
        self.point_away()
        self.driver.get(f"{gateway.url}/#/{address}")

    def sign_in(self, token):
        self.type("input[type=password]", token + Keys.ENTER)

    def decide(self, row, verb, why):
        """Reviews the advice whose row this selects."""
        self.click(f"{row} button", verb)
        self.type("dialog [name=why]", why)
        self.type("dialog [name=who]", "on call" + Keys.ENTER)
        self.lists("dialog", [])

    def go(self, address):
        self.run("location.hash = arguments[0]", f"#/{address}")

    def faults(self):
        """What the console has thrown, and what its policy has stopped, since this was last asked."""
        return self.run("const faults = localStorage.faults; localStorage.clear(); return faults")

    def until(self, condition, what, timeout=PATIENCE):
        deadline = time.monotonic() + timeout
        while not (outcome := condition()):
            assert time.monotonic() < deadline, f"waited for {what}, and the page says:\n{self.text('body')}"
            time.sleep(0.05)
        return outcome

    def texts(self, css):
        """The visible text of each match, with its white space made single."""
        found = self.run("return [...document.querySelectorAll(arguments[0])].map((e) => e.innerText)", css)
        return [" ".join(text.split()) for text in found]

    def text(self, css):
        return "\n".join(self.texts(css))

    def sees(self, css, *parts, timeout=PATIENCE):
        """The text of the first match that has every part."""

        def match():
            return next((text for text in self.texts(css) if all(part in text for part in parts)), None)

        return self.until(match, f"{parts} in {css}", timeout)

    def lists(self, css, expected):
        self.until(lambda: self.texts(css) == expected, f"{css} to be {expected}")

    def find(self, css, text=""):
        return self.until(lambda: self.run(_FIND, css, text), f"{css} with {text!r}")

    def click(self, css, text=""):
        def clicked():
            try:
                self.find(css, text).click()
            except (StaleElementReferenceException, ElementClickInterceptedException):
                return False  # The screen before this one had such an element too, or is still loading.
            return True

        self.until(clicked, f"a click on {css}")

    def type(self, css, text):
        field = self.find(css)
        field.send_keys(Keys.CONTROL, "a")
        field.send_keys(text)

    def mouse(self):
        return ActionChains(self.driver, duration=0)

    def press(self, key):
        ActionChains(self.driver).send_keys(key).perform()

    def point_away(self):
        actions = self.mouse()
        actions.w3c_actions.pointer_action.move_to_location(1, 1)
        actions.perform()

    def top(self, element):
        return self.run("return arguments[0].getBoundingClientRect().top", element)

    def is_titled(self, title):
        self.until(lambda: self.driver.title == f"{title} · contextloop", f"the title {title!r}")

    def fits(self):
        return self.run("const root = document.documentElement; return root.scrollWidth <= root.clientWidth")
