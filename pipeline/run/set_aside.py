"""Sorts a table's newly quarantined rows by reason, for the findings and the changelog."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from pipeline.checks.phases import Phase, SetAside
from pipeline.definition.dataset import Dataset
from pipeline.reasons import reason
from pipeline.records import EXAMPLES, Cause, Example
from pipeline.store.staged.quarantine import Raised

# Unknown parents are named one by one up to this many, and then counted together.
_NAMED_PARENTS = 5
_MOST_FINDINGS = 50


class NewlySetAside:
    def __init__(self, dataset: Dataset, name: str, news: Iterable[Raised], batch_at: Callable[[int], int]) -> None:
        self._phase = Phase(dataset, name)
        self.signature = 0
        self.by_reason: Counter[str] = Counter()
        self.by_batch: Counter[int] = Counter()
        self.by_check: dict[str, Counter[int]] = defaultdict(Counter)
        self._rows: Counter[str] = Counter()
        self._first: dict[str, tuple[Cause, list[Example]]] = {}
        for raised in news:
            self.signature += int(raised.entry, 16)
            batch = batch_at(raised.position)
            self.by_batch[batch] += 1
            for check in {cause.check for cause in raised.causes}:
                self.by_check[check][batch] += 1
            for cause in raised.causes:
                self._add(raised, cause)
        self.groups = [
            SetAside(cause, title, self._rows[title], first) for title, (cause, first) in self._first.items()
        ]

    def _add(self, raised: Raised, cause: Cause) -> None:
        title = cause.summary
        if cause.check == "reference":
            named = reason(cause, raised.cleaned, self._phase.hidden(raised.place, raised.causes))
            if named in self._first or sum(other == cause for other, _ in self._first.values()) < _NAMED_PARENTS:
                title = named
        if title not in self._first and len(self._first) >= _MOST_FINDINGS:
            title, cause = "other reasons", Cause(check=cause.check, problem="other reasons")
        self.by_reason[cause.summary] += 1
        self._rows[title] += 1
        _, examples = self._first.setdefault(title, (cause, []))
        if len(examples) < EXAMPLES:
            row = raised.cleaned | ({cause.column: cause.value} if cause.column and cause.value is not None else {})
            telling = [
                name for name in [cause.column] if name and row.get(name) is not None and cause.check != "reference"
            ]
            examples.append(self._phase.example(row, telling, raised.place, raised.causes))
