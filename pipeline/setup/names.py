"""What a column's name suggests, and the names that `add` gives."""

import re
import unicodedata
from collections.abc import Collection, Iterable

_WORDS = {
    "id": r"id|uuid|guid|key|sku|number|no|nr|num|code|ref",
    # Digits that are no quantity. Next month they may have a leading zero or a letter.
    "code": r"code|zip|zipcode|postcode|postal|plz|phone|telephone|tel|mobile|fax|number|no|nr|ref|sku|isbn|ean|iban"
    r"|ssn|account|version",
    "money": r"price|amount|total|cost|fee|tax|salary|revenue|balance|discount|paid|value|rate|weight|hours|score",
    "personal": r"e?mail|phone|telephone|tel|mobile|address|street|zip|zipcode|postcode|postal|birth|birthday|birthdate"
    r"|dob|ssn|iban|passport|password|contact|ip|surname|firstname|lastname|username|fullname|vorname|nachname"
    r"|telefon|adresse|strasse|straße|plz|geburtsdatum|passwd|pwd|secret|token|apikey|cvv|salary",
}
_PERSONS_NAME = r"((full|first|last|middle|given|family|user|customer|client|patient|employee|student|member)_)?name"
_CREDENTIAL = r"(.*_)?((api|access|private)_key|(card|account|social_security)_(number|no)|credit_card)"
_QUANTITY = rf"(number|no|num|nr)_.*|.*_(count|{_WORDS['money']})"


def snake(text: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unicodedata.normalize("NFKC", text))
    return re.sub(r"[\W_]+", "_", spaced).strip("_").lower()


def suggests(name: str, what: str) -> bool:
    """Whether a name in snake case suggests an id, a code, money or something personal."""
    if what in ("id", "code") and re.fullmatch(_QUANTITY, name):
        return False
    if what == "personal" and re.fullmatch(f"{_PERSONS_NAME}|{_CREDENTIAL}", name):
        return True
    # What a column is stands at the end of its name: a customer_id is an id, and an id_checked is not.
    words = name.split("_")[-1:] if what == "id" else name.split("_")
    return any(re.fullmatch(_WORDS[what], word) for word in words)


def distinct(names: Iterable[str], taken: Collection[str] = ()) -> list[str]:
    """A name that is in use gets a number, as in name_2."""
    given, used = [], set(taken)
    for name in names:
        free, number = name, 2
        while free in used:
            free, number = f"{name}_{number}", number + 1
        given.append(free)
        used.add(free)
    return given


def column_names(originals: Iterable[str]) -> list[str]:
    return distinct(snake(name).encode()[:58].decode(errors="ignore") or "column" for name in originals)


def table_names(originals: Iterable[str]) -> list[str]:
    plain = (snake(unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()) for name in originals)
    return distinct((name if name[:1].isalpha() else f"table_{name}")[:40] for name in plain)
