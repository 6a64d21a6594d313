"""The providers that WEATHER_PROVIDER chooses between."""

from collections.abc import Callable

from pipeline.sources.feed import Failure, Feed

from .openmeteo import OpenMeteo
from .service import Provider
from .weatherapi import WeatherApi

_PROVIDERS: dict[str, Callable[[Feed], Provider]] = {WeatherApi.name: WeatherApi, OpenMeteo.name: OpenMeteo}


def chosen(feed: Feed) -> Provider:
    setting = feed.settings["provider"]
    if not (provider := _PROVIDERS.get(setting.lower().replace("-", ""))):
        raise Failure(f"WEATHER_PROVIDER is {setting!r}", f"Set it to {' or '.join(_PROVIDERS)}.")
    return provider(feed)
