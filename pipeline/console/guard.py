"""Who may use the console: a browser on this machine that was given the token."""

import hmac
from datetime import timedelta
from typing import Any

from flask import Flask, Response, abort, redirect, request
from werkzeug.middleware.dispatcher import DispatcherMiddleware

from pipeline.console.access_keys import Keys

_COOKIE = "lockgate"
# As long as browsers keep any.
_COOKIE_AGE = timedelta(days=400)
_HOSTS = ("127.0.0.1", "localhost")
# Plotly writes style elements and attributes. They can load nothing, since no other origin is allowed for anything.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:;"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    # With no-referrer, a browser would send its own forms with the Origin "null".
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def protect(app: Flask, keys: Keys) -> None:
    # A browser sends a cookie to every port of its host, but only with requests under its path. So the pages lie
    # under a path that no other service on this machine can guess.
    token, session, home = keys.token, keys.cookie, keys.home
    app.wsgi_app = DispatcherMiddleware(app.wsgi_app, {home: app.wsgi_app})  # type: ignore[method-assign]

    @app.before_request
    def admit() -> Any:
        host = request.headers.get("Host", "").lower()
        # Any port, so that an SSH tunnel works. A page that has pointed its own name at this machine fails here.
        name, _, port = host.partition(":")
        if name not in _HOSTS or not (port or "80").isdigit():
            abort(403, "The console answers only as 127.0.0.1 or localhost.")
        reads = request.method in ("GET", "HEAD")
        origin = request.headers.get("Origin")
        if origin != f"http://{host}" and not (reads and origin is None):
            abort(403, "The console takes requests only from its own pages.")
        if request.endpoint in ("static", "plotly"):
            return None
        if reads and request.path == "/" and _same(request.args.get("token", ""), token):
            response = redirect(f"{home}/", 303)
            response.set_cookie(_COOKIE, session, max_age=_COOKIE_AGE, path=home, httponly=True, samesite="Strict")
            return response
        if request.script_root != home or not _same(request.cookies.get(_COOKIE, ""), session):
            abort(403, "Open the address that `lockgate serve` printed.")
        request.environ["lockgate.admitted"] = True
        return None

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response


def is_admitted() -> bool:
    return "lockgate.admitted" in request.environ
