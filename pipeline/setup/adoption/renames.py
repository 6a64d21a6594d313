"""Which of the source's columns each published one now comes from. Where the values leave a doubt, it is a question."""

from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher

from pydantic import BaseModel

from pipeline.definition.schema import Table
from pipeline.setup.adoption.comparing import Agreement, Comparison
from pipeline.sources.text import bare
from pipeline.wording import count

# The share of rows in which a renamed column must have kept its value, and that below which it is another column.
_SAME, _OTHER = 0.8, 0.2
_FEWEST_TO_RULE_OUT = 3
# Numbers are often the same by chance, and truths more often still.
_FEWEST_TELLING = {"text": 1, "boolean": 5}
_MOST_NAMED = 3
# By the old name, then by the new one.
Found = dict[str, dict[str, Agreement]]


class Question(BaseModel):
    """Where a column's values come from now."""

    table: str
    # The source's name for it so far.
    column: str
    # The source's columns that it could be, likeliest first. It may also be gone.
    options: list[str]
    reason: str
    is_open: bool = True
    # None if it is gone.
    answer: str | None = None
    # Some option has a like name, or many of its values.
    has_lead: bool = False

    @property
    def text(self) -> str:
        return f"What does the source of {self.table} now call {self.column}?"

    @property
    def is_likely_renamed(self) -> bool:
        return self.has_lead if self.is_open else self.answer is not None

    def answered(self, answer: str | None, reason: str) -> "Question":
        return self.model_copy(update={"is_open": False, "answer": answer, "reason": reason})


def _look_alike(one: str, other: str) -> bool:
    one, other = bare(one), bare(other)
    return one in other or other in one or SequenceMatcher(None, one, other).ratio() > 0.7


def _beats(best: Agreement, rival: Agreement) -> bool:
    """In the rows that tell them apart, nearly always."""
    misses, rivals_misses = best.rows - best.same, rival.rows - rival.same
    return rival.share < _OTHER or (rivals_misses >= misses + 2 and rivals_misses >= 4 * misses)


def _evidence(found: Agreement) -> str:
    return f"the value is the same in {found.same:,} of {count(found.rows)}"


class Renames:
    def __init__(self, name: str, table: Table, comparison: Comparison, stated: Mapping[str, str | None]) -> None:
        """`stated` has the user's answers."""
        self._name, self._table, self._comparison, self._stated = name, table, comparison, stated
        # A cleaning function most likely leaves a column's name as it is.
        self._fed = {origin: column for column, origin in reversed(table.inputs.items())}

    def questions(self, present: Sequence[str], gone: Sequence[str], new: Sequence[str]) -> list[Question]:
        """One for each column that is gone, or whose values stand under another name."""
        self._pair_rows(present)
        moved = {} if self._table.clean else dict(self._moved(present))
        free = [name for name in new if name not in self._stated.values()]
        questions = list(self._decide([old for old in gone if old not in self._stated], free))
        for old, name in self._stated.items():
            options = list(dict.fromkeys([*new, *moved.get(old, ()), *filter(None, [name])]))
            found = self._agreement(old, name) if name else Agreement()
            reason = f"as you said; {_evidence(found)}" if found.rows else "as you said"
            questions.append(self._ask(old, options).answered(name, reason))
        for old in (old for old in moved if old not in self._stated):
            other = moved[old][0]
            reason = (
                f"Its published values now stand under {other}: {_evidence(self._agreement(old, other))}."
                " Values cannot tell whether the name has moved, or the values."
            )
            questions.append(self._ask(old, moved[old], reason))
        order = [column.name for column in self._table.source_columns]
        return sorted(questions, key=lambda question: order.index(question.column))

    def _pair_rows(self, present: Sequence[str]) -> None:
        """By the key. If that is renamed itself or there is none, by the columns that are still there."""
        origins = {column: self._stated.get(origin, origin) for column, origin in self._table.inputs.items()}
        kept = {column: origin for column, origin in origins.items() if origin and origin in present}
        has_key = set(self._table.key) <= kept.keys()
        self._comparison.pair_rows({column: kept[column] for column in self._table.key} if has_key else kept)

    def _agreement(self, old: str, new: str) -> Agreement:
        return self._comparison.agreement(self._fed[old], new) if old in self._fed else Agreement()

    def _is_sure(self, old: str, found: Agreement) -> bool:
        if found.share < _SAME:
            return False
        fewest = _FEWEST_TELLING.get(self._table.columns[self._fed[old]].type, 2)
        return found.telling_same >= max(fewest, _SAME * found.telling)

    def _moved(self, present: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
        for old in (origin for origin in self._fed if origin in present):
            if (own := self._agreement(old, old)).rows and own.share < _SAME:
                others = ((name, self._agreement(old, name)) for name in present if name != old)
                if likelier := [name for name, found in others if self._is_sure(old, found) and _beats(found, own)]:
                    yield old, [*likelier, old]

    def _surely_renamed(self, found: Found) -> tuple[str, str] | None:
        """A column that has an old one's values, and that neither has a rival for."""
        for old, own in found.items():
            for new in (name for name, one in own.items() if self._is_sure(old, one)):
                rivals = [*(own[n] for n in own if n != new), *(found[o][new] for o in found if o != old)]
                if all(_beats(own[new], rival) for rival in rivals):
                    return old, new
        return None

    def _decide(self, gone: Sequence[str], new: Sequence[str]) -> Iterator[Question]:
        found = {old: {name: self._agreement(old, name) for name in new} for old in gone}
        while pair := self._surely_renamed(found):
            old, name = pair
            yield self._ask(old, list(new)).answered(name, _evidence(found.pop(old)[name]))
            for own in found.values():
                del own[name]
        for old, own in found.items():
            yield self._gone_or_open(old, own)

    def _ask(self, old: str, options: list[str], reason: str = "") -> Question:
        return Question(table=self._name, column=old, options=options, reason=reason)

    def _gone_or_open(self, old: str, found: Mapping[str, Agreement]) -> Question:
        options = sorted(found, key=lambda name: (-found[name].share, not _look_alike(old, name)))
        if not options:
            return self._ask(old, []).answered(None, "")
        question = self._ask(old, options)
        question.has_lead = any(one.share >= _OTHER or _look_alike(old, name) for name, one in found.items())
        is_ruled_out = not question.has_lead and all(one.rows >= _FEWEST_TO_RULE_OUT for one in found.values())
        if is_ruled_out and self._fed[old] not in self._table.key:
            return question.answered(None, "no new column has its values")
        shares = "; ".join(f"under {name}, {_evidence(found[name])}" for name in options[:_MOST_NAMED])
        question.reason = (
            f"The values do not decide: {shares}."
            if any(one.rows for one in found.values())
            else "No published value can be compared with what the source sends now."
        )
        return question
