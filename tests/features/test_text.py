"""Cells that mix numbers and words, and text that speaks through its words."""

import zipfile

import numpy as np
import polars as pl
import pytest
from market import houses, log_error, notes, times
from samples import fit

import ridgepole as rp
from ridgepole.features.columns.cells import parts_of, readings_of, words_of


@pytest.mark.parametrize(
    ("cell", "numbers", "form"),
    [
        ("2 BHK", [2], "#bhk"),
        ("2100 - 2850", [2100, 2850], "#-#"),
        ("07 TO 09", [7, 9], "#to#"),
        ("87 bhp @ 6000 rpm", [87, 6000], "#bhp@#rpm"),
        ("190Nm@ 1,750-2,750rpm", [190, 1750, 2750], "#nm@#-#rpm"),
        ("61 years 04 months", [61, 4], "#years#months"),
        ("34.46Sq. Meter", [34.46], "#sq.meter"),
        ("1 200 m²", [1200], "#m2"),
        ("-1 floor", [-1], "#floor"),
        ("3室2厅", [3, 2], "#室#厅"),
        ("约1.5万", [15000], "约#"),
        ("n/a", [], ""),
    ],
)
def test_a_cell_becomes_its_numbers_and_what_is_left(cell, numbers, form):
    assert ([readings_of(number)[0] for number in parts_of(cell)[0]], parts_of(cell)[1]) == (
        numbers,
        form,
    )


def test_words_match_whatever_the_case_and_chinese_needs_no_spaces():
    assert {"sea", "sea view"} <= words_of("SEA-view!") & words_of("a flat, with sea view")
    assert "地 铁" in words_of("近地铁精装") & words_of("地铁口")


@pytest.mark.parametrize("comma", [False, True])
@pytest.mark.parametrize("decimals", [0, 1])
def test_a_line_finds_the_numbers_inside_cells_in_either_convention(comma, decimals):
    random = np.random.default_rng(0)
    size, rooms = random.uniform(500, 2500, 400).round(decimals), random.integers(1, 7, 400)
    cells = [
        f"{s:,.{decimals}f} sq ft, {r} rooms" if i % 3 else f"{s:,.{decimals}f} ft2 ({r} beds)"
        for i, (s, r) in enumerate(zip(size, rooms, strict=True))
    ]
    cells = [cell.translate({44: ".", 46: ","}) if comma else cell for cell in cells]
    runner = fit(rp.Linear(), {"size": cells, "y": 3 * size + 50 * rooms}, "y")
    assert list(runner.coefficients.values())[:2] == pytest.approx([3, 50])
    assert "numbers and a category of what is left: size" in notes(runner)


def in_two_units(table):
    metric = pl.format("{} m2", (pl.col("area") / 10.764).round(1))
    return table.with_columns(
        area=pl.when(pl.int_range(pl.len()) % 3 == 0)
        .then(metric)
        .otherwise(pl.format("{} sqft", "area"))
    )


def test_two_units_in_a_column_are_told_apart_and_a_third_is_warned_of():
    runner, new = fit(rp.Auto(), in_two_units(houses(1500))), in_two_units(houses(500, 1, noise=0))
    assert log_error(runner, new) < 0.05
    odd = runner.predict_table(
        new[:3].with_columns(area=pl.Series(["1500 sqft", "2 acres", "90000 sqft"]))
    )["warning"]
    assert (
        odd[0] is None and '"2 acres" is written as' in odd[1] and "area is far outside" in odd[2]
    )


@pytest.mark.parametrize("label", ["zone {}", "{}B", "A{}", "12-{}-7", "0{}"])
def test_codes_stay_categories(label):
    table = houses(300).with_columns(place=pl.format(label, pl.int_range(300) % 15))
    assert "place" in fit(rp.Ridge(), table).pipeline.schema.categories


