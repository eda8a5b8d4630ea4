"""The app's addresses. Handlers run one at a time on the event loop, and leave slow work to jobs."""

from collections.abc import Callable
from typing import Any

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from firearmstats.app import views
from firearmstats.app.notices import in_app_terms
from firearmstats.app.workspace import Desk, Workspace
from firearmstats.core.errors import InputError

_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'"
_LARGEST_FORM = 2**22
_STALE = "The files or their reading were changed in another tab. This page now shows them. Check it, and try again."
_REPORT_FILES = ("report.html", "report.zip", "result.json")


class Order(msgspec.Struct):
    """What the page sends when a button is pressed."""

    revision: int
    value: str = ""
    fields: list[tuple[str, str]] = []

    @property
    def form(self) -> dict[str, list[str]]:
        form: dict[str, list[str]] = {}
        for name, value in self.fields:
            form.setdefault(name, []).append(value)
        return form

    def one(self, name: str) -> str:
        return self.form.get(name, [""])[0]


def _move(work: Workspace, order: Order) -> None:
    work.samples.cursor = int(order.value) if order.value.isdecimal() else None


_ACTIONS: dict[str, Callable[[Workspace, Order], None]] = {
    "keep": lambda work, order: work.keep(order.value, order.one("setting") or None),
    "discard": lambda work, order: work.discard(order.value),
    "example": lambda work, order: work.set_example(order.value or None),
    "remove": lambda work, order: work.remove(order.value),
    "reassign": lambda work, order: work.reassign(order.one("file"), order.value),
    "kind": lambda work, order: work.set_kind(order.value == "posts"),
    "correct": lambda work, order: work.correct(order.form),
    "ask": lambda work, order: work.ask(order.one("question"), order.form),
    "cancel": lambda work, order: work.cancel(),
    "draw": lambda work, order: work.draw(order.value, order.form),
    "resume": lambda work, order: work.resume(order.value),
    "label": lambda work, order: work.give_label(order.one("sheet"), order.one("post"), order.value),
    "move": _move,
}
"""After each of these, the files are read if they need to be."""


def _workspace(request: Request) -> Workspace:
    desk: Desk = request.app.state.desk
    if (work := desk.workspaces.get(request.path_params["work"])) is None:
        raise HTTPException(404, "There is no such work. Open the address that the app printed.")
    return work


def _state(request: Request, work: Workspace) -> Response:
    return JSONResponse(views.state(request.app.state.desk, work))


async def _start(request: Request) -> Response:
    return RedirectResponse(f"{request.app.state.desk.new().name}/", 303)


async def _page(request: Request) -> Response:
    _workspace(request)
    return HTMLResponse(
        views.templates().get_template("page.html").render(), headers={"Content-Security-Policy": _POLICY}
    )


async def _poll(request: Request) -> Response:
    work = _workspace(request)
    if (progress := views.progress(work)) and request.query_params.get("seen") == str(work.version):
        return JSONResponse({"progress": progress})
    return _state(request, work)


async def _act(request: Request) -> Response:
    work = _workspace(request)
    action = request.path_params["action"]
    if action not in _ACTIONS:
        raise HTTPException(404)
    if int(request.headers.get("content-length", _LARGEST_FORM)) >= _LARGEST_FORM:
        raise InputError("This form is too large.")
    try:
        order = msgspec.json.decode(await request.body(), type=Order)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError("This is not one of the app's forms.") from error
    if order.revision != work.revision and action not in ("cancel", "discard"):
        raise HTTPException(409, _STALE)
    try:
        _ACTIONS[action](work, order)
        work.read()
    finally:
        work.touch()
    return _state(request, work)


async def _upload(request: Request) -> Response:
    drop = _workspace(request).drop(request.query_params.get("drop", ""))
    await drop.receive(request, request.query_params.get("name", ""))
    return Response(status_code=204)


def _found(request: Request, name: str) -> Any:
    reading = _workspace(request).reading
    if reading is None or not reading.found.get(name):
        raise HTTPException(404)
    return reading.found[name]


async def _chart(request: Request) -> Response:
    chart = _found(request, "chart")
    layout = "narrow" if "narrow" in request.query_params else "wide"
    return Response(chart[layout], media_type="image/svg+xml", headers={"Content-Security-Policy": "sandbox"})


async def _reading(request: Request) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="reading.toml"'}
    return Response(_found(request, "toml"), media_type="application/toml", headers=headers)


async def _report(request: Request) -> Response:
    work = _workspace(request)
    number = request.path_params["number"]
    name = request.path_params["name"]
    if name not in _REPORT_FILES or not any(one.number == number and one.job.state == "done" for one in work.answers):
        raise HTTPException(404)
    return FileResponse(work.room / str(number) / name, filename=None if name == "report.html" else name)


async def _file(request: Request) -> Response:
    """Give back a file that the copied command needs. It is never shown as a page."""
    path = _workspace(request).downloads.get(request.query_params.get("name", ""))
    if path is None or not path.is_file():
        raise HTTPException(404)
    return FileResponse(path, filename=path.name, media_type="application/octet-stream")


async def _refuse(request: Request, error: Exception) -> Response:
    message = in_app_terms(error.message, error.verbatim) if isinstance(error, InputError) else "It was cut short."
    return PlainTextResponse(message, 400)


def site(desk: Desk, token: str) -> Starlette:
    """Make the app, whose every address starts with the token."""
    routes = [
        Route("/", _start),
        Mount("/static", StaticFiles(packages=[("firearmstats.app", "static")])),
        Route("/{work}/", _page),
        Route("/{work}/state", _poll),
        Route("/{work}/upload", _upload, methods=["PUT"]),
        Route("/{work}/do/{action}", _act, methods=["POST"]),
        Route("/{work}/chart.svg", _chart),
        Route("/{work}/reading.toml", _reading),
        Route("/{work}/file", _file),
        Route("/{work}/{number:int}/{name}", _report),
    ]
    refusals = {InputError: _refuse, ClientDisconnect: _refuse}
    app = Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=refusals)
    app.state.desk = desk
    return app
