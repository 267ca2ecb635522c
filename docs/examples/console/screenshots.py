"""Take the manual's pictures of the console again, in both languages. It needs the `test` extra and Chromium."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

HERE = Path(__file__).resolve().parent


def take_pictures(page, language):
    def picture(name, path=None, height=640):
        if path:
            page.goto(path)
        while page.locator("[data-refresh]").count():
            page.wait_for_timeout(300)
        page.wait_for_timeout(500)
        page.set_viewport_size({"width": 1180, "height": height})
        page.screenshot(path=HERE.parents[1] / f"images/console-{name}.{language}.png")

    picture("home", "/", 660)
    picture("approvals", "/approvals")
    page.goto("/calls?verdict=reject&tool=transfer&value=HZ-5005")
    page.locator("main tbody a").first.click()
    picture("call")
    page.goto("/lists/payees?add=HZ-5005")
    page.fill("[name='cell:cap']", "about 9000" if language == "en" else "大约九千")
    page.wait_for_selector("[aria-invalid=true]")
    picture("list")
    page.goto("/lists/frozen_payees?add=BJ-2002")
    page.locator("#editor button").first.click()
    page.wait_for_selector(".draft-bar")
    picture("review", "/review", 760)


with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    for language in "en", "zh":
        with subprocess.Popen(
            [sys.executable, HERE / "demo.py", "--port", "0"], stdout=subprocess.PIPE
        ) as demo:
            try:
                link = demo.stdout.readline().split()[-1].decode()
                page = browser.new_page(base_url=link, locale=language)
                page.goto(link)
                take_pictures(page, language)
            finally:
                demo.send_signal(signal.SIGINT)
