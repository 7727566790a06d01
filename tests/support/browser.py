"""Fixtures for using the pages as a customer would, in a real browser or without one."""

import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.db import connections
from django.test import Client
from playwright.sync_api import sync_playwright

from core import clock
from customers.links import portal_url

LAPTOP = {"width": 1366, "height": 768}
PHONE = {"width": 390, "height": 844}
# The pages promise to need nothing from outside, so the browser can resolve no other host.
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not on PATH")
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright keeps an event loop in this thread, which Django takes for async code.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", LOOPBACK_ONLY])
        # Django opened a separate connection for that loop.
        connections.close_all()


@pytest.fixture
def site(db, live_server, settings):
    """The address of a running server. Links that the product makes lead to it."""
    settings.BILLING_URL = live_server.url
    return live_server.url


@pytest.fixture
def open_window(browser, site):
    """Opens a page with cookies of its own. Takes Playwright's context options, such as `viewport`."""
    contexts = []

    def open_one(**options):
        contexts.append(browser.new_context(base_url=site, **options))
        contexts[-1].set_default_timeout(20_000)
        return contexts[-1].new_page()

    yield open_one
    for context in contexts:
        context.close()


@pytest.fixture
def laptop(open_window, site):
    """Opens the admin for a `Staff`, in Russian, on a small laptop unless another `viewport` is given."""

    def open_for(person, viewport=LAPTOP):
        page = open_window(locale="ru", viewport=viewport)
        page.context.add_cookies(
            [{"name": name, "value": one.value, "url": site} for name, one in person.cookies.items()]
        )
        return page

    return open_for


@pytest.fixture
def phone(open_window):
    """A phone-sized page with JavaScript off."""
    return open_window(viewport=PHONE, java_script_enabled=False)


@pytest.fixture
def signed_in():
    def enter(subscriber):
        client = Client()
        client.get(portal_url(subscriber.id, clock.now()))
        return client

    return enter


def serious_findings(page):
    """What axe holds against the page, as readable lines. The page must have JavaScript on."""
    # A letter's frame runs no script, so axe would wait for it in vain.
    found = Axe().run(page, options={"resultTypes": ["violations"], "iframes": False}).response["violations"]
    return [
        f"{rule['id']}: {node['html'][:160]}"
        for rule in found
        if rule["impact"] in ("serious", "critical")
        for node in rule["nodes"]
    ]


def scrolls_sideways(page):
    """The page itself, or the boxes in it, that are wider than their room."""
    settle(page)
    return page.evaluate(
        """() => [...document.querySelectorAll("html, body *:not(input, textarea, select)")]
            .filter((box) => box.scrollWidth > box.clientWidth + 1)
            .filter((box) => box.tagName === "HTML" || /auto|scroll/.test(getComputedStyle(box).overflowX))
            .map((box) => `${box.tagName}.${box.className}: ${box.scrollWidth} in ${box.clientWidth}`)"""
    )


def settle(page):
    """Wait until the fonts are in and the admin has fitted its tables."""
    page.evaluate(
        """async () => {
            if (!document.querySelector(".fits")) return;
            const frame = () => new Promise(requestAnimationFrame);
            await frame();
            await document.fonts.ready;
            await frame();
            await frame();
        }"""
    )
