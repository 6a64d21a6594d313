"""The Authorization header of a source. Every secret that goes into one is masked from then on."""

import fcntl
import json
import math
import os
import threading
import time
from base64 import b64encode
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus

from pipeline import secrets
from pipeline.definition.workspace import Workspace
from pipeline.errors import Failure
from pipeline.sources.web.connection import Auth
from pipeline.sources.web.exchange import HttpError
from pipeline.values import digest

# Posts a form to a URL with these headers, and returns the JSON of the answer.
PostForm = Callable[[str, str, dict[str, str]], Any]
# A token is replaced when so much of its life is over, so that none expires on the way.
_SHARE_OF_LIFE = 0.9
_ADVICE = "Check the source's auth. Some services want credentials_in: header."


def _basic(username: str, password: str) -> str:
    secrets.remember(encoded := b64encode(f"{username}:{password}".encode()).decode())
    return f"Basic {encoded}"


class _Tokens:
    """One client's OAuth 2 token. Only a refresh token that has replaced the stated one is kept on disk."""

    def __init__(self, auth: Auth, staging: Path) -> None:
        self._auth, self._lock = auth, threading.Lock()
        self._token, self._expires = "", -math.inf
        self._successor = staging / f".refresh-token-{digest(auth.token_url, auth.client_id, auth.refresh_token)[:16]}"

    def header(self, post: PostForm, refused: str | None) -> str:
        with self._lock:
            if refused == f"Bearer {self._token}" or time.time() >= self._expires:
                self._renew(post)
            return f"Bearer {self._token}"

    def _renew(self, post: PostForm) -> None:
        if not self._auth.refresh_token:
            self._ask(post, "")
            return
        # A service may take each refresh token only once. So runs take turns, and none asks unless it can save.
        self._successor.parent.mkdir(exist_ok=True)
        with os.fdopen(os.open(self._successor, os.O_RDWR | os.O_CREAT, 0o600), "r+", encoding="utf-8") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            secrets.remember(latest := file.read() or self._auth.refresh_token)
            if (following := self._ask(post, latest)) != latest:
                file.seek(0)
                file.write(following)
                file.truncate()
                os.fsync(file)

    def _ask(self, post: PostForm, refresh_token: str) -> str:
        """Returns the refresh token for next time."""
        from oauthlib.oauth2 import BackendApplicationClient, OAuth2Error

        auth, asked_at = self._auth, time.time()
        client, fields, headers = BackendApplicationClient(auth.client_id), dict(auth.token_params), {}
        if auth.credentials_in == "header":
            headers["Authorization"] = _basic(quote_plus(auth.client_id), quote_plus(auth.client_secret))
        else:
            fields |= {"client_id": auth.client_id, "client_secret": auth.client_secret}
        if refresh_token:
            form = client.prepare_refresh_body(refresh_token=refresh_token, scope=auth.scope or None, **fields)
        else:
            form = client.prepare_request_body(
                scope=auth.scope or None, include_client_id="client_id" in fields, **fields
            )
        try:
            answer = post(str(auth.token_url), form, headers)
            token = client.parse_request_body_response(json.dumps(answer, default=float))
        except HttpError as error:
            # As a plain failure, so that nobody takes its status for the service's own.
            raise Failure(f"it gets no token, as {error.message}", _ADVICE) from None
        except (OAuth2Error, ValueError, TypeError, AttributeError):
            raise Failure("the answer of its token_url has no usable access_token", _ADVICE) from None
        self._token = str(token["access_token"])
        self._expires = asked_at + _SHARE_OF_LIFE * token.get("expires_in", math.inf)
        secrets.remember(self._token)
        secrets.remember(following := str(token.get("refresh_token") or refresh_token))
        return following


@cache
def _tokens(auth: str, staging: Path) -> _Tokens:
    """Sources with the same settings share a token, and so do the polls of `watch`."""
    return _Tokens(Auth.model_validate_json(auth), staging)


class Authentication:
    def __init__(self, stated: Auth, workspace: Workspace) -> None:
        self._auth = auth = Auth.model_validate(workspace.expand_all(stated.model_dump(exclude_unset=True)))
        secrets.remember_named(auth.token_params)
        # Many services take their key as the user's name, with no password or a mere X.
        has_password = len(auth.password) > 1
        name = auth.username if not has_password or "${" in str(stated.username) else ""
        password = auth.password if has_password else ""
        for secret in (auth.bearer, name, password, auth.client_secret, auth.refresh_token):
            secrets.remember((secret or "").strip())
        self._staging = workspace.root / "staging"  # Even for a dry run, which uses a refresh token up like any other.
        self.can_renew = auth.token_url is not None

    def header(self, post: PostForm, refused: str | None = None) -> str:
        """Empty if its variables are. `refused` is one that the service has just answered with 401."""
        auth = self._auth
        if self.can_renew:
            return _tokens(auth.model_dump_json(exclude_unset=True), self._staging).header(post, refused)
        if auth.username or auth.password:
            return _basic(auth.username or "", auth.password)
        return f"Bearer {auth.bearer.strip()}" if auth.bearer else ""
