import json
from functools import cache
from importlib import resources

from jsonschema import Draft202012Validator


def _closed(schema):
    """The published schema lets later versions add keys. Here, a key that it lacks is a fault."""
    if isinstance(schema, list):
        return [_closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    closed = {key: _closed(value) for key, value in schema.items()}
    if schema.get("type") == "object" and "properties" in schema:
        closed.setdefault("additionalProperties", False)
    return closed


@cache
def _schema():
    text = resources.files("graphcheck.report").joinpath("schema.json").read_text("utf-8")
    Draft202012Validator.check_schema(json.loads(text))
    return json.loads(text)


def validate(document, kind=None):
    """Check a command's JSON against the schema in the package, and against its part for `kind`."""
    schema = _schema()
    if kind:
        part = {"$defs": _closed(schema["$defs"]), "$ref": f"#/$defs/{kind}"}
        Draft202012Validator(part).validate(document)
    Draft202012Validator(_closed(schema)).validate(document)
