"""The API gives the library's numbers, and says what is wrong with a bad request."""

import gzip
import io
import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from homes import homes
from samples import fit, sales
from town import town

import ridgepole as rp
from ridgepole.serving import options

SAVED = Path(__file__).parents[1] / "pipeline" / "saved"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
OUTPUTS = pl.col("^(prediction|lower|upper|q0.*|warning)$")


@pytest.fixture(scope="module")
def client(serving, runner):
    with serving(runner) as client:
        yield client


def library(runner, rows, **how):
    return runner.predict_table(rows, header=True, **how).select(OUTPUTS).to_dicts()


def as_json(frame):
    return json.loads(frame.write_json())


@pytest.mark.parametrize(
    "count", [1, 5, 200, 4000]
)  # on the loop, on a thread, and in the second process
def test_json_and_csv_get_the_librarys_numbers(client, runner, count):
    table = sales(count, seed=1, years=9)
    expected = library(runner, table, level=0.8, quantiles=[0.1, 0.5])
    assert client.predict(*as_json(table), level=0.8, quantiles=[0.1, 0.5]).json == {
        "rows": expected
    }
    found = client.send(
        "/predict?level=0.8&quantiles=0.1,0.5", table.write_csv().encode(), Content_Type="text/csv"
    )
    assert found.json == {"rows": expected}
    assert client.predict(*as_json(table.drop("sold")), as_of="30 June 2019").json[
        "rows"
    ] == library(runner, table, as_of="2019-06-30")


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*.ridgepole")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_every_kind_of_model_in_every_format_is_served(serving, path):
    runner, table = rp.Runner.load(path), path.with_name("rows.csv")
    with serving(path) as client:
        assert client.predict(*as_json(pl.read_csv(table))).json["rows"] == library(runner, table)
        columns = client.send("/model").json["columns"]
        assert {column["name"] for column in columns} == set(runner.pipeline.schema.kinds)
        moves = [column["importance"] for column in columns]
        assert moves == sorted(moves, reverse=True) and moves[0] > 0


def test_requests_that_arrive_together_each_get_their_own_answer(client, runner):
    rows = as_json(sales(200, seed=2))
    asked = [(rows[at : at + 1 + at % 3], 0.5 + at % 2 / 4) for at in range(len(rows))]
    with ThreadPoolExecutor(16) as pool:
        found = list(
            pool.map(lambda own: client.predict(*own[0], level=own[1]).json["rows"], asked)
        )
    assert found == [
        runner.predict_table(own, level).select(OUTPUTS).to_dicts() for own, level in asked
    ]


WRITTEN = [
    *[
        ("area", text, 1200)
        for text in ("1,200", "$1,200", "1 200 m²", "1.200,0", "１２００", " 1200 ", "1.2e3")
    ],
    *[
        ("area", "3,5", 3.5),
        ("area", "1.200", 1.2),
        ("area", "N/A", None),
        ("area", "", None),
        ("rooms", True, 1),
    ],
    *[
        ("sold", text, "2020-09-03")
        for text in ("3 Sept 2020", "2020年9月3日", "03.09.2020", 20200903, "44077")
    ],
    *[
        ("sold", "25/04/2017", "2017-04-25"),
        ("sold", "04/26/2017", "2017-04-26"),
        ("town", " BIRCH", "Birch"),
    ],
    *[
        ("area", float("nan"), None),
        ("sold", float("nan"), None),
        ("town", 2.5, "2.5"),
        ("area", "80 sq ft", 80),
    ],
]


def test_values_may_be_written_as_people_write_them_whatever_the_other_rows_hold(
    client, runner, house
):
    rows = [house | {name: written} for name, written, _ in WRITTEN]
    expected = [library(runner, house | {name: plain})[0] for name, _, plain in WRITTEN]
    assert [client.predict(row).json["rows"][0] for row in rows] == expected
    assert client.predict(*rows * 2).json["rows"] == expected * 2
    assert "without its unit" in client.predict(rows[-1]).json["notes"][0]


