"""Credentials reach their own service, and nothing else."""

import json
import uuid
from base64 import b64encode
from urllib.parse import parse_qsl

import pytest

from tests.support.web import Reply, serve

THINGS = {"columns": {"id": "integer"}}


def basic(pair):
    return f"Basic {b64encode(pair.encode()).decode()}"


def everything_written(project):
    return b"".join(path.read_bytes() for path in project.root.rglob("*") if path.is_file() and path.name != ".env")


class Issuer:
    """Three pages behind OAuth. Each token is good for `uses` requests."""

    def __init__(self, uses=99, **more):
        self.uses, self.more, self.left, self.forms = uses, more, {}, []

    def __call__(self, request):
        if request.path == "/token":
            self.forms.append(dict(parse_qsl(request.body.decode())))
            self.left[f"Bearer {(token := f'Hunter2-token-{len(self.forms)}')}"] = self.uses
            return {"access_token": token, "token_type": "bearer", "scope": "read more"} | self.more
        if not self.left.get(header := request.headers.get("authorization")):
            return Reply({"category": "EXPIRED_AUTHENTICATION", "message": f"{header} has expired"}, 401)
        self.left[header] -= 1
        page = int(request.query.get("page", 1))
        return Reply([{"id": page}], headers={"Link": f"<?page={page + 1}>; rel=next"} if page < 3 else {})


@pytest.fixture
def oauth(local, site, monkeypatch):
    monkeypatch.setenv("SHOP_PHRASE", "Hunter2 & co")
    local.client = uuid.uuid4().hex  # A process shares each client's token.
    auth = {"token_url": f"{site.url}/token", "client_id": local.client, "client_secret": "${SHOP_PHRASE}"}
    source = {"type": "http", "url": site.url, "paging": {"next": "link"}}
    local.oauth = lambda **more: local.define(source | {"auth": auth | more}, t=THINGS)
    local.oauth()
    return local


@pytest.mark.parametrize(
    ("auth", "header"),
    [
        ({"bearer": "${SHOP_PHRASE}"}, "Bearer Hunter2"),
        ({"username": "ada", "password": "${SHOP_PHRASE}"}, basic("ada:Hunter2")),
        ({"username": "${SHOP_PHRASE}"}, basic("Hunter2:")),
    ],
)
def test_credentials_reach_no_other_host_and_no_file(local, site, monkeypatch, auth, header):
    monkeypatch.setenv("SHOP_PHRASE", "Hunter2")
    with serve(lambda request: Reply({"echo": f"{header} Hunter2"}, 400)) as other:
        site.answer = lambda request: {"data": [{"id": 1}], "next": f"{other.url}/?key=Hunter2"}
        local.define(
            {"type": "http", "url": site.url, "auth": auth, "records": "data", "paging": {"next": "next"}}, t=THINGS
        )
        output = local.cli("run", code=1).output
    assert [request.headers.get("authorization") for request in site.requests + other.requests] == [header, None]
    for secret in ("Hunter2", header.split()[1]):
        assert secret not in output and secret.encode() not in everything_written(local)


@pytest.mark.parametrize(
    ("issuer", "tokens", "requests"), [({}, 1, 4), ({"uses": 2}, 2, 6), ({"expires_in": -1}, 3, 6)]
)
def test_a_token_is_renewed_between_pages_when_it_is_refused_or_old(oauth, site, issuer, tokens, requests):
    site.answer = service = Issuer(**issuer)
    oauth.oauth(scope="read", token_params={"audience": "shop"})
    oauth.run()
    form = {"grant_type": "client_credentials", "client_id": oauth.client, "client_secret": "Hunter2 & co"}
    assert service.forms == [form | {"scope": "read", "audience": "shop"}] * tokens
    assert (len(site.requests), oauth.rows("t")) == (requests, [(1,), (2,), (3,)])
    assert b"Hunter2" not in everything_written(oauth)


