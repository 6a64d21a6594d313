"""A run may load several pulls. Each is held to a limit by itself, so that good ones cannot hide a bad one."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from pipeline.sources.pull import Batch


class Tally(NamedTuple):
    batch: int
    failed: int
    checked: int
    # To end a sentence: " in a.csv", or nothing if there is but one pull.
    where: str = ""
    # The saved pulls that are past the limit.
    pulls: tuple[int, ...] = ()


def worst_pull(
    batches: Sequence[Batch], failed: Mapping[int, int], checked: Mapping[int, int], passes: Callable[[int, int], bool]
) -> Tally:
    """`failed` and `checked` count rows by batch, and `passes` judges one batch's two figures."""
    past = [batch for batch in sorted(failed) if not passes(failed[batch], checked.get(batch, 0))]
    worst = max(past or failed or checked or [0], key=lambda batch: failed.get(batch, 0))
    return Tally(
        worst,
        failed.get(worst, 0),
        checked.get(worst, 0),
        f" in {batches[worst].label}" if len(batches) > 1 else "",
        tuple(batches[batch].saved for batch in past if batches),
    )
