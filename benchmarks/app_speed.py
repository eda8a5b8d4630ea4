"""The app in headless Chromium, from its start to a report, and on large files.

python -m benchmarks.app_speed
"""

import contextlib
import shutil
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks import shapes
from benchmarks.reference import REFERENCE_DATA
from benchmarks.running_app import running_app
from benchmarks.timing import row, table

SHEET = REFERENCE_DATA / "incidents" / "mother_jones_2025-08.csv"
ROWS_IN_A_MEGABYTE = 1250
WATCH_FRAMES = """() => {
    window.longest = 0;
    let last = performance.now();
    const frame = (now) => { longest = Math.max(longest, now - last); last = now; requestAnimationFrame(frame); };
    requestAnimationFrame(frame);
}"""


def until(page, selector, start):
    page.wait_for_function("selector => document.querySelector(selector)", arg=selector)
    return time.perf_counter() - start


def visit(browser, folder, label, path, pause):
    """Start the app, drop a file after a pause, and ask for its trend."""
    page = browser.new_page()
    page.set_default_timeout(600_000)
    start = time.perf_counter()
    with running_app(folder) as app:
        page.goto(app.address)
        ready = until(page, "#pick", start)
        time.sleep(pause)
        page.evaluate(WATCH_FRAMES)
        # Playwright would send the file's content itself, and that time is not the app's.
        session = page.context.new_cdp_session(page)
        field = session.send("Runtime.evaluate", {"expression": "document.getElementById('pick')"})["result"]
        start = time.perf_counter()
        session.send("DOM.setFileInputFiles", {"files": [str(path)], "objectId": field["objectId"]})
        reading = [until(page, selector, start) for selector in ("#sentence", "#answer-it")]
        start = time.perf_counter()
        page.click("#answer-it")
        page.frame_locator("#report").locator("h1").wait_for()
        times = [ready, *reading, time.perf_counter() - start]
        row(label, *(f"{took:.2f}" for took in times), f"{page.evaluate('longest') / 1000:.2f}")
    page.close()


def main():
    table("File", "Ready", "Reading", "Chart and questions", "Trend", "Longest frame")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        visit(browser, name, "Mother Jones' sheet", SHEET, 3)
        visit(browser, name, "The same, dropped the instant that the page is ready", SHEET, 0)
        for megabytes in (10, 100, 1000):
            shapes.wide_table(megabytes * ROWS_IN_A_MEGABYTE)
            path = Path("in.csv").absolute()
            visit(browser, name, f"{path.stat().st_size / 1e6:,.0f} MB, in 200 columns", path, 3)


if __name__ == "__main__":
    main()