def test_a_doubtful_value_is_settled_by_training_or_the_request_and_never_by_another_row(
    serving, client, house, tmp_path
):
    doubtful, sure = house | {"sold": "03/04/2017"}, house | {"sold": "25/04/2017"}
    refused = client.predict(sure, doubtful).json
    assert (refused["row"], refused["column"]) == (2, "sold")
    assert 'Pass date_format="%d/%m/%Y"' in refused["error"]
    assert refused["remedies"] == [{"option": "date_format", "choices": ["%d/%m/%Y", "%m/%d/%Y"]}]
    meant = [house | {"sold": "2017-04-03", "area": 1200}]
    written = doubtful | {"area": "1.200"}
    assert (
        client.predict(written, date_format="%d/%m/%Y", decimal=",").json["rows"]
        == client.predict(*meant).json["rows"]
    )
    sales().write_csv(
        tmp_path / "de.csv", separator=";", decimal_comma=True, date_format="%d/%m/%Y"
    )
    german = fit(rp.Ridge(), tmp_path / "de.csv")
    with serving(german) as other:
        assert other.predict(written, house | {"area": "3.5"}).json["rows"][:1] == library(
            german, meant
        )


def test_a_date_that_stands_for_none_gets_the_librarys_warning(client, runner, house):
    rows = [house | {"sold": "1066-10-14"}, house]
    assert client.predict(*rows).json["rows"] == library(runner, rows)
    assert "not a usable date" in library(runner, rows)[0]["warning"]


def test_names_match_as_in_a_table_and_other_columns_are_left_aside(client, house):
    other = {f" {name.upper()}": value for name, value in house.items()} | {
        "id": 7,
        "shape": {"ring": [[1, 2]]},
    }
    assert client.predict(other).json == client.predict(house).json


