"""The OpenAPI 3.1 document, from a model's description."""

from typing import Any

from ridgepole.serving.answering.messages import CSV, JSON, OPTIONS, XLSX
from ridgepole.serving.options import MOST_BYTES, MOST_EXPLAINED, MOST_QUANTILES, MOST_ROWS
from ridgepole.version import __version__

EXAMPLES = 20  # of a category's levels; they are no `enum`, since an unseen level gets an answer
Schema = dict[str, Any]

_SHARE = {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}
_NUMBER = {"type": ["number", "null"]}
_TEXT = {"type": "string"}
_NOTES = {
    "type": "array",
    "items": _TEXT,
    "description": "What was assumed in reading, or why there is no range.",
}
_FILES = {CSV: {"schema": _TEXT}, XLSX: {}}
_OPTIONS: dict[str, Schema] = {
    "level": _SHARE | {"description": "The share of true values that a range should hold."},
    "quantiles": {
        "type": "array",
        "items": _SHARE,
        "maxItems": MOST_QUANTILES,
        "description": "Adds q0.1 and so on.",
    },
    "as_of": _TEXT | {"description": "Value every row at this date, such as 2025-06-30."},
    "decimal": _TEXT
    | {"enum": [".", ","], "description": "The decimal mark, in a value such as 1,200."},
    "date_format": _TEXT | {"description": "Such as %d/%m/%Y."},
}
_WITHIN = _TEXT | {"description": "No comparable beyond this distance, such as 1.5km."}
_MAYBE_TEXT = {"type": ["string", "null"]}
_DATES = {
    "type": "array",
    "items": _MAYBE_TEXT,
    "description": "A date for each row, as 2025-06-30.",
}
_SALE = {
    "row": {"type": "integer"},
    "date": _MAYBE_TEXT,
    "distance_unit": _TEXT,
    "adjustments": {"type": "object"},
}
_SALE_NUMBERS = dict.fromkeys(("price", "adjusted_price", "distance", "weight"), _NUMBER)
_COMPARISON = {
    "comparables": {
        "type": "array",
        "items": {"type": "object", "properties": _SALE | _SALE_NUMBERS},
    },
    "indicated_value": _NUMBER,
    "supported": {"type": ["boolean", "null"]},
    "verdict": _TEXT,
    "rules": _TEXT,
    "widened": _MAYBE_TEXT,
    "cautions": {"type": "array", "items": _TEXT},
}
_OF_A_FILE = {"encoding": _TEXT, "sep": _TEXT, "sheet": _TEXT, "header": {"type": "boolean"}}
_PREDICTION = {"prediction": _NUMBER, "lower": _NUMBER, "upper": _NUMBER, "warning": _MAYBE_TEXT}
_REMEDY = {
    "option": _TEXT | {"enum": list(OPTIONS)},
    "choices": {"type": "array", "description": "Values to choose among. Empty if none is known."},
}


def openapi(model: dict[str, Any], has_token: bool) -> Schema:
    """The document for a model, as `describe` gives it."""
    info = {
        "title": f"Predicting {model['target']}",
        "version": f"{__version__}+{model['version']}",
    }
    token = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": info,
        "servers": [{"url": "."}],  # beside this document, wherever the app is mounted
        "paths": _paths(model),
        "components": {"schemas": _schemas(model), "securitySchemes": {"token": token}},
        "security": [{"token": []}] if has_token else [],
    }


def _schemas(model: dict[str, Any]) -> Schema:
    columns = model["columns"]
    needed = [
        column["name"]
        for column in columns
        if not column["optional"] and column["name"] not in model["clock"]
    ]
    reasons = {
        "row": {"type": "integer"},
        "baseline": _NUMBER,
        "contributions": _object({column["name"]: _NUMBER for column in columns}),
        "values": {"type": "object", "description": "The row, as it was read."},
    }
    comparables = _COMPARISON if model["comparables"] else {}
    error = {
        "error": _TEXT,
        "row": {"type": "integer", "minimum": 1},
        "column": _TEXT,
        "remedies": {
            "type": "array",
            "items": _object(_REMEDY),
            "description": "The options that would settle it.",
        },
    }
    return {
        "Row": _object({column["name"]: _column(column, model) for column in columns}, needed),
        "Prediction": _object(_PREDICTION) | {"patternProperties": {"^q[0-9]": _NUMBER}},
        "Explanation": _object(_PREDICTION | reasons | comparables),
        "Error": _object(error, ["error"]),
        "Health": _object({"status": _TEXT, "model": _TEXT, "stale": {"type": "boolean"}}),
    }


