import os
import subprocess

import pytest

from pipeline.exit_codes import worst_exit_code
from tests.support.harness import CHECKOUT

FAILS_AT_THE_SECOND_STEP = """
from pipeline.sources.feed import Records

def pull(feed):
    assert not feed.cursor
    feed.cursor, feed.more = 1, True
    yield Records([{"id": 1}])
"""


@pytest.mark.parametrize(
    ("codes", "worst"),
    [([], 0), ([0, 5], 5), ([5, 4], 4), ([4, 3], 3), ([3, 1], 1), ([1, 2], 2), ([0, 137], 1), ([137, 3], 3)],
)
def test_the_gravest_exit_code_wins(codes, worst):
    assert worst_exit_code(codes) == worst


def test_the_wrapper_ends_with_the_gravest_code_of_its_commands(local):
    local.define({"type": "python", "function": "code.pull"}, people={"columns": {"id": "integer"}})
    local.write("datasets/shop/code.py", FAILS_AT_THE_SECOND_STEP)
    local.dataset = "broken"
    local.fill("other", "id", [(1,)])
    local.define(missing={"columns": {"id": "integer"}})
    environment = os.environ | {"PYTHONPATH": str(CHECKOUT)}
    result = subprocess.run(
        [local.root / "bin/run_pipeline.sh", "broken", "shop"], env=environment, capture_output=True, text=True
    )
    assert "broken run 1: blocked" in result.stdout and "shop run 1: promoted" in result.stdout
    assert "shop run 2: error" in result.stdout and result.returncode == 1
