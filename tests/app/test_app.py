"""The app, in Chromium, against one server."""

import os
import shlex
import subprocess
import sys

import pytest

import firearmstats as fs


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    words = [sys.executable, "-m", "firearmstats", "app", "--no-browser"]
    with subprocess.Popen(words, stdout=-1, text=True, cwd=folder, env=os.environ | {"TMPDIR": str(folder)}) as server:
        yield server.stdout.readline().strip(), folder
        server.terminate()
    assert {path.name for path in folder.iterdir()} <= {"firearmstats-labels"}


@pytest.fixture
def page(browser, served):
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.set_default_timeout(120_000)
    page.goto(served[0])
    yield page
    page.close()


def test_guards(page, served):
    assert page.request.get(served[0][:-2] + "x/").status == 403
    for headers in ({"Host": "example.org"}, {"Origin": "null"}):
        for address in ("state", "file?name=a.csv"):
            assert page.request.get(page.url + address, headers=headers).status == 403
    assert page.request.put(page.url + "upload?name=a.csv&revision=0", data="a").status == 403
    own = {"Origin": served[0].rsplit("/", 2)[0]}
    assert page.request.put(page.url + "upload?name=../a.csv&revision=0", data="a", headers=own).status == 400


@pytest.mark.parametrize("question", ["rates", "trend", "excess", "forecast", "policy"])
def test_the_copied_command_gives_the_same_json(question, page, command, tmp_path, monkeypatch):
    page.get_by_text("Firearm suicides and homicides by state").click()
    page.check(f"#ask-{question}")
    page.click("#filters > summary")
    page.click("#filters details:has([name='ticked:intent']) > summary")
    page.check("[name='ticked:intent'][value=homicide]")
    if question == "policy":
        page.fill("#policy-placebos", "200")
    page.click("#answer-it")
    page.wait_for_selector("#report, #answer .problem")
    page.reload()
    page.wait_for_selector("#answer h2")
    assert page.locator("#answer .problem").all_inner_texts() == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    monkeypatch.chdir(tmp_path)
    for link in page.locator(".file a").all():
        (tmp_path / link.text_content()).write_bytes(page.request.get(page.url + link.get_attribute("href")).body())
    words = shlex.split(page.text_content("#command"))[1:-2]
    assert "intent=homicide" in words
    assert command(*words, "--json")[1] == page.request.get(page.url + "1/result.json").json()


def test_a_label_is_saved_at_once_and_the_dashboard_opens(page, served, tmp_path):
    fs.simulate_posts(tmp_path, 1000, labels=150, audit=100, days=10)
    page.set_input_files("#pick", list((tmp_path / "posts").rglob("*.json*")))
    page.click("#draw-training")
    page.wait_for_selector("#post:focus")
    page.keyboard.press("2")
    page.wait_for_selector("#tally:has-text('post 2.')")
    [sheet] = (served[1] / "firearmstats-labels").glob("*.csv")
    assert sheet.read_text("utf-8").count(",anti-gun,") == 1
    page.set_input_files("#posts-labels", tmp_path / "labels.csv")
    page.wait_for_selector("button#posts-labels", state="attached")
    page.click("#answer-it")
    page.frame_locator("#report").locator(".view svg, .view canvas").first.wait_for()
