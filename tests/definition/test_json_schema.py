import json

import jsonschema
from ruamel.yaml import YAML

from pipeline.setup.scaffold import SCHEMA_FILE, json_schema
from tests.support.harness import CHECKOUT


def test_the_published_schema_is_current_and_accepts_the_examples():
    assert (CHECKOUT / SCHEMA_FILE).read_text() == json_schema(), f"copy it from a new workspace's {SCHEMA_FILE}"
    validator = jsonschema.Draft202012Validator(json.loads(json_schema()))
    for path in CHECKOUT.glob("datasets/*/dataset.yml"):
        validator.validate(definition := YAML(typ="safe").load(path))
    assert not validator.is_valid(definition | {"tabels": {}})
