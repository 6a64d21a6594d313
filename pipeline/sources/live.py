"""Live sources: each pull is saved first, and tables then read all the pulls that are waiting."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from pipeline.definition.schema import Column
from pipeline.errors import Failure
from pipeline.records import Coverage
from pipeline.sources.pull import Batch, Chunk, Pull, Stream
from pipeline.store.saved_pulls import SavedPulls


class Backlog(Pull):
    def __init__(self, saved: SavedPulls, expected: Mapping[str, Column | None], chunk_rows: int) -> None:
        super().__init__(saved=saved.numbers())
        self._content = lru_cache(1)(saved.content)
        self._expected = expected
        self._chunk_rows = chunk_rows

    def read(self, stream: str) -> Stream:
        return self._stream(stream, self.saved, "partial")

    def read_newest(self, stream: str) -> Stream:
        """For a mirror, which holds what the source shows now."""
        newest = next(([number] for number in reversed(self.saved) if stream in self._content(number)), [])
        return self._stream(stream, newest, "complete")

    def _stream(self, stream: str, numbers: list[int], coverage: Coverage) -> Stream:
        if not any(stream in self._content(number) for number in numbers):
            return Stream("skipped", live=True)
        batches = [Batch(f"saved pull {number}", number) for number in numbers]
        return Stream(coverage, self._chunks(stream, numbers), live=True, batches=batches)

    def _chunks(self, stream: str, numbers: list[int]) -> Iterator[Chunk]:
        from pipeline.sources.former_names import FormerNames
        from pipeline.sources.nested import Flattener

        former_names = FormerNames(self._expected)
        flattener = Flattener(former_names.expected)
        for batch, number in enumerate(numbers):
            try:
                for records in flattener.tables(self._content(number).get(stream, ()), self._chunk_rows):
                    yield former_names.replaced(Chunk(records, batch=batch))
            except Failure as failure:
                self.faulty.add(number)
                raise Failure(f"A saved pull cannot be read: {failure.message}.") from failure
