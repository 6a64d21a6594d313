"""What can happen to a run, rather than be found in its data."""

from pipeline.checks.check import Check

SOURCE = Check("source", "warn", "the source has something to say, such as a file that was passed over")
RUN = Check("run", "error", "the run cannot finish: a source is down, the disk is full, or code has crashed")
DEFINITION = Check("definition", "error", "a definition is wrong", "Correct the definition, and run again.")
STALLED = Check("stalled", "error", "the run has made no progress for `stalled_after`")
LOCK = Check("lock", "warn", "another run has the dataset's lock", "Try again when it has ended.")
PROMOTION = Check("promotion", "block", "a change set is refused, for instance as production has changed since")
APPEND_ONLY = Check("append_only", "warn", "a rollback leaves append tables as they are")
ERASURE = Check("erasure", "warn", "something of a forgotten record, or of a newly sensitive column, may be left")
NO_ROWS = Check("no_rows", "warn", "a first run finds no rows at all, and so publishes nothing")
HAND_EDIT = Check("hand_edit", "warn", "production was edited by hand; a repair that gives up values is held")
NOTIFICATION = Check("notification", "warn", "a notification cannot be sent", "The next run tries again.")
CHANGELOG = Check("changelog", "warn", "changelog.md cannot be written", "The next run tries again.")
