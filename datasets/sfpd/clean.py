"""Cleaning for the incident reports. The API's and the portal's forms of a record give the very same row."""

import hashlib

import pandas as pd

PACIFIC = "America/Los_Angeles"
_PORTAL_TIME = "%Y/%m/%d %I:%M:%S %p"
_API_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
_PAIR = r"(-?\d+\.\d+)[, ]+(-?\d+\.\d+)"
_PLACE = ["cnn", "intersection", "analysis_neighborhood", "supervisor_district", "latitude", "longitude"]


def crimes(frame: pd.DataFrame) -> pd.DataFrame:
    out = pd.DataFrame({name: frame[name].str.strip().replace("", None) for name in frame.columns})
    out["_reject"] = pd.Series(index=out.index, dtype="string")

    # A file that has been through pandas or a spreadsheet has had these as numbers.
    for name in ("cad_number", "cnn", "supervisor_district"):
        out[name] = out[name].str.removesuffix(".0")
    for name, digits in {"incident_code": 5, "incident_number": 9, "cad_number": 9}.items():
        out[name] = out[name].str.zfill(digits)
    out["filed_online"] = out["filed_online"].fillna("false")

    _locate(out)
    for role in ("report", "incident"):
        _date(out, role)
    return out


def _date(out: pd.DataFrame, role: str) -> None:
    """Adds the local date and hour here, because SQLite knows no time zones."""
    text = out[f"{role}_datetime"]
    from_api = text.str.fullmatch(_API_TIME, na=False)
    wall = pd.to_datetime(text.where(from_api), format="ISO8601", errors="coerce").dt.as_unit("us")
    wall = wall.fillna(pd.to_datetime(text.mask(from_api), format=_PORTAL_TIME, errors="coerce"))
    wall = wall.where(wall.dt.year.between(1900, 2199))
    out.loc[text.notna() & wall.isna(), "_reject"] = f"{role}_datetime is not a time in the API's or the portal's form"

    # People do write 02:30 on the night that the clocks skip it. Taking 03:00 keeps the report, its day and its order.
    first_of_two = pd.Series(True, index=out.index).to_numpy()
    moment = wall.dt.tz_localize(PACIFIC, ambiguous=first_of_two, nonexistent="shift_forward")
    out[f"{role}_datetime"] = moment.dt.tz_convert("UTC")
    out[f"{role}_date"] = wall.astype("date32[pyarrow]")
    year, month, day, hour = (getattr(wall.dt, part).astype("Int64") for part in ("year", "month", "day", "hour"))
    out[f"{role}_time_id"] = year * 1_000_000 + month * 10_000 + day * 100 + hour


def _locate(out: pd.DataFrame) -> None:
    point = out.loc[out["latitude"].isna() & out["longitude"].isna(), "point"].dropna()
    pair = point.str.extract(_PAIR)
    # The portal writes (latitude, longitude). The API's WKT and GeoJSON have the other order.
    latitude_first = point.str.startswith("(")
    from_point = {
        "latitude": pair[0].where(latitude_first, pair[1]),
        "longitude": pair[1].where(latitude_first, pair[0]),
    }
    for name, values in from_point.items():
        given = out[name].fillna(values)
        out[name] = given.map({text: _rounded(text) for text in given.dropna().unique()}).astype("string")

    # The cnn alone will not do: an intersection's coordinates and district differ from year to year.
    place = out[_PLACE[0]].str.cat(out[_PLACE[1:]], sep="|", na_rep="")
    keys = {text: hashlib.sha256(text.encode()).hexdigest()[:16] for text in place.unique() if text.strip("|")}
    out["place_key"] = place.map(keys).astype("string").fillna("unknown")


def _rounded(degrees: str) -> str:
    """To about 10 cm. Copies of one record differ in the last of their 17 digits."""
    try:
        return f"{float(degrees):.6f}"
    except ValueError:
        return degrees  # The cast sets the row aside, and names the value.