def test_a_word_among_numbers_is_a_gap_that_is_quoted(cli):
    table = houses(100).with_columns(pl.col("area").cast(pl.String))
    table.with_columns(
        table["area"].scatter([3, 4, 5], ["on request", "on request", "NA"])
    ).write_csv("t.csv")
    assert (
        '2 cells such as "on request"'
        in cli("train t.csv --target price --model ridge -o m").stdout
    )
    warnings = cli("predict m t.csv --json")["warning"]
    assert warnings[2:6] == [None, *['area "on request" is not a number'] * 2, None]
    with pytest.warns(UserWarning, match="ask"):
        rp.Runner.load("m").predict({"area": "ask", "age": 3, "town": "Ash"})


def test_every_ambiguous_column_is_listed_at_once():
    table = {"a": ["$1", "€2", "$3"], "b": ["1/2/2020", "3/4/2020", "5/6/2020"], "y": [1, 2, 3]}
    with pytest.raises(
        rp.RidgepoleError, match=r'(?s)column "a".*currency.*column "b".*date_format='
    ):
        fit(rp.Ridge(), table, "y")


LANGUAGES = {
    "English": (
        ["pool", "garden", "noisy"],
        [f"{a}{b}" for a in "abcdefghij" for b in ("lo", "mi", "ra", "tu")],
        " ",
    ),
    "list": (
        ["pool", "garden", "noisy"],
        [f"{a}{b}" for a in "abcdefghij" for b in ("lo", "mi", "ra", "tu")],
        ";",
    ),
    "Chinese": (
        ["地铁", "学区", "临街"],
        [chr(0x4E00 + 7 * n) + chr(0x5E00 + n) for n in range(40)],
        "",
    ),
}


def described(rows, seed, noise, language="English"):
    """Three words move the price, by 0.21 in logarithms on average. The rest are filler."""
    (telling, filler, space), random = LANGUAGES[language], np.random.default_rng(100 + seed)
    has = random.random((rows, 3)) < 0.3
    texts = [
        space.join(random.permutation([*np.array(telling)[own], *random.choice(filler, 6)]))
        for own in has
    ]
    return times(houses(rows, seed, noise), np.exp(has @ [0.4, 0.2, -0.3])).with_columns(
        remarks=pl.Series(texts)
    )


@pytest.mark.parametrize("language", LANGUAGES)
def test_words_carry_signal(language):
    runner = fit(rp.Auto(), described(1500, 0, 0.1, language))
    assert log_error(runner, described(500, 1, 0, language)) < 0.06
    assert 0.87 < runner.evaluate(described(3000, 2, 0.1, language)).coverage < 0.95


def test_words_of_no_meaning_cost_little_and_do_not_flatter_the_ranges():
    def table(rows, seed):
        return houses(rows, seed).with_columns(described(rows, seed + 50, 0)["remarks"])

    runner = fit(rp.Auto(), table(1000, 0))
    assert log_error(runner, table(3000, 1)) < 1.04 * 0.15 * np.sqrt(2 / np.pi)
    assert 0.875 < runner.evaluate(table(3000, 1)).coverage < 0.925


@pytest.fixture(scope="module")
def worded():
    table = described(500, 0, 0.1)
    remarks = [
        f"{text} {'quillon' if row < 4 else 'verandah' if row < 9 else ''}"
        for row, text in enumerate(table["remarks"])
    ]
    area = [
        f"{a:.0f} {'zygote' if row < 4 else 'sqft' if row % 2 else 'sq feet'}"
        for row, a in enumerate(table["area"])
    ]
    table = table.with_columns(remarks=pl.Series(remarks), area=pl.Series(area))
    return fit(rp.Auto(), pl.concat([table] * 2), test_size=0.01), table


def test_a_word_of_under_five_rows_is_not_in_the_file_even_if_they_are_pasted_twice(
    worded, tmp_path
):
    runner, table = worded
    runner.save(tmp_path / "m")
    index = zipfile.ZipFile(tmp_path / "m").read("model.json")
    assert b"verandah" in index and b"quillon" not in index and b"zygote" not in index
    assert rp.Runner.load(tmp_path / "m").predict_table(table).equals(runner.predict_table(table))


