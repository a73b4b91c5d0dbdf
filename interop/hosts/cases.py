"""Listings on which hosts are likely to differ from one another."""

from typing import Any

Json = dict[str, Any]
TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def tool(name: str, properties: Json | None = None, root: Json | None = None, **members: object) -> Json:
    schema = {"type": "object", "properties": properties or {}, **(root or {})}
    return {"name": name, "description": f"The tool ({name}) of the desk.", "inputSchema": schema, **members}


def taking(**schemas: object) -> list[Json]:
    return [tool(name, {"value": schema}) for name, schema in schemas.items()]


def case(*tools: Json, eras: str = "legacy", **more: object) -> Json:
    return {"tools": [tool("plain"), *tools], "eras": eras, **more}


def variant(name: str, **more: object) -> Json:
    return {"type": "object", "properties": {name: TEXT}, "required": [name], **more}


CASES: dict[str, Json] = {
    "names": case(*map(tool, ["x.y", "x_y", "x-y", "x:y", "café", "w" * 60, "w" * 118, "_z", "two__parts", "a🙂"])),
    "a server's odd name": case(tool("look"), info={"name": "My Desk.v2", "version": "1"}),
    "keywords": case(
        *taking(
            bounded={"type": "integer", "minimum": 1, "default": 5, "description": "Rows."},
            untyped_bound={"minimum": 1, "description": "Rows."},
            untyped_enum={"enum": [1, 2]},
            constant={"const": 5},
            typed_constant={"type": "integer", "const": 5},
            either={"type": ["string", "integer", "null"]},
            null_first={"type": ["null", "array"]},
            only_null={"type": "null"},
            one_variant={"allOf": [TEXT], "description": "One."},
            negated={"not": TEXT, "description": "No text."},
            closed_tuple={"type": "array", "prefixItems": [WHOLE], "items": False},
            mapping={"type": "object", "propertyNames": TEXT, "additionalProperties": {}},
            python_pattern={"type": "string", "pattern": "(?P<a>x)\\Z"},
            listed_type={"type": ["string"]},
        )
    ),
    "broken keywords": case(
        *taking(
            text_bound={"type": "integer", "minimum": "1"},
            text_enum={"type": "string", "enum": "a"},
            number_description={"type": "string", "description": 5},
            null_description={"type": "string", "description": None},
            negative_count={"type": "array", "items": TEXT, "minItems": -1},
            text_member={"type": "object", "properties": {"a": "string"}},
            empty_union={"anyOf": []},
            repeated_required={"type": "object", "properties": {"a": TEXT}, "required": ["a", "a"]},
            listed_properties={"type": "object", "properties": []},
            bad_examples={"type": "string", "examples": "a"},
        ),
        tool("draft_7_bad", {"a": {"type": "text"}}, {"$schema": DRAFT_7}),
        tool("draft_4", {"a": {"minimum": 1, "exclusiveMinimum": True}}, {"$schema": DRAFT_7.replace("7", "4")}),
    ),
    "unions at the root": case(
        tool("any", {"c": WHOLE}, {"anyOf": [variant("a"), variant("b")], "required": ["c"], "title": "Any"}),
        tool("all", root={"allOf": [variant("a"), variant("b")], "additionalProperties": False}),
        tool("referred", root={"oneOf": [{"$ref": "#/$defs/A"}, variant("b")], "$defs": {"A": variant("a")}}),
        tool("clash", root={"oneOf": [variant("a"), {"properties": {"a": WHOLE}}], "$schema": DRAFT_7}),
        tool("odd_inside", root={"anyOf": [variant("a[]"), variant("b")]}),
    ),
    "definitions": case(
        tool("old", {"a": {"$ref": "#/definitions/A"}}, {"definitions": {"A": {**TEXT, "format": "uri"}, "B": TEXT}}),
        tool("chain", {"a": {"$ref": "#/$defs/A"}}, {"$defs": {"A": {"items": {"$ref": "#/$defs/B"}}, "B": TEXT}}),
        tool("remote", {"a": {"$ref": "https://example.invalid/a.json"}}),
        tool("large", {"a": {"$ref": "#/$defs/A"}}, {"$defs": {"A": {"enum": [f"choice {n}" for n in range(600)]}}}),
        tool(
            "deep", {"a": {"properties": {"b": {"properties": {"c": {"properties": {"d": {"enum": ["x" * 6000]}}}}}}}}
        ),
        tool("wordy", {f"a{n}": {**TEXT, "description": "word " * 30} for n in range(40)}),
    ),
    "a null title": case(tool("odd", title=None)),
    "null annotations": case(tool("odd", annotations=None)),
    "a null hint": case(tool("odd", annotations={"readOnlyHint": None})),
    "a null outputSchema": case(tool("odd", outputSchema=None)),
    "null properties": case(tool("odd", root={"properties": None})),
    "a null required": case(tool("odd", root={"required": None})),
    "a list as output": case(tool("odd", outputSchema={"type": "array"})),
    "a list as output, in both eras": case(tool("odd", outputSchema={"type": "array"}), eras="legacy modern"),
    "a list as input": case(tool("odd", root={"type": "array"})),
    "an icon without a source": case(tool("odd", icons=[{"mimeType": "image/png"}])),
    "an unknown kind of task support": case(tool("odd", execution={"taskSupport": "maybe"})),
    "a number as description": case(tool("odd", description=5)),
    "pages": case(tool("second"), tool("third", title=None), page=2),
    "only the new era": case(tool("look"), eras="modern"),
}

