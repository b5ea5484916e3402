import os
import shutil

import pytest
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    page, troubles = browser.new_page(), []
    page.on("pageerror", troubles.append)
    page.on("requestfailed", troubles.append)
    page.on("request", lambda request: request.url.startswith("file:") or troubles.append(request))
    page.on("console", lambda message: message.type == "error" and troubles.append(message))
    yield page
    page.close()
    assert not troubles
