"""Cleaning for both providers' days. Every column arrives as text, and the contract casts the result."""

import pandas as pd

from .service import COUNTRY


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
        unreadable = out[name].isna() & ~text.str.lower().isin(["", f"no {name}"])
        out.loc[unreadable, "_reject"] = f"{name} is not a time of day"
    out.loc[frame["country"].fillna("") != COUNTRY, "_reject"] = f"the answer is for a place outside {COUNTRY}"
    return out
