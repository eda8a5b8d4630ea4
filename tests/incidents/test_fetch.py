import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

HEADER = b"case,date,fatalities,total_victims\n"
OLD = HEADER + b"A,8/20/1984,6,8\nB,3/14/2015,5,6\n"
NEW = OLD + b"C,4/15/2016,4,4\n"
PAGES = {"/new": NEW, "/cut": NEW, "/short": HEADER + b"A,8/20/1984,6,8\n", "/login": b"<html>Sign in</html>"}


@pytest.fixture(scope="module")
def server():
    finished = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/slow":
                finished.wait(30)
            elif self.path in PAGES:
                self.send_response(200)
                self.send_header("Content-Length", str(len(PAGES[self.path]) + 50 * (self.path == "/cut")))
                self.end_headers()
                self.wfile.write(PAGES[self.path])
            else:
                self.send_error(500)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as local:
        threading.Thread(target=local.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{local.server_port}"
        finished.set()
        local.shutdown()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


def test_a_good_download_is_saved_and_the_old_copy_kept(command, server, save):
    path = save(OLD)
    status, out, _ = command("fetch", "mother-jones", "--url", f"{server}/new", "--out", path)
    assert (status, path.read_bytes()) == (0, NEW)
    assert "3 incidents" in out
    assert sorted(file.read_bytes() for file in path.parent.iterdir()) == [OLD, NEW]


@pytest.mark.parametrize(
    ("page", "message"),
    [("error", "500"), ("login", "error page"), ("cut", "closed early"), ("short", "has 1 inc"), ("slow", "timed out")],
)
def test_a_bad_download_changes_nothing(command, server, save, page, message):
    path = save(OLD)
    timeout = 0.3 if page == "slow" else 30
    status, _, err = command("fetch", "mother-jones", "--url", f"{server}/{page}", "--out", path, "--timeout", timeout)
    assert status == 2
    assert message in err
    assert [file.read_bytes() for file in path.parent.iterdir()] == [OLD]


def test_another_file_is_never_replaced(command, server, save):
    path = save("my,own\n1,2\n")
    assert command("fetch", "mother-jones", "--url", f"{server}/new", "--out", path)[0] == 2
    assert path.read_text() == "my,own\n1,2\n"
