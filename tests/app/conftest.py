import pytest

from benchmarks.running_app import running_app


@pytest.fixture(scope="session")
def app(tmp_path_factory):
    with running_app(tmp_path_factory.mktemp("app")) as running:
        yield running


@pytest.fixture
def page(browser, app):
    """A new piece of work, on a phone's screen. The page must raise no error and ask no other server."""
    context = browser.new_context(viewport={"width": 390, "height": 800})
    context.set_default_timeout(120_000)
    faults = []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda one: one.url.startswith((app.address, "data:", "blob:")) or faults.append(one.url))
    page = context.new_page()
    page.goto(app.address)
    page.wait_for_selector("#pick")
    yield page
    context.close()
    assert faults == []
