"""`lockgate adopt`: works out an edit of `dataset.yml`, and applies exactly the one that was shown."""

import codecs
import difflib
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from pydantic import Field, ValidationError

from pipeline import exit_codes, store
from pipeline.definition.dataset import Dataset
from pipeline.definition.loader import load_dataset, require_dataset
from pipeline.definition.schema import NO_COLUMNS
from pipeline.definition.workspace import Workspace
from pipeline.errors import Advice, Failure, Invalid, Refused
from pipeline.quoting import quoted_os_error
from pipeline.secrets import scrub
from pipeline.setup import yaml_text
from pipeline.setup.adoption.model_columns import follow_queries, lacks_columns
from pipeline.setup.adoption.pending_edit import Account, Choices, Edit
from pipeline.setup.adoption.source_edit import SourceEdit
from pipeline.store.production import Production
from pipeline.values import digest
from pipeline.wording import count

__all__ = ["Adoption", "Choices", "adopt"]

Progress = Callable[[str], None]


class Adoption(Account):
    dataset: str
    file: str
    # Empty if there is nothing to write.
    diff: str
    applied: bool = False
    path: Path = Field(exclude=True, repr=False)
    before: bytes = Field(exclude=True, repr=False)
    after: bytes = Field(exclude=True, repr=False)

    @property
    def signature(self) -> str:
        return digest(self.before, self.after)

    @property
    def exit_code(self) -> int:
        if self.for_engineer:
            return exit_codes.BLOCKED
        return exit_codes.HELD if any(question.is_open for question in self.questions) else 0

    @property
    def summary(self) -> str:
        if self.diff:
            return f"{count(len(self.changes), 'change')} to {self.file}"
        return "nothing can be adopted yet" if self.exit_code else "there is nothing to adopt"

    def apply(self) -> None:
        """It refuses if the file has been edited since."""
        if self.path.read_bytes() != self.before:
            raise Refused(f"{self.file} has changed since this edit was worked out.", "Look at the edit again.")
        if self.diff:
            with tempfile.TemporaryDirectory(dir=self.path.parent) as folder:
                draft = Path(folder, self.path.name)
                draft.write_bytes(self.after)
                shutil.copymode(self.path, draft)
                draft.replace(self.path)
            self.applied = True


def adopt(workspace: Workspace, name: str, choices: Choices, progress: Progress = lambda activity: None) -> Adoption:
    """Works out the edit. Nothing is written until its `apply` is called."""
    require_dataset(workspace, name)
    file = f"datasets/{name}/dataset.yml"
    path = workspace.root / file
    before = path.read_bytes()
    edit = _following_queries(workspace, name, path, before)
    text = before.decode("utf-8-sig")

    def edited() -> str:
        if (result := yaml_text.rewritten(text, edit.content)) is None:
            advice = " ".join(["Make these changes by hand.", *edit.account.changes])
            raise Invalid(f"{file} is written in a way that cannot be edited safely.", advice)
        return result

    if any(map(lacks_columns, edit.content["tables"].values())):
        # A model's columns could not be worked out, so no edit gives a definition that loads.
        after, edit.account.changes = text, []
    elif edit.account.changes:
        # Someone who is writing a model needs no source, and may not reach one.
        after = edited()
        _as_edited(workspace, name, after, edit)
    else:
        dataset = load_dataset(workspace, name, text)
        edit.account = Account()  # The models are looked at again, with what the sources add.
        _follow_sources(workspace, dataset, choices, edit, progress)
        follow_queries(workspace.root, path.parent, edit)
        _keep_marks(dataset, _as_edited(workspace, name, edited(), edit), edit)
        after = edited()
    choices.require_all_used()
    lines = difflib.unified_diff(text.splitlines(), after.splitlines(), file, file, n=2, lineterm="")
    return Adoption(
        **dict(edit.account),
        dataset=name,
        file=file,
        diff=scrub("\n".join(lines)),
        path=path.resolve(),
        before=before,
        after=after.encode("utf-8-sig" if before.startswith(codecs.BOM_UTF8) else "utf-8"),
    )


def _following_queries(workspace: Workspace, name: str, path: Path, written: bytes) -> Edit:
    """The edit of the models' columns. The definition must be right, except that a model may have no columns yet."""
    fault = None
    try:
        load_dataset(workspace, name)
    except Invalid as found:
        if NO_COLUMNS not in found.message:
            raise
        fault = found
    edit = Edit(yaml_text.content(written.decode("utf-8-sig")))
    try:
        follow_queries(workspace.root, path.parent, edit)
    except ValidationError as error:
        raise fault or error from None
    return edit


def _as_edited(workspace: Workspace, name: str, text: str, edit: Edit) -> Dataset:
    try:
        return load_dataset(workspace, name, text)
    except Invalid as fault:
        changes = " ".join(edit.account.changes)
        raise Invalid(
            f"Nothing was changed, since the definition would be wrong: {fault.message.rstrip('.')}.",
            f"The edit was: {changes}",
        ) from None


def _keep_marks(before: Dataset, after: Dataset, edit: Edit) -> None:
    """A column may have been sensitive only through another, which is now dropped or has another origin."""
    for name, table in before.tables.items():
        for column in sorted(table.sensitive & after.tables[name].columns.keys() - after.tables[name].sensitive):
            edit.set(name, column, {"sensitive": True})


def _follow_sources(workspace: Workspace, dataset: Dataset, choices: Choices, edit: Edit, progress: Progress) -> None:
    with store.reading(workspace, dataset.name) as db:
        for source in dataset.sources_in_use:
            progress(f"reading {source}")
            try:
                SourceEdit(workspace, dataset, source, Production(db), edit).make(choices, progress)
            except OSError as error:
                raise Failure(quoted_os_error(error)) from error
            except Failure as failure:
                advice = failure.advice.in_doctor if isinstance(failure.advice, Advice) else failure.advice
                raise type(failure)(failure.message, advice) from failure
