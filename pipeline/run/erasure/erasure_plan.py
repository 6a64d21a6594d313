"""What erasing one record takes: where it is, why it may not go, the steps, and the check that they worked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pipeline.definition.schema import INDEX, OWN_KEY
from pipeline.errors import Failure, Invalid, Refused
from pipeline.records import Decision
from pipeline.report.log_rewriting import would_change_logs
from pipeline.run.erasure.derived_rows import seen_by_models, trace_record
from pipeline.run.erasure.earlier_reports import rewrite_reports
from pipeline.run.erasure.forgotten_keys import TypedKey
from pipeline.run.erasure.mentions import Mentions
from pipeline.run.known_records import forget_all
from pipeline.run.model_table import build_models
from pipeline.run.plan import Draft, Plan, Run, for_each
from pipeline.run.session import Session
from pipeline.run.steps import in_dependency_order, judge_tables, keep_referenced_rows
from pipeline.run.testing_step import warn_of_what_tests_find
from pipeline.store.correcting.corrected_rows import StagedCorrectedRows
from pipeline.store.correcting.corrections import end_corrections, rewrite_notes
from pipeline.store.erasing.erasure import OwnRecord
from pipeline.store.erasing.kept_rows import EVERYTHING, KeptRows, Patterns, fits
from pipeline.store.saved_pulls import count_waiting
from pipeline.store.staged.quarantine import StagedQuarantine
from pipeline.store.state import State
from pipeline.store.stored_profiles import StoredProfiles
from pipeline.store.table_changes import TableChanges
from pipeline.values import Row, as_text


def read_sources_again(run: Run, draft: Draft) -> Draft:
    """The next run then reads each source, rather than skip one that has not changed."""
    sources = {name: source.model_copy(update={"validator": None}) for name, source in draft.state.sources.items()}
    return draft.with_state(sources=sources)


class ErasurePlan:
    """The constructor finds the record everywhere, and refuses, if it must, before anything has changed."""

    def __init__(self, session: Session, key: TypedKey, *, rebuild: bool) -> None:
        self.session, self.dataset = session, session.dataset
        self.key, self.name = key, key.target.table
        self.kept = KeptRows(session.db, session.production.contract(), session.production.state())
        self.own = OwnRecord(self.kept, key.target, self.kept.places(self.name)[0][1].sensitive)
        # How many rows went, by where they were.
        self.erased: dict[str, int] = {}
        self._require_it_may_go()
        self.traces = trace_record(self.dataset, self.kept, self.own) if self.name in self.dataset.tables else {}
        self.mentions = self._mentions()
        self._require_a_trace()
        self.rebuilt = self._in_doubt(sparing=not rebuild)
        if self.rebuilt and not rebuild:
            raise Refused(
                f"In {' and '.join(self.rebuilt)}, the rows made from that record cannot be told from others.",
                "Nothing was erased. With --rebuild, such a model is built again from what remains: it loses its"
                " history, and the rows that its inputs no longer give.",
            )
        if set(self.own.shape.key) & set(self.own.shape.sensitive) and self._referrers():
            raise Refused(
                f"Rows of {' and '.join(self._referrers())} have or had that record's key, which is sensitive.",
                "Forget them first.",
            )

    def _require_it_may_go(self) -> None:
        run, table = f"lockgate run {self.dataset.name}", self.dataset.tables.get(self.name)
        published_through = {name: source.saved_through for name, source in self.kept.state.sources.items()}
        if count_waiting(self.kept.db, published_through):
            raise Refused(
                "Saved pulls are waiting, and they may hold that record.", f"Publish them with `{run}`, or reject them."
            )
        if table and table.model and self.own.is_published():
            raise Refused(
                f"A model builds {self.name}, and could bring that row back.", "Forget the record that it is made from."
            )
        if table and table.write == "mirror" and self.own.is_published():
            advice = f"Remove it at the source, run `{run} --full`, and then forget it."
            if children := [name for name, cells in self._references().items() if self._has(name, cells)]:
                advice += f" It stays for as long as rows of {' or '.join(children)} refer to it."
            raise Refused("That record is still published, in a table that mirrors its source.", advice)
        if self.own.is_published() and (keys := self._earlier_selves()):
            raise Refused(
                "Without a key, a corrected row is another record, and earlier ones have this one's sensitive values.",
                f"Forget them first: {', '.join(keys)}.",
            )

    def _has(self, name: str, patterns: Patterns) -> bool:
        return self.kept.has(name, self.kept.contract.tables[name], patterns)

    def _earlier_selves(self) -> list[str]:
        """In a table without a key, the rows of its history that share a sensitive text with no other published row."""
        shape = self.own.shape
        if shape.key != (OWN_KEY,) or self.name not in self.kept.contract.tables:
            return []

        def keys_with(cell: Row, place: str) -> set[str]:
            return {row[OWN_KEY] for row in self.kept.read(place, {OWN_KEY: "text"}, self.kept.like(shape, [cell]))}

        texts = [column for column in shape.sensitive if shape.columns[column] == "text"]
        own = {key[OWN_KEY] for key in self.own.key}
        found: set[str] = set()
        for cell in ({column: row.get(column)} for row in self.own.rows for column in texts):
            if keys_with(cell, self.name) <= own:
                found |= keys_with(cell, shape.history) - own
        return sorted(found)

    def _require_a_trace(self) -> None:
        """The record must be somewhere, if only in the findings of a run that was stopped."""
        by_key = Mentions({self.name: [*self.own.key, self.own.target.typed]}, ())
        if not (
            self.own.whereabouts()
            or any(trace.rows for trace in self.traces.values())
            or any(map(self.own.is_staged, self.kept.db.change_sets()))
            or any(self._reports_with(by_key))
        ):
            raise Invalid(f"{self.name} has no such record in production, history, quarantine, staging or the logs.")

    def _reports_with(self, mentions: Mentions) -> Iterator[str]:
        journal = self.session.journal
        if any(mentions.out_of_record(record) != record for record in journal.recent(journal.last_number())):
            yield "the run records"
        if would_change_logs(self.session.workspace, self.dataset.name, mentions):
            yield "the logs"

    def _in_doubt(self, *, sparing: bool) -> list[str]:
        """The models, and the dropped ones that are still retained, in which the record cannot be found for sure."""
        if not seen_by_models(self.dataset, self.own) and not self.kept.state.horizons.get(self.name):
            return []  # The table's history is whole, and shows that no model has seen it.
        doubtful = [name for name, t in self.traces.items() if t.is_in_doubt or (t.is_spared and not sparing)]
        read = {self.name, *self.traces}
        for archive in self.kept.state.archives:
            name = archive.shape.name
            if name not in read and read & set(archive.shape.derived_from):
                read.add(name)
                if not self.kept.is_empty(archive.name):
                    doubtful.append(name)
        return doubtful

    def _references(self) -> dict[str, Patterns]:
        """Per table, the cells by which its rows would refer to the record."""
        found: dict[str, Patterns] = {}
        for name, shape in self.kept.contract.tables.items():
            for key in (key for key in shape.references if key.parent == self.name):
                named = {tuple(map(row.get, key.parent_columns)) for row in (*self.own.key, *self.own.rows)}
                cells = (dict(zip(key.columns, values, strict=True)) for values in named if None not in values)
                found.setdefault(name, []).extend(cells)
        return found

    def _referrers(self) -> list[str]:
        """The tables with records of their own that refer to it, or did."""
        return [
            name
            for name, patterns in self._references().items()
            if self.kept.ever_had(name, patterns, apart_from=self._gone.get(name, []))
        ]

    def _mentions(self) -> Mentions:
        names = {name: list(trace.gone) for name, trace in self.traces.items()}
        names[self.name] = [self.own.target.typed, *(key for keys in self.own.keys.values() for key in keys)]
        for name, patterns in self._references().items():
            names.setdefault(name, []).extend(patterns)
        kinds = self.own.shape.columns
        cells = {
            float(value) if kinds[name] == "decimal" else value
            for row in self.own.rows
            for name, value in row.items()
            if value is not None
        }
        return Mentions(names, self.own.values, cells, in_any_test=True)

    @property
    def _gone(self) -> dict[str, Patterns]:
        """Per table, the rows that must not stay published."""
        own = {self.name: self.own.key} if self.name in self.dataset.tables else {}
        return own | {name: trace.gone for name, trace in self.traces.items()}

    def plan(self, decision: Decision) -> Plan:
        steps = [
            self.remove_rows,
            keep_referenced_rows,
            judge_tables,
            warn_of_what_tests_find,
            self.require_gone,
            self.shut_out,
            read_sources_again,
        ]
        decision = self.mentions.out_of_decision(decision)
        return Plan("erasure", steps, decision, steps_at_commit=[self.erase_past, self.erase_mentions, self.check])

    def remove_rows(self, run: Run, draft: Draft) -> Draft:
        notes = [f"One record of {self.name} was erased from production, history, quarantine and staging."]
        notes += [f"The history of {name} was erased with it." for name in self.rebuilt]
        whole = {place: EVERYTHING for name in self.rebuilt for place, _ in self.kept.pasts(name)}
        run.changes.erased = self.own.in_pasts() | self._in_derived_pasts() | whole
        return in_dependency_order(run, replace(draft, notes=notes), self._stage)

    def _in_derived_pasts(self) -> dict[str, str]:
        """For each history or archive of a model, the condition for its rows that have values of the record."""
        kept = self.kept
        conditions: dict[str, str] = {}
        for name, trace in self.traces.items():
            patterns, shape = trace.gone + trace.past, kept.contract.tables[name]
            for place, old in kept.pasts(name):
                if fits(old, shape, patterns):
                    conditions[place] = kept.like(old, patterns)
            if not (trace.is_complete or trace.is_spared or trace.is_in_doubt):
                # It had no past, or it would be in doubt. So its past is just what the record's removal has changed.
                conditions[shape.history] = EVERYTHING
        return conditions

    def _stage(self, run: Run, draft: Draft, circle: Sequence[str]) -> Draft:
        if circle[0] in self.dataset.models:
            draft = build_models(run, draft, circle, from_nothing=self.rebuilt)
        return for_each(run, draft, circle, self._remove)

    def _remove(self, run: Run, draft: Draft, name: str) -> Draft:
        """From its own table, and from those derived from it that never delete by themselves."""
        table = self.dataset.tables[name]
        if name == self.name or (name in self.traces and table.write != "mirror" and name not in self.rebuilt):
            run.changes.begin(name)
            self.kept.stage_deletions(TableChanges(run.changes, name), self._gone[name])
        if name != self.name:
            return draft
        quarantine = StagedQuarantine(TableChanges(run.changes, name))
        quarantine.retire(self.own.among(quarantine.entries.base, "q"))
        quarantine.settle()
        draft = draft.with_table(name, quarantined=draft.table(name).quarantined + quarantine.growth())
        quarantine.purge()
        corrected = StagedCorrectedRows(quarantine.rows)
        corrected.retire(self.own.among(corrected.entries.base, "q"), "d")
        end_corrections(run.changes, self.own.corrections)
        return draft

    def require_gone(self, run: Run, draft: Draft) -> Draft:
        """Refuses if a row would be kept because others refer to it, whatever the checks are set to."""
        if run.gate.verdict in ("error", "blocked"):
            return draft
        for name, patterns in self._gone.items():
            if self.kept.would_keep(run.changes, name, patterns):
                derived = "" if name == self.name else f", or to its row in {name}, or a model still gives that row"
                raise Refused(f"Other rows still refer to that record{derived}.", "Remove or forget them first.")
        return draft

    def shut_out(self, run: Run, draft: Draft) -> Draft:
        """Keeps the record out of later runs, also under a key that was corrected, and out of this run's findings."""
        run.gate.findings = [self.mentions.out_of_finding(finding) for finding in run.gate.findings]
        state = draft.state.model_copy(deep=True)
        self.key.shut_out(state, self.own.values)
        for key, is_still_sent in self.own.sent_as:
            if is_still_sent:
                TypedKey(self.session, self.name, [as_text(value) or "" for value in key.values()]).shut_out(state, ())
        return replace(draft, state=state)

    def erase_past(self, state: State) -> None:
        kept, erased = self.kept, self.own.erase_past()
        erased |= {place: kept.delete(place, condition) for place, condition in self._in_derived_pasts().items()}
        for name in self.rebuilt:
            erased |= {place: rows + erased.get(place, 0) for place, rows in kept.delete_past(name, state).items()}
        kept.rebuild_after_rollback([name for name, trace in self.traces.items() if not trace.is_own])
        self.erased = {place: rows for place, rows in erased.items() if rows}

    def erase_mentions(self, state: State) -> None:
        """Before the commit, since after it nothing could tell any more what the record's values were."""
        session, mentions = self.session, self.mentions
        for name in self._gone:
            StoredProfiles(self.kept.db).rewrite(name, mentions.out_of_profile)
        rewrite_notes(self.kept.db, lambda note: mentions.out_of_text(note, None))
        try:
            rewrite_reports(session.workspace, self.kept, session.journal, mentions, mentions.out_of_summary)
        except OSError as error:
            raise Refused(f"The logs cannot be rewritten: {error.strerror}.", "Correct that, and try again.") from None

    def check(self, state: State) -> None:
        """Looks for the record once more, inside the transaction, so that a refusal publishes nothing."""
        kept, left = self.kept, self.own.whereabouts()
        for name, trace in self.traces.items():
            for place, old in kept.places(name):
                if fits(old, kept.contract.tables[name], trace.gone) and kept.has(place, old, trace.gone):
                    left.append(place)
        left += self._reports_with(self.mentions)
        if left:
            raise Refused(f"The record would stay in {' and '.join(left)}, so it was not erased.")

    def finish(self) -> list[str]:
        """After the commit, clears the caches and the database's files. Returns warnings of where a trace may stay."""
        warnings = list(self._loose_ends())
        forget_all(self.session.workspace.staging / self.dataset.name)
        try:
            self.kept.compact([self.name, *self.traces])
        except Failure as failure:
            warnings.append(failure.message)
        return warnings

    def _loose_ends(self) -> Iterator[str]:
        tables = self.dataset.tables
        table = tables.get(self.name)
        for column in table.key if table and table.unnest else ():
            if (tables[self.name].columns[column].origin or column) == INDEX:
                yield (
                    f"{column} is a place in a list. If the item moves to another, it comes back."
                    " Remove it at the source."
                )
        for name in sorted({old.shape.name for old in self.kept.state.archives} - {*tables, self.name, *self.rebuilt}):
            yield f"The dropped table {name} is still retained. If the record was in it, forget it there too."
        for name, other in tables.items():
            if table and table.origin and other.origin == table.origin and name != self.name:
                yield f"{name} is loaded from the same records. If the record is in it, forget it there too."
        for name in self._referrers():
            yield f"Earlier or quarantined rows of {name} refer to it. As other records, they stay."
        for key in self._earlier_selves():
            yield f"The earlier row {key} shares sensitive values. If it is that record, forget it too."
        for name, trace in self.traces.items():
            if trace.is_spared and name not in self.rebuilt:
                yield f"Values that it gave to {name} may stay there, with nothing to tie them to it."