def _paths(model: dict[str, Any]) -> Schema:
    """The routes, each with only the options that this model has a use for."""
    predicting = {name: own for name, own in _OPTIONS.items() if name != "as_of" or model["clock"]}
    predicting["level"] = predicting["level"] | {"default": model["level"]}
    explaining = {name: own for name, own in predicting.items() if name != "quantiles"}
    if model["comparables"]:
        explaining["within"] = _WITHIN
        if model["comparables"]["as_of"]:
            explaining["as_of"] = _OPTIONS["as_of"]
    example = {"rows": [{column["name"]: column["typical"] for column in model["columns"]}]}
    return {
        "/predict": _post(
            "predict", "A prediction and its range", "Prediction", MOST_ROWS, predicting, example
        ),
        "/explain": _post(
            "explain", "What each column adds", "Explanation", MOST_EXPLAINED, explaining, example
        ),
        "/health": _get(
            "health", "Whether it is up, and which model it has", _named("Health"), security=[]
        ),
        "/model": _get("model", "The columns, the most important first", {"type": "object"}),
    }


def _column(column: dict[str, Any], model: dict[str, Any]) -> Schema:
    kind = column["kind"]
    if kind in ("category", "text"):
        levels = column["levels"]
        text = "Text."
        if kind == "category":
            text = f"One of {len(levels):,} levels. Another gets a warning."
        types = ["string", "number", "null"]
        return {"type": types, "description": text, "examples": levels[:EXAMPLES]}
    low, high = (f"{end:.12g}" if kind == "number" else end for end in column["range"])
    text = f"A {kind}, from {low} to {high} in training."
    if column["name"] in model["clock"]:
        text += " Needed unless as_of is given."
    types = ["number", "string", "null"] if kind == "number" else ["string", "null"]
    return {"type": types, "description": text, "examples": [column["typical"]]}


def _object(properties: Schema, required: list[str] | None = None) -> Schema:
    """An object's schema. Every property is required, unless `required` lists only some."""
    required = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": required}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _json(description: str, schema: Schema, **others: Any) -> Schema:
    return {"description": description, "content": {JSON: {"schema": schema}, **others}}


def _get(name: str, summary: str, schema: Schema, **more: Any) -> Schema:
    responses = {"200": _json(summary, schema)}
    return {"get": {"operationId": name, "summary": summary, "responses": responses, **more}}


def _post(
    name: str, summary: str, result: str, most: int, options: Schema, example: Schema
) -> Schema:
    rows = {"type": "array", "items": _named("Row"), "minItems": 1, "maxItems": most}
    body = {"rows": rows, **options}
    if name == "predict" and "as_of" in options:
        body["as_of"] = {"oneOf": [options["as_of"], _DATES]}
    asked = {"schema": _object(body, ["rows"]), "example": example}
    answered = _object(
        {"rows": {"type": "array", "items": _named(result)}, "notes": _NOTES}, ["rows"]
    )
    query = options | _OF_A_FILE
    operation = {
        "operationId": name,
        "summary": f"{summary}, for each row",
        "parameters": [
            {"name": key, "in": "query", "explode": False, "schema": own}
            for key, own in query.items()
        ],
        "requestBody": {
            "description": f"At most {MOST_BYTES >> 20} MB. A file's options go in the query.",
            "required": True,
            "content": {JSON: asked, **_FILES},
        },
        "responses": {
            "200": _json(
                "The rows in order. A file comes back as a file if Accept asks for one.",
                answered,
                **_FILES,
            ),
            "4XX": _json("What is wrong, and where. Rows count from 1.", _named("Error")),
        },
    }
    return {"post": operation}
