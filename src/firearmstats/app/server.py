"""Start the app, and leave nothing but labels behind when it stops."""

import os
import secrets
import signal
import socket
import sys
import threading
import webbrowser
from contextlib import closing
from pathlib import Path

import uvicorn

from firearmstats.app.guards import LOOPBACK, Guard
from firearmstats.app.jobs import Workers
from firearmstats.app.routes import site
from firearmstats.app.workspace import Desk
from firearmstats.core.errors import InputError, require_within
from firearmstats.core.storage.writing import scratch

LABELS_FOLDER = "firearmstats-labels"


def _listen(port: int) -> socket.socket:
    require_within("port", port, 0, 65535)
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"Cannot listen on port {port}: {reason}. Leave out --port to take a free one.") from error


def serve(port: int, browser: bool) -> None:
    """Print the app's address, and serve it until the process is told to stop."""
    token = secrets.token_hex(16)
    with _listen(port) as listener, scratch(None) as room, closing(Workers(room)) as workers:
        port = listener.getsockname()[1]
        guarded = Guard(site(Desk(room, Path(LABELS_FOLDER).absolute(), workers), token), token, port)
        # A log of requests would hold the token.
        settings = uvicorn.Config(
            guarded, log_level="error", ws="none", lifespan="off", proxy_headers=False, timeout_graceful_shutdown=1
        )
        server = uvicorn.Server(settings)
        if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
            # Closing the terminal is how many people will stop the app.
            signal.signal(signal.SIGHUP, server.handle_exit)
        address = f"http://{LOOPBACK}:{port}/{token}/"
        print(address, flush=True)
        print("The app is at this address until you press Ctrl-C. Uploads are removed then.", file=sys.stderr)
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        server.run([listener])
