"""Content-Type's charset, and Accept."""

import io
import json

import pytest
from samples import sales

JSON, CSV = "application/json", "text/csv"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


@pytest.fixture(scope="module")
def client(serving, runner):
    with serving(runner) as client:
        yield client


@pytest.mark.parametrize("padding", [0, 300_000], ids=["small", "large"])
@pytest.mark.parametrize(
    ("parameter", "encoding"),
    [
        ("charset=windows-1250", "cp1250"),
        ('x="a;b"; Charset="ISO-8859-2"', "iso8859-2"),
        ("charset=utf-16be", "utf-16-be"),
        ("charset=UTF-8", "utf-8-sig"),
    ],
)
def test_a_body_is_read_in_its_charset(client, house, parameter, encoding, padding):
    row = house | {"town": "Gdańsk"}
    expected = client.predict(row).json
    assert "Gdańsk" in expected["rows"][0]["warning"]
    bodies = {
        JSON: json.dumps({"rows": [row]}, ensure_ascii=False) + " " * padding,
        CSV: f"{','.join(row)},more\n{','.join(map(str, row.values()))},{'x' * padding}\n",
    }
    for media_type, text in bodies.items():
        found = client.send(
            "/predict", text.encode(encoding), Content_Type=f"{media_type}; {parameter}"
        )
        assert found.json["rows"] == expected["rows"]


def test_the_encoding_option_overrules_the_charset(client):
    body = "area,rooms,town,sold\n80,2,Gdańsk,2017-01-01\n".encode("cp1250")
    how = {"Content_Type": "text/csv; charset=utf-8"}
    assert client.send("/predict", body, **how).status == 422
    assert (
        "Gdańsk" in client.send("/predict?encoding=cp1250", body, **how).json["rows"][0]["warning"]
    )


@pytest.mark.parametrize("media_type", [JSON, CSV])
@pytest.mark.parametrize("charset", ["klingon", "zlib", "rot13", "punycode"])
def test_an_unknown_charset_is_refused(client, media_type, charset):
    found = client.send("/predict", b"{}", Content_Type=f"{media_type}; charset={charset}")
    assert found.status == 415 and f'"{charset}" is not known' in found.json["error"]


def test_json_that_is_not_in_its_charset_is_refused(client):
    found = client.send(
        "/predict", '{"rows": "é"}'.encode(), Content_Type=f"{JSON}; charset=us-ascii"
    )
    assert found.status == 400 and "not in us-ascii" in found.json["error"]


def test_a_workbook_has_no_charset(client):
    sales(3).write_excel(book := io.BytesIO())
    assert (
        client.send("/predict", book.getvalue(), Content_Type=f"{XLSX}; charset=binary").status
        == 200
    )


@pytest.mark.parametrize(
    ("accept", "answer"),
    [
        ("", JSON),
        ("*/*", JSON),
        ("text/html", JSON),
        ("application/*", JSON),
        ("TEXT/CSV", CSV),
        ("text/*", CSV),
        ("text/csv, */*", CSV),
        ("application/json, text/csv", CSV),
        ("text/csv;q=0", JSON),
        ("text/csv;q=0, text/*", JSON),
        ("text/csv; charset=utf-8; Q=0.5, application/json", JSON),
        ("text/csv;q=0.5, */*;q=0.1", CSV),
        ("application/json;q=0, */*", CSV),
        (f"text/csv;q=0.8, {XLSX};q=0.9", XLSX),
        ("text/csv-schema", JSON),
        ('text/html;note="a, text/csv, b"', JSON),
        ("text/csv;q=high", JSON),
        ('text/csv;q=nan,;,"', JSON),
    ],
)
def test_the_answer_has_the_type_that_the_client_prefers(client, accept, answer):
    found = client.send("/predict", sales(2).write_csv().encode(), Content_Type=CSV, Accept=accept)
    assert (found.status, found.headers.get_content_type()) == (200, answer)
