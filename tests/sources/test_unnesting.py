"""A list in each record can be a table of its own."""

import json

import pytest

from tests.support.harness import counts, found

ORDER = {"type": "integer", "from": "_parent.id", "references": {"to": "orders.id", "replaced_with_parent": True}}
ORDERS = {"write": "merge", "columns": {"id": "integer"}}
LINES = {
    "unnest": "lines",
    "write": "merge",
    "key": ["order_id", "line"],
    "columns": {
        "order_id": ORDER,
        "line": {"type": "integer", "from": "_index"},
        "sku": {"type": "text", "from": "item.sku"},
    },
}


def order(number, skus):
    return {"id": number, "lines": [{"item": {"sku": sku}} for sku in skus]}


def from_file(project, records, orders=ORDERS, lines=LINES, **source):
    project.write("orders.json", json.dumps(records))
    project.define({"type": "file", "path": "orders.json"} | source, orders=orders, lines=lines)


def test_a_parents_new_record_replaces_items_that_have_no_ids_under_a_cursor(project, site):
    site.answer = lambda request: (
        [order(2, "e"), order(3, "")] if request.query else [order(1, "ab"), order(2, "cd"), order(3, "x")]
    )
    source = {"type": "http", "url": site.url, "cursor": "id", "params": {"since": "{cursor}"}}
    project.define(source, orders=ORDERS, lines=LINES)
    assert found(project.run()) == []
    assert counts(project.run(), "lines") == {"read": 1, "updated": 1, "deleted": 2}
    assert project.rows("lines") == [(1, 0, "a"), (1, 1, "b"), (2, 0, "e")]


def test_a_live_sources_saved_pulls_are_unnested_too(local, site):
    local.define({"type": "http", "url": site.url, "live": True}, orders=ORDERS, lines=LINES)
    for skus in ("ab", "c"):
        site.answer = lambda request, skus=skus: [order(1, skus)]
        local.run()
    assert local.rows("lines") == [(1, 0, "c")]


def test_a_files_single_values_keep_their_decimal_point_and_a_bad_one_names_its_record(local):
    columns = {"order_id": ORDER, "price": {"type": "decimal", "from": "_value"}}
    records = [{"id": 1, "lines": [1.234, "2,5"]}, {"id": 2, "lines": ["free"]}, {"id": 3, "lines": None}]
    from_file(local, records, lines=LINES | {"key": ["order_id", "price"], "columns": columns}, decimal=",")
    local.run()
    assert local.rows("lines") == [(1, "1.234"), (1, "2.5")]
    assert "record 2" in local.cli("quarantine", "shop").output
    local.cli("doctor")


@pytest.mark.parametrize(
    ("beside", "words"),
    [
        ({"has_more": True}, "has_more is true"),
        ({"total_count": 12}, "total_count is 12 and it has 1"),
        ({"total": 12, "maxResults": 1}, "total is 12"),
        ({"pageInfo": {"hasNextPage": True}}, "hasNextPage is true"),
        ({"paging": {"next": {"after": "7"}}}, "names a next page"),
        ({"has_more": False, "total": 1200, "url": "/lines"}, None),
    ],
)
def test_a_list_that_the_service_cut_short_is_never_taken_for_the_whole(local, beside, words):
    record = {"id": 1, "lines": {"data": order(1, "a")["lines"]} | beside}
    from_file(local, [record], ORDERS | {"checks": {"column_added": "off"}}, LINES | {"unnest": "lines.data"})
    messages = [finding.message for finding in local.run("error" if words else "promoted").findings]
    assert words in messages[0] if words else messages == []


def test_a_list_that_is_gone_or_is_no_list_deletes_nothing(local):
    from_file(local, [order(1, "a")])
    local.run()
    for record, words in [
        ({"id": 1}, "No record has the list lines"),
        ({"id": 1, "lines": {"data": []}}, "not a list"),
    ]:
        from_file(local, [record])
        assert words in local.run("error").findings[0].message
        local.cli("reject", "shop")
    from_file(local, [{"id": 1}], lines=LINES | {"unnest": {"name": "lines", "optional": True}})
    assert found(local.run("held")) == [("empty_pull", "hold")]


def test_a_sensitive_field_is_hidden_in_whichever_table_has_it(local):
    orders = {"columns": {"id": "integer", "name": {"type": "text", "sensitive": True}, "lines": "json"}}
    columns = {"id": "integer", "name": "text", "buyer": {"type": "text", "from": "_parent.name"}}
    lines = {"unnest": "lines", "columns": columns | {"for": {"type": "text", "sensitive": True}}}
    from_file(
        local,
        [{"id": 1, "name": "Ada Lovelace", "lines": [{"id": 1, "name": "teapot", "for": "Grace Hopper"}]}],
        orders,
        lines,
    )
    local.run()
    shown = local.cli("diff", "shop", "--from", 0, "--to", 1, "--json").output
    assert "teapot" in shown and "Lovelace" not in shown and "Hopper" not in shown


def test_a_forgotten_record_keeps_out_no_item_that_has_the_same_id(local):
    lines = {"unnest": "lines", "columns": {"id": "integer"}}
    from_file(local, [{"id": 1, "lines": []}, {"id": 2, "lines": []}], lines=lines)
    local.run()
    local.cli("forget", "shop", "orders", "1")
    from_file(local, [{"id": 1, "lines": []}, {"id": 2, "lines": [{"id": 1}]}], lines=lines)
    local.run()
    assert (local.rows("orders"), local.rows("lines")) == ([(2,)], [(1,)])


def test_adopt_follows_a_new_field_of_the_items(local):
    from_file(local, [order(1, "a")])
    local.run()
    from_file(local, [{"id": 1, "lines": [{"item": {"sku": "a"}, "quantity": 2}]}])
    local.run("blocked")
    local.cli("adopt", "shop", "--yes")
    local.run()
    assert (local.rows("orders"), local.rows("lines")) == ([(1,)], [(1, 0, "a", 2)])


def test_forget_warns_that_an_item_known_by_its_place_may_come_back(local):
    columns = {"id": {"type": "integer", "from": "_parent.id"}, "line": {"type": "integer", "from": "_index"}}
    table = {"write": "merge", "unnest": "lines", "key": ["id", "line"], "columns": columns | {"name": "text"}}
    local.define({"type": "file", "path": "in.json"}, t=table)
    local.write("in.json", [{"id": 1, "lines": [{"name": "Ada"}, {"name": "Bo"}]}])
    local.run()
    assert "line is a place in a list" in local.cli("forget", "shop", "t", 1, 0).output
