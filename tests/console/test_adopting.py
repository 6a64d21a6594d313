"""Following a source from the console."""

import re

from pipeline.console.access_keys import keys_for
from pipeline.console.app import create_app
from tests.setup.test_adopt import FILE, IDS, ROWS, TOTALS, TOWNS, published, send


def test_a_steward_adopts_a_renamed_and_an_added_column_and_no_value_is_lost(visit, project):
    odd = '<b>sum</b> = "x"'
    send(published(project), **{"id": IDS, "city": TOWNS, odd: [*TOTALS[:7], 1, 2, 3], "coupon": IDS, "memo": IDS})
    project.run("blocked")
    page = visit(project)
    page.goto("datasets/shop/runs/2")
    page.get_by_role("link", name="Follow the source").first.click()
    assert not page.get_by_role("button", name="Apply").count()
    with page.expect_navigation():
        page.get_by_label("now call total").select_option(label=odd)
    with page.expect_navigation():
        page.get_by_label("orders.memo").check()
    assert "from: city" in page.inner_text(".edit") and "10 of 10 rows" in page.inner_text(".adopted")
    page.get_by_role("button", name="Apply and run").click()
    assert "promoted" in page.inner_text("h1")
    assert project.rows("orders")[:7] == [(*row, row[0]) for row in ROWS[:7]]
    assert [row[1] for row in project.rows("orders")] == TOWNS


def test_only_the_edit_that_was_shown_is_applied(local):
    send(published(local), id=IDS, town=TOWNS, total=TOTALS, coupon=IDS)
    keys = keys_for(local.root, 80, renew=False)
    client, before = create_app(local.root, keys).test_client(), local.read(FILE)
    address = client.get(f"/?token={keys.token}").location + "datasets/shop/adopt"

    def apply(shown):
        signature = re.search(r'name="signature" value="(\w+)"', shown)[1]
        return client.post(address, data={"signature": signature}, headers={"Origin": "http://localhost"})

    shown = client.get(address).text
    send(local, id=IDS, town=TOWNS, total=TOTALS, coupon=IDS, unseen=IDS)
    assert apply(shown).status_code == 409 and local.read(FILE) == before
    assert "applied" in apply(client.get(address).text).text and "unseen" in local.read(FILE)
