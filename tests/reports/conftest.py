"""Headless browsers, which look up no host."""

import os
import shutil

import pytest
from selenium import webdriver


@pytest.fixture(scope="module")
def chromium():
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("chromedriver is not installed")
    options = webdriver.ChromeOptions()
    flags = ["--headless", "--window-size=1200,900", "--disable-dev-shm-usage"]
    flags += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    flags += ["--disable-gpu", "--disable-quic", "--no-first-run"]
    for flag in [*flags, "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root otherwise.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture(scope="module")
def firefox():
    driver = shutil.which("geckodriver")
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not (driver and program):
        pytest.skip("Firefox and geckodriver are not installed")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("--headless")
    options.set_preference("network.dns.disabled", True)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as opened:
        yield opened


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    return request.getfixturevalue(request.param)
