"""Finds a system's feeds in its gbfs.json, and opens their envelopes."""

from typing import Any

from pipeline.sources.feed import Failure, Feed, HttpError

_NOT_THERE = (403, 404, 410)  # Object stores answer 403 for a file that does not exist.


def feed_urls(feed: Feed) -> dict[str, str]:
    """By name. A feed's host and file name cannot be told from those of gbfs.json."""
    data = _data(feed.http.get(feed.url).json)
    # Before 3.0 there is a list for each language.
    languages = (data[language] for language in sorted(data, key=lambda language: (language != "en", language)))
    listed = next((part["feeds"] for part in (data, *languages) if isinstance(part, dict) and "feeds" in part), None)
    if not isinstance(listed, list):
        raise Failure("its URL does not lead to a list of feeds", "Set GBFS_URL to the system's gbfs.json.")
    urls = {entry["name"]: entry["url"] for entry in listed if entry.get("name") and entry.get("url")}
    if missing := [name for name in ("station_information", "station_status") if name not in urls]:
        raise Failure(
            f"the system lists no {' or '.join(missing)} feed, so it seems to be dockless",
            "This dataset needs stations. Set GBFS_URL to the gbfs.json of a docked system.",
        )
    return urls


def records(document: Any, kind: str) -> list[dict[str, Any]]:
    found = _data(document).get(kind)
    if not isinstance(found, list) or not all(isinstance(record, dict) for record in found):
        raise Failure(f"a feed has no list of {kind} under data.{kind}")
    return found


def optional_records(feed: Feed, urls: dict[str, str], name: str, kind: str) -> list[dict[str, Any]] | None:
    """Of a feed that may be unlisted, or listed and absent. None if it fails, which is no reason to lose the others."""
    try:
        document = feed.http.get(urls[name]).json if name in urls else None
        return records(document, kind) if _data(document) else []
    except Failure as failure:
        if isinstance(failure, HttpError) and failure.status in _NOT_THERE:
            return []
        feed.warnings.append(f"The feed {name} cannot be read, so what was known of it stays: {failure.message}")
        return None


def _data(document: Any) -> dict[str, Any]:
    data = document.get("data") if isinstance(document, dict) else None
    return data if isinstance(data, dict) else {}
