"""Reaches a bucket, or any other file system that fsspec has a URL for."""

import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote
from uuid import uuid4

import fsspec

from pipeline import secrets
from pipeline.definition.workspace import Workspace
from pipeline.errors import Advice, Failure, Invalid
from pipeline.scratch_folder import scratch_folder
from pipeline.sources.paths import is_on_the_web, public, user_of
from pipeline.wording import one_line

_S3 = ("s3", "s3a")
# The library finds these in the environment by itself, but not in the workspace's .env.
_S3_VARIABLES = {
    "key": "AWS_ACCESS_KEY_ID",
    "secret": "AWS_SECRET_ACCESS_KEY",
    "token": "AWS_SESSION_TOKEN",
    "profile": "AWS_PROFILE",
}
_S3_CREDENTIALS = (
    "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY in the environment or in .env, or sign in with AWS's own tools."
)


def is_file_system(url: str) -> bool:
    """Some databases' URLs have a file system's scheme too."""
    return url.partition(":")[0] in set(fsspec.available_protocols()) - {"databricks"}


def connect(workspace: Workspace, url: str, options: Mapping[str, Any]) -> tuple[Any, str]:
    """The file system, and the URL's path in it."""
    scheme, shown = url.partition(":")[0], public(url)
    if "::" in shown:
        raise Invalid("A chain of URLs is not read.", "Name the file itself. A zip archive is unpacked unasked.")
    try:
        fsspec.get_filesystem_class(scheme)
    except ValueError:
        raise Invalid(f"There is no kind of file system {scheme}://.") from None
    except ImportError as error:
        # This Python may not be the one on the user's PATH, and each s3fs needs the fsspec of its own version.
        install = f"{shlex.quote(sys.executable)} -m pip install s3fs=={fsspec.__version__}"
        advice = f"Install Lockgate's extra s3, or type `{install}`." if scheme in _S3 else f"{error}."
        raise Invalid(f"{scheme}:// needs a package that is not installed.", advice) from None
    if scheme in _S3:
        url, options = shown, _s3_options(workspace, user_of(url), options)
    secrets.remember_named(options)
    with explaining(f"{shown} cannot be reached"):
        # A kept instance would also keep its listings, and so never see a new file.
        system, path = fsspec.url_to_fs(url, skip_instance_cache=True, **options)
    return system, path


def _s3_options(workspace: Workspace, user: str, stated: Mapping[str, Any]) -> dict[str, Any]:
    def variable(*names: str) -> str | None:
        return next(filter(None, map(workspace.environment.get, names)), None)

    key, _, secret = map(unquote, user.partition(":"))
    usual: dict[str, Any] = {
        "endpoint_url": variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
        "client_kwargs": (region := variable("AWS_REGION", "AWS_DEFAULT_REGION")) and {"region_name": region},
    }
    if secret:
        usual |= {"key": key, "secret": secret}
    elif not {"anon", *_S3_VARIABLES} & stated.keys():
        usual |= {option: variable(name) for option, name in _S3_VARIABLES.items()}
    return {name: value for name, value in usual.items() if value} | dict(stated)


@contextmanager
def explaining(problem: str) -> Iterator[None]:
    """Each file system has errors of its own, with no class in common."""
    try:
        yield
    except Failure:
        raise
    except Exception as error:
        cause, advice = one_line(secrets.scrub(str(error))).rstrip(".") or type(error).__name__, ""
        if type(error).__name__ == "NoCredentialsError":
            cause, advice = "there are no credentials", _S3_CREDENTIALS
        elif isinstance(error, PermissionError):
            cause, advice = f"access is denied ({cause})", "Check the credentials, and what they may do."
        elif isinstance(error, FileNotFoundError):
            cause, advice = "it does not exist, or its bucket or folder does not", "Check the URL."
        raise Failure(f"{problem}: {cause}.", Advice.retrying(advice)) from error


@contextmanager
def uploading(workspace: Workspace, url: str) -> Iterator[Path]:
    """Gives a local path to write. The file appears at the URL whole, or not at all."""
    if is_on_the_web(url):
        raise Invalid("A file cannot be written to a web address.", "Name a path, or a bucket's URL such as s3://.")
    system, path = connect(workspace, url, {})
    target = PurePosixPath(path)
    with scratch_folder("lockgate-export-") as folder:
        yield (local := folder / target.name)
        try:
            with explaining(f"{public(url)} cannot be written"):
                if system.async_impl:
                    system.put_file(str(local), path)  # A bucket shows an object only once it is complete.
                else:
                    system.put_file(str(local), draft := str(target.with_name(f".lockgate-{uuid4().hex}")))
                    system.mv(draft, path)
        except Failure as failure:
            raise Failure(failure.message, getattr(failure.advice, "in_doctor", "")) from failure
