"""Words that name columns, for telling a header from a row where all is text."""

import re
from collections.abc import Sequence

_WORDS = """
    account action address age amount answer area article author body branch brand category city class client code
    col color colour column comment company content cost count country county currency customer date day department
    description detail district domain duration email employee end event field file firstname gender grade group id
    input item job key kind label language lastname level link location login mail manager message model month name
    note number order organisation organization output owner password path person phone place postcode price product
    province quantity question rank rate reason ref region remark result role room score sex shelf site size sku
    source start state station status store street subject summary supplier surname tag target task team term text
    time title topic total town type unit url user username value version weight word year zip zone
    adresse artikel beschreibung bezeichnung datum kreis kunde land menge nachname ort preis stadt vorname wert
    nom pays prénom ville apellido ciudad nombre país nome città naam
"""
_KNOWN = frozenset(_WORDS.split())


def names_columns(cells: Sequence[str]) -> bool:
    """A cell is such a word and no more, or most cells have one. In `item7` the word is part of a code."""
    names = [re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell).lower() for cell in cells if cell.strip()]
    known = [[word in _KNOWN or (word[:-1] in _KNOWN and word[-1] == "s") for word in _words(name)] for name in names]
    return [True] in known or sum(map(any, known)) * 2 > len(known)


def _words(name: str) -> list[str]:
    return [] if re.search(r"\d", name) else re.findall(r"[^\W_]+", name)
