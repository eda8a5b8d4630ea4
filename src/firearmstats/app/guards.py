"""The one door to the app. Pages, uploads and downloads all pass through it."""

from hmac import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "SAMEORIGIN",
}


class Guard:
    """Lets a request in only if it has the token, names this server as its host, and comes from no other site.

    The token is the first part of every path. A cookie would also be sent to every other port of this machine.
    """

    def __init__(self, inner: ASGIApp, token: str, port: int) -> None:
        self._inner = inner
        self._token = token.encode()
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in (LOOPBACK, "localhost")}

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host = headers.get("host")
        if host not in self._hosts:
            return "The app answers only at the address that it printed."
        # Browsers leave out the origin only when they read a page.
        unstated = f"http://{host}" if scope["method"] in ("GET", "HEAD") else None
        if headers.get("origin", unstated) != f"http://{host}":
            return "The app answers only its own page."
        if not compare_digest(scope["path"][1:].partition("/")[0].encode(errors="replace"), self._token):
            return "Open the whole address that firearmstats app printed. It changes each time that the app starts."
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "http":
            refusal = self._refusal(scope)
            await (PlainTextResponse(refusal, 403) if refusal else self._inner)(scope, receive, send_with_headers)