@pytest.mark.parametrize(
    ("column", "value", "says"),
    [
        ("area", "about 80", '"about 80" is not a number'),
        ("area", "9" * 5000, "is not a number"),
        ("area", "1e999", "is infinite"),
        ("area", float("inf"), "too large"),
        ("area", 10**400, "too large"),
        ("area", [80], "one value"),
        ("town", {"name": "Ash"}, "one value"),
        ("town", "\ud800", "not Unicode"),
        ("sold", "2018-02-30", "is not a date"),
        ("sold", "soon", "is not a date"),
        ("sold", 1520121, "is not a date"),
        ("rooms", ..., 'absent. Did you mean "room"? Give a value, or send null'),
        ("sold", ..., "pass as_of"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_bad_cell_is_refused_by_its_row_and_column(client, house, column, value, says):
    bad = {
        name: own for name, own in (house | {column: value, "room": 1}).items() if own is not ...
    }
    for path, before in [("/predict", 0), ("/predict", 30), ("/explain", 1)]:
        found = client.send(path, {"rows": [house] * before + [bad, house]})
        assert (found.status, found.json["row"], found.json["column"]) == (422, before + 1, column)
        assert (
            found.json["error"].startswith(f'Row {before + 1}, column "{column}": ')
            and says in found.json["error"]
        )


@pytest.mark.parametrize(
    ("body", "status", "says"),
    [
        (b"", 400, "not JSON"),
        (b'{"rows": [', 400, "line 1 column 11"),
        (b'{"rows": "\xff"}', 400, "UTF-8"),
        (b"[" * 100_000, 400, "32 levels"),
        (b'{"rows": [{"x": ' + b"[" * 30 + b"]" * 30 + b"}]}", 400, "32 levels"),
        (b"[]", 422, "must be an object"),
        ({"rows": []}, 422, "one row or more"),
        ({"rows": "boston"}, 422, "must be a list"),
        ({"rows": ["boston"]}, 422, "Row 1 must be an object"),
        ({"levle": 0.8}, 422, 'Did you mean "level"'),
        ({"level": 90}, 422, "between 0 and 1"),
        ({"level": 10**400}, 422, "between 0 and 1"),
        ({"quantiles": [0.5, "x"]}, 422, "each quantile"),
        ({"quantiles": [(at + 1) / 200 for at in range(101)]}, 422, "limit is 100"),
        ({"as_of": "soon"}, 422, "is not a date"),
        ({"as_of": {"day": "2020-01-01"}}, 422, "as_of must be"),
        ({"decimal": ";"}, 422, "decimal must be"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_request_says_what_is_wrong(client, house, body, status, says):
    found = client.send("/predict", {"rows": [house]} | body if isinstance(body, dict) else body)
    assert (
        found.status == status and says in found.json["error"] and "--" not in found.json["error"]
    )


def test_random_requests_never_fail_the_server(client, house):
    choose = random.Random(0)
    odd = [
        None,
        True,
        -0.0,
        1e308,
        -1e-320,
        2**64,
        "",
        "\0",
        "%",
        "%c%Y",
        "٣",
        "²",
        "1/2",
        "9999-12-31T23:59:59-23:00",
    ]
    odd += [
        "0001-01-01",
        "000000",
        "(5)",
        "1,2,3",
        "=1+1",
        "\udc00",
        [],
        {},
        [0.5],
        {"0.5": 1},
        0.5,
        1e-300,
        "utf-16",
    ]
    for _ in range(300):
        row = house | {
            choose.choice([*house, "\udc00"]): choose.choice(odd)
            for _ in range(choose.randrange(3))
        }
        names = [
            "level",
            "quantiles",
            "as_of",
            "decimal",
            "date_format",
            "header",
            "sheet",
            "encoding",
            "sep",
        ]
        body = {"rows": [row]} | {
            name: choose.choice(odd) for name in choose.sample(names, choose.randrange(2))
        }
        found = client.send(choose.choice(["/predict"] * 4 + ["/explain"]), body)
        assert found.status in (200, 422) and found.json, body


def test_limits_refuse_before_the_work(client, house, monkeypatch):
    with client.connect() as connection:  # no body follows
        connection.request(
            "POST", "/predict", None, {"Content-Type": "text/csv", "Content-Length": 10**10}
        )
        assert connection.getresponse().status == 413
    assert (
        client.send("/predict", b'{"rows": [' + b"{}," * options.MOST_ROWS + b"{}]}").status == 413
    )
    assert "limit is 1,000" in client.send("/explain", {"rows": [house] * 1001}).json["error"]
    assert (
        client.send("/explain", sales(1001).write_csv().encode(), Content_Type="text/csv").status
        == 413
    )
    assert (
        client.send("/predict", gzip.compress(b"a,b\n1,2\n"), Content_Type="text/csv").status == 415
    )
    assert client.send("/predict", b"x", Content_Encoding="gzip").status == 415
    monkeypatch.setattr("ridgepole.serving.answering.cells.MOST_SPELLINGS", 2)
    assert (
        client.predict(*(house | {"area": f"80 {unit}"} for unit in ("m2", "sqm", "ft2"))).json[
            "row"
        ]
        == 3
    )
    monkeypatch.setattr("ridgepole.serving.transport.uploads.MOST_BYTES", 300_000)
    assert (
        client.send("/predict", iter([b" " * 200_000] * 2)).status == 413
    )  # with no length stated


def test_a_small_body_that_stands_for_a_huge_table_is_refused(client):
    table = sales(3).with_columns(note=pl.lit("ab " * 10_000))
    table.write_parquet(packed := io.BytesIO())
    assert (
        client.send("/predict", packed.getvalue(), Content_Type="application/octet-stream").status
        == 415
    )
    with xlsxwriter.Workbook(packed := io.BytesIO()) as book:
        book.add_worksheet().write_column(0, 0, ["note", *["ab " * 10_000] * 10_000])
    found = client.send("/predict", packed.getvalue(), Content_Type=XLSX)
    assert found.status == 422 and "unpacks to over 256 MB" in found.json["error"]


def test_a_range_that_cannot_be_given_is_null_with_the_reason(client, runner, house):
    found = client.predict(house, level=0.9999).json
    assert found["rows"][0]["lower"] is None and found["notes"] == [runner.why_no_range(0.9999)]


def test_a_file_comes_back_as_predict_writes_it(client, runner, tmp_path):
    table = sales(20, seed=3).with_columns(
        pl.col("area").cast(str).replace({"53.7": "ask"}), note=pl.lit("=海淀")
    )
    (tmp_path / "in.csv").write_bytes(table.write_csv(separator=";").encode("utf-16"))
    runner.write_predictions(tmp_path / "in.csv", tmp_path / "out.csv")
    found = client.send(
        "/predict", (tmp_path / "in.csv").read_bytes(), Content_Type="text/csv", Accept="text/csv"
    )
    assert (
        found.body == (tmp_path / "out.csv").read_bytes()
        and b'""ask"" is not a number' in found.body
    )
    assert "ask" in json.loads(found.headers["Ridgepole-Notes"])[0]
    table.write_excel(book := io.BytesIO())
    found = client.send(
        "/predict?as_of=2019-01-01", book.getvalue(), Content_Type=XLSX, Accept=XLSX
    )
    expected = runner.predict_table(table, as_of="2019-01-01")["prediction"]
    assert (
        rp.read_table(io.BytesIO(found.body), categorical="area")["prediction"].to_list()
        == expected.to_list()
    )


@pytest.mark.parametrize(
    ("body", "says"),
    [
        (
            b"area,rooms,town,sold\n80,2,Ash,2017-01-01\ninf,2,Ash,2017-01-01\n",
            'The file, line 3, column "area"',
        ),
        (b"area,town,sold\n80,Ash,2017-01-01\n", 'no column "rooms"'),
        (b"boston", "The file"),
        (b"", "empty"),
        (b"PK\x03\x04 no workbook", "as a workbook"),
    ],
)
def test_a_bad_file_is_refused_by_its_place(client, body, says):
    found = client.send("/predict", body, Content_Type="text/csv")
    assert found.status == 422 and says in found.json["error"]


def test_explanations_are_the_librarys(client, runner):
    table = sales(3, seed=4)
    expected = runner.explain(table, level=0.8, as_of="2019-01-01").to_dict()
    assert (
        client.send("/explain", {"rows": as_json(table), "level": 0.8, "as_of": "2019-01-01"}).json
        == expected
    )
    path, body = "/explain?level=0.8&as_of=2019-01-01", table.write_csv().encode()
    assert client.send(path, body, Content_Type="text/csv").json == expected
    assert (
        b"area contribution"
        in client.send(path, body, Content_Type="text/csv", Accept="text/csv").body
    )


@pytest.mark.parametrize("dropped", [[], ["date", "lat", "long"]], ids=["read", "unread"])
def test_comparables_are_the_librarys_whether_or_not_the_model_reads_date_and_place(
    serving, client, dropped
):
    table = town(400)
    runner, subjects = fit(rp.Ridge(), table, drop=dropped), table.tail(17)
    with serving(runner, comparables=table) as other:
        for rows, how in [
            (subjects[:2], {}),
            (subjects[:2], {"as_of": "2021-01-01", "within": "300m"}),
            (subjects, {}),
        ]:
            expected = json.loads(
                json.dumps(runner.explain(rows, table, **how).to_dict(), default=str)
            )
            assert (
                other.send("/explain", {"rows": as_json(rows), **how}).json["rows"]
                == expected["rows"]
            )
        assert (
            "with its unit"
            in other.send("/explain", {"rows": as_json(subjects[:1]), "within": "3"}).json["error"]
        )
    assert (
        "has none"
        in client.send("/explain", {"rows": as_json(sales(1)), "within": "1km"}).json["error"]
    )


def test_columns_come_in_the_order_of_their_true_importance(serving):
    with serving(fit(rp.Ridge(), homes())) as client:  # `noise` has by far the largest values
        columns = client.send("/model").json["columns"]
        assert [column["name"] for column in columns[:3]] == ["area", "district", "age"]
        assert [column.get("whole") for column in columns[:3]] == [False, None, True]
        typical = {column["name"]: column["typical"] for column in columns}
        assert not any(
            client.send("/explain", {"rows": [typical]}).json["rows"][0]["contributions"].values()
        )
        assert "no date of sale" in client.predict(typical, as_of="2020-01-01").json["error"]


def test_the_schema_is_valid_and_describes_the_real_exchange(client):
    validator, jsonschema = (
        pytest.importorskip("openapi_spec_validator"),
        pytest.importorskip("jsonschema"),
    )
    document = client.send("/openapi.json").json
    validator.validate(document)
    row = document["components"]["schemas"]["Row"]
    assert set(row["properties"]) == {"area", "rooms", "town", "sold"} == {*row["required"], "sold"}
    for path in ("/predict", "/explain"):
        post, shared = document["paths"][path]["post"], {"components": document["components"]}
        asked = post["requestBody"]["content"]["application/json"]
        jsonschema.validate(asked["example"], asked["schema"] | shared)
        undated = {"rows": [{"area": 80, "rooms": 2, "town": "Ash"}]}  # its error has a remedy
        for body, status in [(asked["example"], "200"), ({"rows": [{}]}, "4XX"), (undated, "4XX")]:
            schema = post["responses"][status]["content"]["application/json"]["schema"]
            jsonschema.validate(client.send(path, body).json, schema | shared)


def test_an_error_offers_only_a_requests_own_options(serving, client, house):
    undated = client.send("/predict", b"area,rooms,town\n80,2,Ash\n", Content_Type="text/csv").json
    assert undated["error"].endswith("For rows with no date yet, pass as_of.")
    assert undated["remedies"] == [{"option": "as_of", "choices": []}]
    table = sales().with_columns(built=pl.col("sold").shuffle(0)).rename({"sold": "seen"})
    with serving(fit(rp.Ridge(), table)) as unsure:
        row = house | {"seen": "2017-01-01", "built": "2016-01-01"}
        refused = unsure.predict(row, as_of="2018-01-01").json
    assert refused == {"error": "This model has no date of sale, so as_of would change nothing."}


@pytest.mark.parametrize(
    ("rows", "query", "option"),
    [
        (b"80,2,Ash,03/04/2017\n", "", "date_format"),
        (b"80,2,Ash,2017-01-01\n80,2,Ash,2017-01-01,1,2\n", "", "sep"),
        (b"80,2,\xff\xfeAsh,2017-01-01\n", "?encoding=utf-8", "encoding"),
    ],
)
def test_a_files_faults_come_with_the_option_that_settles_them(client, rows, query, option):
    body = b"area,rooms,town,sold\n" + rows
    refused = client.send(f"/predict{query}", body, Content_Type="text/csv").json
    assert [remedy["option"] for remedy in refused["remedies"]] == [option]
    assert "--" not in refused["error"]


def test_a_cell_that_looks_like_a_flag_is_quoted_as_it_was_sent(client, house):
    for text in ("--as-of", "The stream"):
        refused = client.predict(house | {"area": text}).json
        assert f'"{text}" is not a number' in refused["error"]


def test_notes_name_no_flags(serving, house):
    rangeless = fit(rp.MLP(hidden=2, epochs=2, patience=0), sales())
    with serving(rangeless) as client:
        (note,) = client.predict(house).json["notes"]
    assert note == "There are no ranges, since training set no rows aside to calibrate them."


def test_each_row_may_have_its_own_valuation_date(client, runner, house):
    dates = ["2016-02-01", None, "2019-06-30"]
    found = client.predict(house, house, house, as_of=dates).json["rows"]
    expected = [runner.predict(house, as_of=date)[0] for date in dates]
    assert [row["prediction"] for row in found] == expected
    assert len(set(expected)) == 3
    for wrong in (dates[:2], ["soon", None, None], [[], None, None]):
        assert "as_of must be" in client.predict(house, house, house, as_of=wrong).json["error"]
    assert client.send("/explain", {"rows": [house], "as_of": dates[:1]}).status == 422


def test_a_fault_is_logged_without_the_row(client, house, monkeypatch, caplog):
    def fail(self, raw, *_):
        raise KeyError(raw.texts[0].values)

    monkeypatch.setattr("ridgepole.pipeline.fitted.Pipeline.answers", fail)
    found = client.predict(house)
    assert (
        found.status == 500
        and "KeyError" in caplog.text
        and "Birch" not in caplog.text + found.body.decode()
    )
