"""Cleaning for the subscriber database. Every column arrives as text, and the contract casts the result."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Matched from the right, because only the street may itself contain a comma.
_ADDRESS = r"^\s*(?P<street>.+),\s*(?P<city>[^,]+),\s*(?P<state>[^,]+),\s*(?P<zip_code>\d{3,5})(?:-\d{4})?\s*$"


def students(frame: pd.DataFrame) -> pd.DataFrame:
    contacts = [_contact(text) for text in frame["contact_info"].fillna("{}").tolist()]
    emails, addresses = ([contact and contact[n] for contact in contacts] for n in (0, 1))
    address = pa.array(addresses, pa.string())
    parts = pc.extract_regex(address, _ADDRESS)

    def column(values: pa.Array) -> "pd.Series[str]":
        return pd.Series(values, index=frame.index, dtype="string").str.strip()

    out = frame.assign(
        name=frame["name"].str.strip(),
        sex=frame["sex"].str.strip().str.upper(),
        email=column(pa.array(emails, pa.string())),
        career_path_id=frame["current_career_path_id"],
        **{name: column(pc.struct_field(parts, name)) for name in ("street", "city", "state", "zip_code")},
    )
    # Somewhere upstream ZIP codes were numbers, which cost New England its leading zeros.
    out["zip_code"] = out["zip_code"].str.zfill(5)

    no_path = _is_blank(out["career_path_id"])
    out.loc[no_path & _is_blank(out["time_spent_hrs"]), "time_spent_hrs"] = "0"

    out["_reject"] = pd.Series(index=out.index, dtype="string")
    studied = ~out["time_spent_hrs"].str.fullmatch(r"\s*0*\.?0*\s*", na=True)
    out.loc[no_path & studied, "_reject"] = "time_spent_hrs is given, but the career path is missing"
    unreadable = ~_is_blank(column(address)) & out["zip_code"].isna()
    out.loc[unreadable, "_reject"] = "mailing_address is not street, city, state, ZIP code"
    out.loc[[contact is None for contact in contacts], "_reject"] = "contact_info is not valid contact JSON"
    return out


def _is_blank(values: "pd.Series[str]") -> "pd.Series[bool]":
    return values.fillna("").str.strip() == ""


def _contact(text: str) -> tuple[str | None, str | None] | None:
    """The email and address, or None if the text is not a JSON object that has them as text."""
    try:
        contact = json.loads(text)
        email, address = contact.get("email"), contact.get("mailing_address")
        ((email or "") + (address or "")).encode()
    except (ValueError, AttributeError, TypeError, RecursionError):
        return None
    return email or None, address or None
