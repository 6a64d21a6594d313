"""How strict a check is, as `checks` in dataset.yml sets it."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from pipeline.definition.settings import Settings, shorthand
from pipeline.records import SQL_TEST
from pipeline.wording import suggestion

Strictness = Literal["off", "warn", "hold", "block"]
# Sets all the learned checks at once.
LEARNED = "learned"


class CheckSetting(Settings):
    """A check fails when more than `rows` rows, and more than `share` of those checked, offend."""

    severity: Strictness | None = None
    rows: int | None = Field(default=None, ge=0)
    share: float | None = Field(default=None, ge=0, le=1)

    def over(self, default: "CheckSetting") -> "CheckSetting":
        return default.model_copy(update=self.model_dump(exclude_none=True))

    def tolerates(self, failed: int, checked: int) -> bool:
        return failed <= (self.rows or 0) or (bool(self.share) and failed <= (self.share or 0) * checked)


def check_names(*, only_tunable: bool = False) -> list[str]:
    from pipeline.checks.catalogue import catalogue

    return [LEARNED, *(check.name for check in catalogue().values() if check.is_tunable or not only_tunable)]


def _about_a_table(name: str) -> str:
    if name not in (names := [other for other in check_names(only_tunable=True) if other != SQL_TEST]):
        raise ValueError(f"there is no such check. {suggestion(name, names)}")
    return name


def _about_a_column(name: str) -> str:
    from pipeline.checks.catalogue import catalogue

    if name not in (names := [LEARNED, *(check.name for check in catalogue().values() if check.is_per_column)]):
        raise ValueError(f"a column cannot set that check. {suggestion(name, names)}")
    return name


_Setting = Annotated[CheckSetting, shorthand("severity", Strictness | CheckSetting)]
ColumnCheckSettings = dict[Annotated[str, AfterValidator(_about_a_column)], _Setting]
TableCheckSettings = dict[Annotated[str, AfterValidator(_about_a_table)], _Setting]
# These may also name the dataset's tests, so they are looked at once its files are read.
CheckSettings = dict[str, _Setting]
