"""An edit of YAML says what is wanted, and leaves the rest as it was typed."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.setup.yaml_text import content, rewritten

STYLES = """\
# Top.
tables:
    a:   # The first.
        expects:
        - id    # Theirs.
        - {name: town, optional: true}
        - name: n
          type: integer
        columns: &shared
            id: &whole integer  # The key.
            # Where.
            'town':
                type: text
                description: |
                    Two
                    lines.

            "n": *whole

    # The second.
    b: {expects: [id, town, n, ], columns: *shared}
    c:
        expects: [ id,   # One.
                   town, # Two.
                   n ]
        columns:
            <<: *shared
            own: {type: date,required: true}
    d:
        expects: [id, town, n]
        columns: {id: integer, town: text,
            n: integer}   # Last."""


def edited(text, table, change):
    wanted = content(text)
    change(wanted["tables"][table])
    return rewritten(text, wanted)


def test_only_the_lines_that_must_change_do():
    def change(table):
        table["expects"][0] = "ID"
        table["columns"]["town"]["from"] = "city: name"

    text = STYLES.replace("columns: *shared", "columns: {}").replace("<<: *shared", "x: text")
    assert edited(text, "a", change) == text.replace("- id    #", "- ID    #").replace(
        "lines.\n", 'lines.\n                from: "city: name"\n'
    )


def test_a_change_under_an_anchor_reaches_an_alias_only_if_it_is_wanted_there():
    assert "id: text  # The key" in (text := edited(STYLES, "a", lambda table: table["columns"].update(id="text")))
    assert content(text)["tables"]["b"] == content(STYLES)["tables"]["b"]
    wanted = content(STYLES)
    for name in "abc":
        wanted["tables"][name]["columns"]["new"] = "date"
    assert rewritten(STYLES, wanted) == STYLES.replace("*whole\n", "*whole\n            new: date\n")


@pytest.mark.parametrize("written", ["", " {}", "  # To do."])
def test_empty_columns_are_filled(written):
    text = f"tables:\n  m:\n    columns:{written}\n    key: id\n"
    result = edited(text, "m", lambda table: table.update(columns={"id": "integer"}))
    assert "    columns:\n      id: integer\n" in result


EDITS = {
    "drop": lambda table, name: (table["columns"].pop(name, None), table["expects"].pop(0)),
    "drop last": lambda table, name: table["expects"].pop(),
    "rename": lambda table, name: table["columns"].update({name: {"type": "text", "from": "#x, 'y'"}}),
    "add": lambda table, name: (table["columns"].update({f"{name} 2": "date"}), table["expects"].append(f"{name} 2")),
    "set": lambda table, name: table.update(key=[name]),
}


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(*map(st.sampled_from, ("abcd", list(EDITS), ["id", "town", "n"]))), min_size=1, max_size=2),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_edit_of_any_style_keeps_line_ends_and_the_comments_on_lines_of_their_own(edits, line_end):
    text = STYLES.replace("\n", line_end)
    wanted = content(text)
    for table, edit, name in edits:
        EDITS[edit](wanted["tables"][table], name)
    result = rewritten(text, wanted)
    assert content(result) == wanted and result.count(line_end) == result.count("\n") >= result.count("\r")
    assert all(f"# {comment}." in result for comment in ("Top", "The first", "Where", "The second"))
