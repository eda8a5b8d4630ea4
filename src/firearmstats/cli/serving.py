"""`firearmstats app`."""


def open_app(*, port: int = 0, no_browser: bool = False) -> None:
    """Drop a file and ask a question, in the browser.

    Args:
        port: The port to listen on. With 0, any free one is taken.
        no_browser: Print the address, and do not open it.
    """
    from firearmstats.app.server import serve

    serve(port, browser=not no_browser)
