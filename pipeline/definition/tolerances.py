"""The checks that can be tuned, and how strict each is by default."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from pipeline.definition.settings import Settings, shorthand
from pipeline.wording import suggestion

Strictness = Literal["off", "warn", "hold", "block"]


class CheckSetting(Settings):
    """A check fails when more than `rows` rows, and more than `share` of those checked, offend."""

    severity: Strictness | None = None
    rows: int | None = Field(default=None, ge=0)
    share: float | None = Field(default=None, ge=0, le=1)

    def over(self, default: "CheckSetting") -> "CheckSetting":
        return default.model_copy(update=self.model_dump(exclude_none=True))

    def tolerates(self, failed: int, checked: int) -> bool:
        return failed <= (self.rows or 0) or (bool(self.share) and failed <= (self.share or 0) * checked)


# A row that fails one of these is quarantined whatever the setting; `hold` and `block` also stop the run.
ROW_CHECKS = ("unreadable", "cleaning", "cast", "required", "duplicate_key", "reference", "expectation")

DEFAULTS = {name: CheckSetting() for name in ROW_CHECKS} | {
    "table_missing": CheckSetting(severity="block"),
    "column_added": CheckSetting(severity="block"),
    "column_missing": CheckSetting(severity="block"),
    "column_retyped": CheckSetting(severity="block"),
    "null_rows": CheckSetting(severity="block"),
    "quarantine_limit": CheckSetting(severity="hold", rows=20, share=0.1),
    "deletion_limit": CheckSetting(severity="hold", rows=20, share=0.1),
    "empty_pull": CheckSetting(severity="hold"),
    "late_file": CheckSetting(severity="hold"),
    "reused_name": CheckSetting(severity="hold"),
    "repeated_file": CheckSetting(severity="warn"),
    "contract_change": CheckSetting(severity="hold"),
    "after_rollback": CheckSetting(severity="hold"),
    "still_referenced": CheckSetting(severity="warn"),
    "volume": CheckSetting(severity="warn", rows=20, share=0.5),
    "null_rate": CheckSetting(severity="warn", rows=20, share=0.1),
}


def _known_check(name: str) -> str:
    if name not in DEFAULTS:
        raise ValueError(f"there is no such check. {suggestion(name, DEFAULTS)}")
    return name


CheckSettings = dict[
    Annotated[str, AfterValidator(_known_check)],
    Annotated[CheckSetting, BeforeValidator(shorthand("severity"), json_schema_input_type=Strictness | CheckSetting)],
]
