"""Who may use the app, and what it may read."""

import json
from http.client import HTTPConnection
from urllib.parse import quote, urlsplit

import psutil
import pytest

from firearmstats.app import uploads
from firearmstats.tables.files import MAX_BYTES
from tests.app.steps import fill, give, settle
from tests.helpers import yearly


class Client:
    def __init__(self, address):
        self.host, self.base = urlsplit(address)[1:3]
        self.base += self.send("GET", "")[0].headers["Location"]

    def send(self, method, path, body=None, **headers):
        connection = HTTPConnection(self.host)
        headers = {"Origin": f"http://{self.host}"} | {name.replace("_", "-"): own for name, own in headers.items()}
        target = path if path.startswith("/") else self.base + path
        connection.request(method, target, body, {name: own for name, own in headers.items() if own is not None})
        reply = connection.getresponse()
        return reply, reply.read().decode()

    def status(self, *arguments, **headers):
        return self.send(*arguments, **headers)[0].status

    def keep(self, drop, **fields):
        order = {"revision": 0, "value": drop, "fields": list(fields.items())}
        return self.send("POST", "do/keep", json.dumps(order))


@pytest.fixture
def client(app):
    return Client(app.address)


def test_it_listens_on_loopback_only(app):
    listening = [one for one in psutil.Process(app.process.pid).net_connections() if one.status == psutil.CONN_LISTEN]
    assert [one.laddr.ip for one in listening] == ["127.0.0.1"]


@pytest.mark.parametrize("path", ["", "state", "../static/main.js", "1/report.html", "file?name=a.csv"])
def test_every_address_needs_the_token_the_host_and_the_origin(path, client):
    _, token, work, _ = client.base.split("/")
    assert client.status("GET", "state") == 200
    for wrong in ("", "/" + token[:-1], "/" + "0" * len(token)):
        assert client.status("GET", f"{wrong}/{work}/{path}") == 403
    for headers in ({"Host": "example.org"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}):
        assert client.status("GET", path, **headers) == 403


def test_a_change_must_state_its_origin(client):
    assert client.status("PUT", "upload?name=a.csv", "a", Origin=None) == 403


@pytest.mark.parametrize("name", ["../a.csv", "/a.csv", "a/../../b", "a\\b", "~", "", "a\nb", "a" * 300])
def test_an_upload_stays_in_its_folder(name, client):
    assert "plainer name" in client.send("PUT", f"upload?name={quote(name)}", "a")[1]


def test_an_upload_past_the_limit_is_refused_before_it_is_sent(client):
    reply, text = client.send("PUT", "upload?name=a.csv", Content_Length=str(MAX_BYTES + 1))
    assert reply.status == 400
    assert uploads.LIMIT in text


def test_no_file_of_a_drop_is_kept_unless_all_arrived(client, app):
    assert client.status("PUT", "upload?drop=d&name=whole.csv", "a") == 204
    cut = HTTPConnection(client.host)
    headers = {"Origin": f"http://{client.host}", "Content-Length": "9", "Expect": "100-continue"}
    cut.request("PUT", f"{client.base}upload?drop=d&name=cut.csv", headers=headers)
    assert b"100" in cut.sock.recv(100)
    cut.close()
    assert "Not all of the files arrived" in client.keep("d")[1]
    assert "whole.csv" not in client.send("GET", "state")[1]


def test_only_a_field_that_asks_for_a_file_takes_one(client):
    client.send("PUT", "upload?drop=d&name=a.csv", "a")
    assert client.keep("d", setting="out")[0].status == 400


def test_it_reads_only_what_it_was_given(page, save):
    elsewhere = save("year,population\n" + "".join(f"{2000 + at},1000\n" for at in range(6)), "people.csv")
    give(page, save(yearly([5, 7, 6, 8, 4, 9])))
    for path in (str(elsewhere), "../../../people.csv", "~/people.csv"):
        fill(page, population=path)
        page.click("#answer-it")
        settle(page)
        assert "cannot be a path" in page.inner_text("#refusal")
    assert page.request.get(f"{page.url}file?name={quote(str(elsewhere))}").status == 404
