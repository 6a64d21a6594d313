"""The console as a WSGI application, and its server."""

import logging
import socket
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path

from flask import Flask, Response, abort, request, send_file
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from pipeline.console import adoption_pages, analyst_pages, change_pages, correction_pages, guard, steward_pages
from pipeline.console.access_keys import Keys, keys_for
from pipeline.console.page import page, workspace
from pipeline.console.templating import home, render
from pipeline.errors import Busy, Failure, Invalid, Refused

_STATUS: dict[type[Failure], int] = {Invalid: 400, Refused: 409, Busy: 409}
_TITLES = {400: "That cannot be done", 403: "No access", 404: "Not found", 409: "Nothing was changed"}
# In place of Werkzeug's own descriptions.
_IN_PLAIN_WORDS = {404: "There is no such page.", 500: "The terminal that runs `lockgate serve` has the details."}


def create_app(root: Path, keys: Keys) -> Flask:
    app = Flask(__name__)
    app.config.update(WORKSPACE=root, MAX_CONTENT_LENGTH=64 * 1024)

    @app.before_request
    def set_home() -> None:
        home.set(request.script_root)

    guard.protect(app, keys)
    for module in (steward_pages, change_pages, correction_pages, adoption_pages, analyst_pages):
        app.register_blueprint(module.pages)

    @app.before_request
    def require_dataset() -> None:
        name = (request.view_args or {}).get("dataset")
        if name and name not in workspace().defined_datasets:
            abort(404, f"There is no dataset {name}.")

    @app.get("/plotly.min.js")
    def plotly() -> Response:
        # By its path, since importing the package takes long and nothing else of it is used.
        path = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
        return send_file(str(path), "text/javascript", max_age=86400)

    @app.errorhandler(Failure)
    def explain(failure: Failure) -> tuple[str, int]:
        return _problem(_STATUS.get(type(failure), 503), failure.message, failure.advice)

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> tuple[str, int]:
        status, message = error.code or 500, error.description or ""
        if message == type(error).description:
            message = _IN_PLAIN_WORDS.get(status, message)
        return _problem(status, message)

    return app


def _problem(status: int, message: str, advice: str = "") -> tuple[str, int]:
    told = {"title": _TITLES.get(status, "Something went wrong"), "message": message, "advice": advice}
    if guard.is_admitted():
        with suppress(Failure):  # The workspace itself cannot be opened.
            return page("problem.html", **told), status
    return render("problem.html", place="", datasets=[], dataset=None, **told), status


class Console:
    """It listens from the start, and answers during `run`."""

    def __init__(self, root: Path, port: int, *, new_address: bool = False) -> None:
        try:
            listener = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            raise Failure(f"Port {port} cannot be used: {error.strerror}.", "Choose another with --port.") from None
        port = listener.getsockname()[1]
        self.origin, self.keys = f"http://127.0.0.1:{port}", keys_for(root, port, renew=new_address)
        # A browser asks for several files at once, which is no reason to warn of a queue.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._server = create_server(create_app(root, self.keys), sockets=[listener], threads=6, ident="Lockgate")

    @property
    def address(self) -> str:
        return f"{self.origin}/?token={self.keys.token}"

    def run(self) -> None:
        """Until SystemExit or KeyboardInterrupt."""
        self._server.run()
