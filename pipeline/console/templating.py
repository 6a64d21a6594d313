"""Templates, and the words and links that they use."""

from contextvars import ContextVar
from datetime import datetime
from functools import cache
from operator import contains
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from pipeline import wording
from pipeline.checks.catalogue import catalogue
from pipeline.definition.tolerances import LEARNED
from pipeline.records import Finding
from pipeline.report import changelog, prose
from pipeline.secrets import MASK, scrub
from pipeline.steward.diff import Diff
from pipeline.steward.run_review import Review
from pipeline.values import as_text, utc_now

STATIC = Path(__file__).parent / "static"
_LONGEST_CELL = 300
# The path under which the console's pages lie.
home = ContextVar("home", default="")


def link(dataset: str, /, *steps: object, **query: object) -> str:
    path = "/".join(quote(str(step), safe="") for step in ("datasets", dataset, *steps))
    given = urlencode({name: value for name, value in query.items() if value not in (None, "")})
    return f"{home.get()}/{path}?{given}" if given else f"{home.get()}/{path}"


def _cell(value: Any) -> Markup:
    """A value just as it is stored, so that two that differ look different."""
    if value is None:
        return Markup('<span class="nothing">empty</span>')
    if value == MASK:
        return Markup('<span class="masked" title="This value is sensitive">{}</span>').format(MASK)
    text = wording.one_line(as_text(value) or '""')
    return escape(text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…")


def _prose(text: str) -> Markup:
    """A message, with what stands between backticks as code."""
    parts = scrub(text).split("`")
    if len(parts) % 2 == 0:
        return escape("`".join(parts))
    return Markup().join(Markup("<code>{}</code>").format(part) if n % 2 else part for n, part in enumerate(parts))


def _ago(time: datetime) -> Markup:
    span = utc_now() - time
    words = f"{wording.duration(span)} ago" if span.total_seconds() >= 0 else wording.moment(time)
    return Markup('<time datetime="{}" title="{}">{}</time>').format(time.isoformat(), wording.moment(time), words)


def _is_learned(finding: Finding) -> bool:
    return finding.check in catalogue() and catalogue()[finding.check].family == LEARNED


def _query_of(diff: Diff) -> dict[str, int | None]:
    return {"run": diff.run} if diff.run else {"from": diff.from_version, "to": diff.to_version}


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("pipeline.console"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {
        "home": home.get,
        "link": link,
        "prose": prose,
        "changelog": changelog,
        "count": wording.count,
        "is_learned": _is_learned,
        "query_of": _query_of,
    }
    templates.tests["has"] = contains
    templates.filters |= {"cell": _cell, "words": _prose, "ago": _ago, "moment": wording.moment}
    templates.filters |= {"number": wording.number, "heading": wording.heading, "percent": wording.percent}
    return templates


def render(template: str, **context: Any) -> str:
    return _templates().get_template(template).render(context)


def run_as_file(found: Review) -> str:
    """A run's page that needs nothing but itself."""
    style = Markup((STATIC / "console.css").read_text(encoding="utf-8"))
    return render("run_file.html", review=found, style=style, written=utc_now())