def test_a_row_with_words_does_not_depend_on_its_batch(worded):
    runner, table = worded
    assert [runner.predict(row)[0] for row in table[:20].to_dicts()] == runner.predict(table)[
        :20
    ].tolist()


def test_explanations_and_importance_speak_of_the_original_columns(worded):
    runner, table = worded
    why = runner.explain(table[:3], comparables=table)
    assert (
        set(why.contributions.columns)
        == set(runner.evidence().importances)
        == {"area", "age", "town", "remarks"}
    )
    assert why.baseline + why.contributions.sum_horizontal().to_numpy() == pytest.approx(
        why.predictions
    )
    assert all(
        len(sales) == 5 and own not in [s.row for s in sales]
        for own, sales in enumerate(why.comparables, 1)
    )
    assert "remarks" in runner.report().html


def test_a_table_without_its_words_is_still_valued_with_a_warning(worded):
    runner, table = worded
    assert (
        runner.predict_table(table[10:12].drop("remarks"))["warning"].to_list()
        == ["remarks is missing"] * 2
    )


def test_least_squares_reads_words_only_when_asked():
    table = described(600, 0, 0.01)
    assert fit(rp.Ridge(), table).summary.to_dict()["left_out"] == {"remarks": "free text"}
    runner = fit(rp.Ridge(), table, text="remarks", log_target=True)
    assert runner.coefficients['remarks has "pool"'] == pytest.approx(0.4, abs=0.06)


@pytest.mark.parametrize("together", [0.0, 0.3])
def test_a_pair_of_large_categories_is_found_only_if_it_matters(together):
    def table(rows, seed, noise):
        block, street, agent = np.random.default_rng(seed + 9).integers(0, 25, (3, rows))
        effect = together * np.random.default_rng(5).normal(size=(25, 25))[block, street]
        named = {"block": block, "street": street, "agent": agent}
        return times(houses(rows, seed, noise), np.exp(effect)).with_columns(
            pl.Series(k, [f"v{n}" for n in v]) for k, v in named.items()
        )

    runner = fit(rp.Auto(), table(5000, 0, 0.1))
    assert (
        ("matter together: block with street." in notes(runner))
        == ("matter together" in notes(runner))
        == bool(together)
    )
    assert log_error(runner, table(1000, 1, 0)) < (0.06 if together else 0.02)


def test_a_level_that_most_rows_share_does_not_unsettle_the_networks():
    def table(rows, seed, noise):
        random = np.random.default_rng(seed + 9)
        estate = np.where(random.random(rows) < 0.8, 0, random.integers(1, 90, rows))
        return houses(rows, seed, noise).with_columns(estate=pl.Series([f"e{n}" for n in estate]))

    assert log_error(fit(rp.Deep(), table(4000, 0, 0.15)), table(1000, 1, 0)) < 0.03


@pytest.mark.parametrize("ending", ["xlsx", "parquet"])
def test_a_word_among_numbers_passes_through_predict_unchanged(cli, ending):
    table = houses(50).with_columns(pl.col("area").cast(pl.String))
    table.with_columns(table["area"].scatter(3, "on request")).write_csv("t.csv")
    cli("train t.csv --target price --model ridge -o m")
    cli(f"predict m t.csv -o valued.{ending}")
    assert rp.read_table(f"valued.{ending}", categorical="area")["area"][3] == "on request"


@pytest.mark.parametrize("odd", ["about {}", "{}O", "{} - 9000", "{} approx", "on request"])
@pytest.mark.parametrize("every", [3, 25, 200])
def test_a_column_of_numbers_is_never_lost_to_its_odd_cells(odd, every):
    if (odd, every) == ("{}O", 3):  # so many are codes, as 12A is among house numbers
        every = 21
    table = houses(600, noise=0)
    cells = [
        odd.format(f"{area:.0f}") if row % every == 0 else f"{area:.0f}"
        for row, area in enumerate(table["area"])
    ]
    runner, new = (
        fit(rp.Ridge(), table.with_columns(area=pl.Series(cells))),
        houses(300, 1, noise=0),
    )
    assert runner.evaluate(new).r2 > 0.85
