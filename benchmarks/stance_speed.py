"""`stance run` from raw GNIP files, and the dashboard in Chromium.

python -m benchmarks.stance_speed [POSTS ...]
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.timing import command, measured, row, table

_CONTROLS = """async () => {
  const times = [];
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  async function timed(act) {
    const start = performance.now();
    act();
    await painted();
    times.push(performance.now() - start);
    await new Promise((done) => setTimeout(done, 400));
  }
  for (const button of document.querySelectorAll(".switch button, #reset")) await timed(() => button.click());
  document.getElementById("reset").click();
  for (const menu of document.querySelectorAll("select")) {
    menu.selectedIndex = Math.min(2, menu.length - 1);
    await timed(() => menu.dispatchEvent(new Event("change")));
  }
  document.getElementById("motion").scrollIntoView();
  document.getElementById("play").click();
  let frames = 0;
  const start = performance.now();
  for (; performance.now() - start < 3000; frames++) await new Promise(requestAnimationFrame);
  return [Math.max(...times), frames / 3];
}"""


def browse(label, path):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        ready, (slowest, rate) = time.perf_counter() - start, page.evaluate(_CONTROLS)
    size = path.stat().st_size / 1e6
    row(label, f"{size:.1f} MB, ready in {ready:.2f} s, slowest control {slowest:.0f} ms, {rate:.0f} frames a second")


def main(sizes):
    table("Task", "Time and peak memory")
    for size, days in [*((size, 40) for size in sizes), (700_000, 1095)]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            command("stance", "simulate", "--posts", size, "--days", days, "--out", folder)
            gigabytes = sum(path.stat().st_size for path in (folder / "posts").iterdir()) / 1e9
            run = [
                "stance",
                "run",
                folder / "posts",
                "--labels",
                folder / "labels.csv",
                "--audit",
                folder / "audit.csv",
                "--event",
                "2012-12-14T14:40Z",
            ]
            label = f"{size:,} posts, {days} days, {gigabytes:.1f} GB"
            row(f"{label}: to tables", "{:.1f} s, {:.2f} GB".format(*measured(*run)))
            if size == 700_000:
                four = [*run, "--classifiers", "default,svm,maxent,naive-bayes"]
                if days == 40:
                    row("The same, four classifiers", "{:.1f} s, {:.2f} GB".format(*measured(*four)))
                row(
                    "Four classifiers, with the dashboard and all files",
                    "{:.1f} s, {:.2f} GB".format(*measured(*four, "--out", folder / "run")),
                )
                browse("Its page", folder / "run" / "report.html")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [700_000, 7_000_000])
