"""The OpenAPI 3.1 document, from a model's description."""

from typing import Any

from ridgepole.serving.answering.messages import CSV, JSON, XLSX
from ridgepole.serving.options import MOST_BYTES, MOST_EXPLAINED, MOST_QUANTILES, MOST_ROWS
from ridgepole.version import __version__

EXAMPLES = 20  # of a category's levels; they are no `enum`, since an unseen level gets an answer and a warning
Schema = dict[str, Any]

_SHARE = {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}
_NUMBER, _TEXT = {"type": ["number", "null"]}, {"type": "string"}
_NOTES = {"type": "array", "items": _TEXT, "description": "What was assumed in reading, or why there is no range."}
_FILES = {CSV: {"schema": _TEXT}, XLSX: {}}
_OPTIONS: dict[str, Schema] = {
    "level": _SHARE | {"description": "The share of true values that a range should hold."},
    "quantiles": {"type": "array", "items": _SHARE, "maxItems": MOST_QUANTILES, "description": "Adds q0.1 and so on."},
    "as_of": _TEXT | {"description": "Value every row at this date, such as 2025-06-30."},
    "decimal": _TEXT | {"enum": [".", ","], "description": "The decimal mark, in a value such as 1,200."},
    "date_format": _TEXT | {"description": "Such as %d/%m/%Y."},
}
_WITHIN = _TEXT | {"description": "No comparable beyond this distance, such as 1.5km."}
_MAYBE_TEXT = {"type": ["string", "null"]}
_SALE = {"row": {"type": "integer"}, "date": _MAYBE_TEXT, "distance_unit": _TEXT, "adjustments": {"type": "object"}}
_SALE_NUMBERS = dict.fromkeys(("price", "adjusted_price", "distance", "weight"), _NUMBER)
_COMPARISON = {
    "comparables": {"type": "array", "items": {"type": "object", "properties": _SALE | _SALE_NUMBERS}},
    "indicated_value": _NUMBER,
    "supported": {"type": ["boolean", "null"]},
    "verdict": _TEXT,
    "rules": _TEXT,
    "widened": _MAYBE_TEXT,
    "cautions": {"type": "array", "items": _TEXT},
}
_OF_A_FILE = {"encoding": _TEXT, "sep": _TEXT, "sheet": _TEXT, "header": {"type": "boolean"}}


def openapi(model: dict[str, Any], has_token: bool) -> Schema:
    columns, target = model["columns"], model["target"]
    needed = [column["name"] for column in columns if not column["optional"] and column["name"] not in model["clock"]]
    answer = {"prediction": _NUMBER, "lower": _NUMBER, "upper": _NUMBER, "warning": _MAYBE_TEXT}
    reasons = {
        "row": {"type": "integer"},
        "baseline": _NUMBER,
        "contributions": _object({column["name"]: _NUMBER for column in columns}),
        "values": {"type": "object", "description": "The row, as it was read."},
    }
    comparables = _COMPARISON if model["comparables"] else {}
    schemas = {
        "Row": _object({column["name"]: _column(column, model) for column in columns}, needed),
        "Prediction": _object(answer) | {"patternProperties": {"^q[0-9]": _NUMBER}},
        "Explanation": _object(answer | reasons | comparables),
        "Error": _object({"error": _TEXT, "row": {"type": "integer", "minimum": 1}, "column": _TEXT}, ["error"]),
        "Health": _object({"status": _TEXT, "model": _TEXT, "stale": {"type": "boolean"}}),
    }
    options = {name: own for name, own in _OPTIONS.items() if name != "as_of" or model["clock"]}
    options["level"] = options["level"] | {"default": model["level"]}
    explaining = {name: own for name, own in options.items() if name != "quantiles"}
    if comparables:
        explaining |= {"within": _WITHIN} | ({"as_of": _OPTIONS["as_of"]} if model["comparables"]["as_of"] else {})
    example = {"rows": [{column["name"]: column["typical"] for column in columns}]}
    paths = {
        "/predict": _post("predict", "A prediction and its range", "Prediction", MOST_ROWS, options, example),
        "/explain": _post("explain", "What each column adds", "Explanation", MOST_EXPLAINED, explaining, example),
        "/health": _get("health", "Whether it is up, and which model it has", _named("Health"), security=[]),
        "/model": _get("model", "The columns, the most important first", {"type": "object"}),
    }
    document = {
        "openapi": "3.1.0",
        "info": {"title": f"Predicting {target}", "version": f"{__version__}+{model['version']}"},
        "servers": [{"url": "."}],  # beside this document, wherever the app is mounted
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }
    return document | {"security": [{"token": []}] if has_token else []}


def _column(column: dict[str, Any], model: dict[str, Any]) -> Schema:
    kind = column["kind"]
    if kind in ("category", "text"):
        known = f"One of {len(column['levels']):,} levels. Another gets a warning." if kind == "category" else "Text."
        return {"type": ["string", "number", "null"], "description": known, "examples": column["levels"][:EXAMPLES]}
    low, high = (f"{end:.12g}" if kind == "number" else end for end in column["range"])
    text = f"A {kind}, from {low} to {high} in training."
    if column["name"] in model["clock"]:
        text += " Needed unless as_of is given."
    types = ["number", "string", "null"] if kind == "number" else ["string", "null"]
    return {"type": types, "description": text, "examples": [column["typical"]]}


def _object(properties: Schema, required: list[str] | None = None) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties) if required is None else required}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _json(description: str, schema: Schema, **others: Any) -> Schema:
    return {"description": description, "content": {JSON: {"schema": schema}, **others}}


def _get(name: str, summary: str, schema: Schema, **more: Any) -> Schema:
    return {"get": {"operationId": name, "summary": summary, "responses": {"200": _json(summary, schema)}, **more}}


def _post(name: str, summary: str, result: str, most: int, options: Schema, example: Schema) -> Schema:
    rows = {"type": "array", "items": _named("Row"), "minItems": 1, "maxItems": most}
    asked = {"schema": _object({"rows": rows, **options}, ["rows"]), "example": example}
    answered = _object({"rows": {"type": "array", "items": _named(result)}, "notes": _NOTES}, ["rows"])
    query = options | _OF_A_FILE
    operation = {
        "operationId": name,
        "summary": f"{summary}, for each row",
        "parameters": [{"name": key, "in": "query", "explode": False, "schema": own} for key, own in query.items()],
        "requestBody": {
            "description": f"At most {MOST_BYTES >> 20} MB. A file takes its options from the query.",
            "required": True,
            "content": {JSON: asked, **_FILES},
        },
        "responses": {
            "200": _json("The rows in order. A file comes back as a file if Accept asks for one.", answered, **_FILES),
            "4XX": _json("What is wrong, and where. Rows count from 1.", _named("Error")),
        },
    }
    return {"post": operation}
