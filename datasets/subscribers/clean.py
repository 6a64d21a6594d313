"""Cleaning for the subscriber database. Every column arrives as text, and the contract casts the result."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json

_ZIP = r"\d{3,5}(-\d{4})?"


def students(frame: pd.DataFrame) -> pd.DataFrame:
    contacts = [_contact(text) for text in frame["contact_info"].fillna("{}").tolist()]
    emails, addresses = (pa.array([contact and contact[n] for contact in contacts], pa.string()) for n in (0, 1))
    # From the right, because only the street may itself contain a comma.
    pieces = pc.split_pattern(addresses, ",", max_splits=3, reverse=True)
    pieces = pc.if_else(pc.equal(pc.list_value_length(pieces), 4), pieces, None)

    def column(values: pa.Array) -> "pd.Series[str]":
        return pd.Series(values, index=frame.index, dtype="string").str.strip()

    out = frame.assign(
        name=frame["name"].str.strip(),
        sex=frame["sex"].str.strip().str.upper(),
        email=column(emails),
        career_path_id=frame["current_career_path_id"],
        **{name: column(pc.list_element(pieces, n)) for n, name in enumerate(("street", "city", "state", "zip_code"))},
    )
    # Somewhere upstream ZIP codes were numbers, which cost New England its leading zeros.
    zip_codes = out["zip_code"].where(out["zip_code"].str.fullmatch(_ZIP, na=False))
    out["zip_code"] = zip_codes.str.replace("-.*", "", regex=True).str.rjust(5, "0")

    no_path = _is_blank(out["career_path_id"])
    out.loc[no_path & _is_blank(out["time_spent_hrs"]), "time_spent_hrs"] = "0"

    out["_reject"] = pd.Series(index=out.index, dtype="string")
    studied = ~out["time_spent_hrs"].str.fullmatch(r"\s*0*\.?0*\s*", na=True)
    out.loc[no_path & studied, "_reject"] = "time_spent_hrs is given, but the career path is missing"
    unreadable = ~_is_blank(column(addresses)) & out["zip_code"].isna()
    out.loc[unreadable, "_reject"] = "mailing_address is not street, city, state, ZIP code"
    out.loc[[contact is None for contact in contacts], "_reject"] = "contact_info is not valid contact JSON"
    return out


def _is_blank(values: "pd.Series[str]") -> "pd.Series[bool]":
    return values.fillna("").str.strip() == ""


def _contact(text: str) -> tuple[str | None, str | None] | None:
    """The email and address, or None if the text is not a JSON object that has them as text."""
    try:
        contact = from_json(text)
        email, address = contact.get("email"), contact.get("mailing_address")
    except (ValueError, AttributeError):
        return None
    return (email or None, address or None) if isinstance(email or "", str) and isinstance(address or "", str) else None
