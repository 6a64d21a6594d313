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


def _in_words(found: Agreement) -> str:
    return f"{found.same:,} of {count(found.rows)}"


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
        undecided = [old for old in gone if old not in self._stated]
        found = {old: {name: self._agreement(old, name) for name in free} for old in undecided}
        questions = []
        for old in dict.fromkeys([*gone, *moved, *self._stated]):
            if old in self._stated:
                options = list(dict.fromkeys([*new, *moved.get(old, ()), *filter(None, [self._stated[old]])]))
                questions.append(self._ask(old, options, "").answered(self._stated[old], "as you said"))
            elif old in moved:
                other = moved[old][0]
                reason = (
                    f"Its published values now stand under {other}, in {_in_words(self._agreement(old, other))}."
                    " Values cannot tell whether the name has moved, or the values."
                )
                questions.append(self._ask(old, moved[old], reason))
            else:
                questions.append(self._judge(old, found))
        return self._without_taken(questions)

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

    def _ask(self, old: str, options: list[str], reason: str) -> Question:
        return Question(table=self._name, column=old, options=options, reason=reason)

    def _judge(self, old: str, all_found: Mapping[str, Mapping[str, Agreement]]) -> Question:
        found = all_found[old]
        options = sorted(found, key=lambda name: (-found[name].share, not _look_alike(old, name)))
        if not options:
            return self._ask(old, [], "").answered(None, "")
        best, question = options[0], self._ask(old, options, "")
        rivals = [*(found[name] for name in options[1:]), *(own[best] for o, own in all_found.items() if o != old)]
        if self._is_sure(old, found[best]) and all(_beats(found[best], rival) for rival in rivals):
            return question.answered(best, f"{_in_words(found[best])} have the same value")
        question.has_lead = any(one.share >= _OTHER or _look_alike(old, name) for name, one in found.items())
        is_ruled_out = not question.has_lead and all(one.rows >= _FEWEST_TO_RULE_OUT for one in found.values())
        if is_ruled_out and self._fed[old] not in self._table.key:
            return question.answered(None, "no new column has its values")
        shares = "; ".join(f"{name} in {_in_words(found[name])}" for name in options[:_MOST_NAMED])
        question.reason = (
            f"The values do not decide. They are the same under {shares}."
            if any(one.rows for one in found.values())
            else "No published value can be compared with what the source sends now."
        )
        return question

    def _without_taken(self, questions: list[Question]) -> list[Question]:
        """A column is simply gone if each that it could be is surely another."""
        taken = {question.answer for question in questions if not question.is_open}
        return [
            question.answered(None, "") if question.is_open and set(question.options) <= taken else question
            for question in questions
        ]