def test_the_newest_refresh_token_is_used_and_credentials_may_go_in_the_header(oauth, site):
    site.answer = service = Issuer(uses=2, refresh_token="second")
    oauth.oauth(refresh_token="first", credentials_in="header")
    oauth.run()
    assert service.forms == [{"grant_type": "refresh_token", "refresh_token": one} for one in ("first", "second")]
    assert site.requests[0].headers["authorization"] == basic(f"{oauth.client}:Hunter2+%26+co")


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Issuer(uses=0), "401 Unauthorized"),
        (
            lambda r: Reply({"error": "invalid_client", "sent": r.body.decode(), "id_token": "Hunter2-id"}, 401),
            "invalid_client",
        ),
        (lambda r: {"token": "Hunter2-odd"}, "no usable access_token"),
        (lambda r: ["Hunter2-odd"], "no usable access_token"),
    ],
)
def test_a_refusal_is_told_without_any_secret(oauth, site, answer, words):
    site.answer = answer
    output = oauth.cli("run", "--json", code=1).output
    assert words in output and "Hunter2" not in output and b"Hunter2" not in everything_written(oauth)
    assert len(site.requests) <= 4


def test_a_request_for_a_token_follows_no_redirect_to_another_host(oauth, site):
    with serve(Issuer()) as other:
        site.answer = lambda request: Reply(status=307, headers={"Location": f"{other.url}/token"})
        assert "redirects to another host" in oauth.run("error").findings[0].message
    assert other.requests == []


def test_doctor_takes_a_plain_name_for_no_secret_and_a_401_names_the_setting(local, site, monkeypatch):
    monkeypatch.setenv("SHOP_PHRASE", "Hunter2")
    local.define({"type": "http", "url": site.url, "auth": {"username": "ada", "password": "${SHOP_PHRASE}"}}, t=THINGS)
    assert "plain text" not in local.cli("doctor").output
    site.answer = lambda request: Reply(status=401)
    assert "--set auth=" in local.cli("add", "other", "--from", site.url, code=1).output


def test_add_moves_credentials_to_the_environment(local, site):
    site.answer = Issuer()
    auth = {"token_url": f"{site.url}/token", "client_id": uuid.uuid4().hex, "client_secret": "Hunter2"}
    local.cli("add", "shop", "--from", site.url, "--set", f"auth={json.dumps(auth)}")
    local.run()
    assert len(local.rows("shop")) == 3 and b"Hunter2" not in everything_written(local)
    assert local.read(".env").count("SHOP_") == 1


def test_a_python_source_posts_with_its_own_headers_and_the_sources_authentication(local, site):
    local.write(
        "datasets/shop/source.py",
        """
        from pipeline.sources.feed import Records

        def pull(feed):
            yield Records(feed.http.post(feed.url, {"q": [1]}, {"v": 2}, headers={"X-Zone": "eu"}).json)
            yield Records(feed.http.get(f"{feed.url}/away", headers={"X-Zone": "us"}).json)
    """,
    )
    local.define({"type": "python", "function": "source.pull", "url": site.url, "auth": {"bearer": "abc"}}, t=THINGS)
    with serve(lambda request: [{"id": 2}]) as other:
        replies = [Reply(status=302, headers={"Location": other.url}), [{"id": 1}], Reply(status=503)]
        site.answer = lambda request: replies.pop()
        local.run()
    sent = [
        (r.body, r.query, r.headers.get("x-zone"), r.headers.get("authorization"))
        for r in site.requests + other.requests
    ]
    assert sent == [(b'{"q":[1]}', {"v": "2"}, "eu", "Bearer abc")] * 2 + [
        (b"", {}, "us", "Bearer abc"),
        (b"", {}, None, None),
    ]
    assert local.rows("t") == [(1,), (2,)]


def test_a_refresh_token_that_works_only_once_is_handed_on_even_by_a_dry_run(oauth, site):
    site.answer = service = Issuer(refresh_token="Hunter2-second")
    oauth.oauth(refresh_token="first")
    oauth.cli("run", "--dry-run")
    service.more = {"refresh_token": "Hunter2-3"}
    assert oauth.process("run").returncode == 0
    assert [form["refresh_token"] for form in service.forms] == ["first", "Hunter2-second"]
    (kept,) = oauth.root.glob("staging/.refresh-token-*")
    assert (kept.read_text(), kept.stat().st_mode & 0o777) == ("Hunter2-3", 0o600)
    kept.unlink()
    assert b"Hunter2" not in everything_written(oauth)
