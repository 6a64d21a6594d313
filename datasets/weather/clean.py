"""Cleaning for both providers' days. Every column arrives as text, and the contract casts the result."""

import pandas as pd

from .service import COUNTRY, is_far_from

_NO_TIME = ("does not rise today", "does not set today")


def days(frame: pd.DataFrame) -> pd.DataFrame:
    out = frame.assign(
        weather_condition=frame["weather_condition"].str.strip().str.capitalize(),
        moon_phase=frame["moon_phase"].str.strip().str.title().replace("Third Quarter", "Last Quarter"),
        _reject=pd.Series(index=frame.index, dtype="string"),
    )
    for name in ("sunrise", "sunset", "moonrise", "moonset"):
        text = frame[name].fillna("").str.strip()
        twelve, twenty_four = (pd.to_datetime(text, format=form, errors="coerce") for form in ("%I:%M %p", "%H:%M"))
        out[name] = twelve.fillna(twenty_four).dt.strftime("%H:%M")
        unreadable = out[name].isna() & ~text.str.lower().isin(["", f"no {name}", *_NO_TIME])
        out.loc[unreadable, "_reject"] = f"{name} is not a time of day"
    latitudes, longitudes = (
        pd.to_numeric(frame[name], errors="coerce").astype(float) for name in ("latitude", "longitude")
    )
    far = list(map(is_far_from, frame["city"], latitudes, longitudes))
    out.loc[far, "_reject"] = "the answer is for another place of that name"
    out.loc[frame["country"].fillna("") != COUNTRY, "_reject"] = f"the answer is for a place outside {COUNTRY}"
    return out
