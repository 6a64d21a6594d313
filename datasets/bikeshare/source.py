"""The two sources. They hand over the feeds' records as they are, and clean.py evens out the GBFS versions."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from pipeline.sources.feed import Failure, Feed, HttpError, Records

from .discovery import feed_urls, optional_records, records

_REDISCOVER_SECONDS = 3600
_RETRY_TYPES_SECONDS = 300
_LONGEST_WAIT_SECONDS = 3600


def stations(feed: Feed) -> Iterator[Records]:
    urls = feed_urls(feed)
    if regions := optional_records(feed, urls, "system_regions", "regions"):
        yield Records(regions, "system_regions", complete=True)
    if response := feed.http.get_if_changed(urls["station_information"]):
        yield Records(records(response.json, "stations"), "station_information", complete=True)


def status(feed: Feed) -> Iterator[Records]:
    if (document := _poll(feed)) is not None:
        listed = records(document, "stations")
        # Vélib' has a name of its own for the time.
        if not (time := document.get("last_updated") or document.get("lastUpdatedOther")):
            raise Failure("station_status does not say when it was last updated")
        shared = {"last_updated": time, "ebike_type_ids": feed.cursor["ebike_type_ids"]}
        yield Records((station | shared for station in listed), "station_status", complete=True)
        ttl = str(document.get("ttl"))
        feed.cursor["ttl"] = min(int(ttl), _LONGEST_WAIT_SECONDS) if ttl.isdecimal() else 0
    feed.wait = timedelta(seconds=feed.cursor.get("ttl", 0))


def _poll(feed: Feed) -> Any:
    """The status document, or None if it is unchanged. The cursor remembers discovery, so most polls ask once."""
    url = feed.cursor.get("url")
    if not url or abs(feed.now.timestamp() - feed.cursor["discovered"]) >= _REDISCOVER_SECONDS:
        url = _discover(feed, url)
        response = feed.http.get_if_changed(url)
    else:
        try:
            response = feed.http.get_if_changed(url)
        except HttpError:
            if (moved := _discover(feed, url)) == url:
                raise
            response = feed.http.get_if_changed(moved)
    return response.json if response else None


def _discover(feed: Feed, known: str | None) -> str:
    try:
        urls = feed_urls(feed)
    except HttpError as error:
        if not known:
            raise
        # A poll that is missed cannot be made up for.
        feed.warnings.append(f"Discovery failed, so the last known status feed is polled: {error.message}")
        feed.cursor["discovered"] = feed.now.timestamp()
        return known
    url, types = urls["station_status"], optional_records(feed, urls, "vehicle_types", "vehicle_types")
    # The cursor is stored in production, and a query may hold a key.
    feed.cursor.update(url=None if "?" in url else url, discovered=feed.now.timestamp())
    if types is None:
        feed.cursor["discovered"] -= _REDISCOVER_SECONDS - _RETRY_TYPES_SECONDS
        feed.cursor.setdefault("ebike_type_ids", None)
    else:
        ebikes = sorted(str(kind.get("vehicle_type_id")) for kind in types if _is_ebike(kind))
        feed.cursor["ebike_type_ids"] = ebikes if types else None
    return url


def _is_ebike(kind: dict[str, Any]) -> bool:
    is_bike = kind.get("form_factor") in ("bicycle", "cargo_bicycle")
    return is_bike and kind.get("propulsion_type") in ("electric_assist", "electric")