NULL = {"type": "null"}
SAFE = {"minimum": -9007199254740991, "maximum": 9007199254740991}
ADDRESS = {"type": "object", "title": "Address", "properties": {"street": TEXT, "zip": {**TEXT, "pattern": "^\\d{5}$"}}}
NODE = {
    "type": "object",
    "properties": {"label": TEXT, "children": {"type": "array", "items": {"$ref": "#/$defs/Node"}}},
}

# No model was fitted to these. They are what SDKs and generators really write.
HELD_OUT: dict[str, Json] = {
    "pydantic's optional arguments": case(
        *taking(
            optional_text={"anyOf": [TEXT, NULL], "default": None, "title": "Value"},
            optional_list={"anyOf": [{"type": "array", "items": WHOLE}, NULL], "default": None},
            optional_date={"anyOf": [{**TEXT, "format": "date-time"}, NULL], "description": "When."},
            free_object={"type": "object", "additionalProperties": True, "title": "Value"},
            anything={"title": "Value"},
        )
    ),
    "pydantic's models": case(
        tool("ship", {"to": {"$ref": "#/$defs/Address", "description": "Where."}}, {"$defs": {"Address": ADDRESS}}),
        tool("bill", {"to": {"anyOf": [{"$ref": "#/$defs/Address"}, NULL]}}, {"$defs": {"Address": ADDRESS}}),
        tool("plant", {"tree": {"$ref": "#/$defs/Node"}}, {"$defs": {"Node": NODE}, "required": ["tree"]}),
    ),
    "a union with a discriminator": case(
        tool(
            "pay",
            {"by": {"discriminator": {"propertyName": "kind"}, "oneOf": [{"$ref": f"#/$defs/{it}"} for it in "AB"]}},
            {"$defs": {it: {"type": "object", "properties": {"kind": {**TEXT, "const": it}}} for it in "AB"}},
        )
    ),
    "zod 4": case(
        tool("count", {"n": {**WHOLE, **SAFE}}, {"$schema": DRAFT_7, "additionalProperties": False}),
        tool("tag", {"tags": {"type": "object", "propertyNames": TEXT, "additionalProperties": TEXT}}),
        tool("mail", {"to": {**TEXT, "format": "email", "pattern": "^(?!\\.)[\\w.+-]+@[\\w.-]+$"}}),
        tool("above", {"n": {"type": "number", "exclusiveMinimum": 0}}, {"$schema": DRAFT_7}),
    ),
    "zod 3's references to a sibling": case(
        tool("move", {"from": ADDRESS, "to": {"$ref": "#/properties/from"}}, {"$schema": DRAFT_7}),
        tool("maybe", {"a": {"anyOf": [{"not": {}}, TEXT]}}, {"$schema": DRAFT_7}),
        tool("point", {"at": {"type": "array", "items": [WHOLE, WHOLE], "minItems": 2}}, {"$schema": DRAFT_7}),
    ),
    "schemars": case(
        *taking(
            unsigned={"type": ["integer", "null"], "format": "uint32", "minimum": 0},
            nullable={"type": "string", "nullable": True},
            documented_choices={"oneOf": [{**TEXT, "const": it, "description": it.title()} for it in ("up", "down")]},
            any_value=True,
        )
    ),
    "Go's lists": case(
        *taking(
            texts={"type": ["null", "array"], "items": TEXT},
            rows={"type": "array", "items": {"type": "object", "additionalProperties": False}},
            any_items={"type": "array", "items": True},
        )
    ),
    "from OpenAPI": case(
        tool("API-get-user", {"user_id": {**TEXT, "format": "uuid", "example": "1"}}, {"$defs": {}}),
        tool("API-list", {"page[size]": WHOLE}),
        tool("API-query", {"$filter": TEXT, "$top": WHOLE}),
        tool("API-put", {"body": {"allOf": [ADDRESS, variant("id")], "x-order": 1, "deprecated": True}}),
    ),
    "names with a path": case(*map(tool, ["repos/list", "repos/get", "Repos List", "2fa_enable", "-dash", "UPPER"])),
    "names near each limit": case(*(tool("n" * size) for size in (53, 54, 55, 64, 116, 117, 128))),
    "a name that stands twice": case(tool("save"), tool("save", {"force": {"type": "boolean"}}, description="Other.")),
    "a server named like a package": case(tool("look"), info={"name": "@acme/mcp-orders", "version": "1"}),
    "a server whose name starts with mcp": case(tool("look"), info={"name": "mcp_orders", "version": "1"}),
    "many tools on several pages": case(*(tool(f"job_{n}") for n in range(70)), page=30, eras="legacy modern"),
    "conditions": case(
        tool("when", {"a": TEXT, "b": TEXT}, {"if": {"required": ["a"]}, "then": {"required": ["b"]}}),
        tool("needs", {"a": TEXT, "b": TEXT}, {"dependentRequired": {"a": ["b"]}}),
        tool("one_of_two", {"a": TEXT, "b": TEXT}, {"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}),
        tool("keyed", {"a": {"type": "object", "patternProperties": {"^x": TEXT}}}),
    ),
    "arguments named like keywords": case(
        tool("odd", {it: TEXT for it in ("type", "description", "properties", "required", "items", "default")}),
        tool("missing", {"a": TEXT}, {"required": ["a", "b"]}),
        tool("taken", {"wait_for_previous": TEXT}),
    ),
    "no arguments": case(
        tool("bare", inputSchema={"type": "object"}),
        tool("closed", inputSchema={"type": "object", "additionalProperties": False}),
        {"name": "undescribed", "inputSchema": {"type": "object", "properties": {}, "required": []}},
    ),
    "an empty schema": case(tool("odd", inputSchema={})),
    "Python's types as JSON's": case(*taking(text={"type": "str"}, mapping={"type": "dict"}, flag={"required": True})),
    "tools for an app and for tasks": case(
        tool("widget", _meta={"ui": {"visibility": ["app"]}}),
        tool("both", _meta={"ui": {"visibility": ["model", "app"]}}),
        tool("long", execution={"taskSupport": "optional"}),
        tool("typed", outputSchema={"type": "object", "properties": {"n": WHOLE}}, title="Typed"),
    ),
}
