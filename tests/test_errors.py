"""Messages that name options, as each face words them."""

import copy
import pickle

import pytest

from ridgepole.errors import (
    COMMAND_LINE,
    PYTHON,
    Face,
    Message,
    Option,
    Remedy,
    RidgepoleError,
    UsageError,
    as_keyword,
)

DECIMAL = Option("decimal", choices=(".", ","))
DROP = Option("drop", "area")
READER = Face(as_keyword, offers=lambda name: name == "decimal")


def unclear() -> RidgepoleError:
    return UsageError(
        '"1,200" is unclear. Fix the cell',
        Remedy(", or pass ", DECIMAL),
        Remedy(", or ", DROP),
        ".",
    )


@pytest.mark.parametrize(
    ("option", "flag", "keyword"),
    [
        (Option("as_of"), "--as-of", "as_of="),
        (Option("time", shown="COL"), "--time COL", "time="),
        (Option("test_size", 0), "--test-size 0", "test_size=0"),
        (Option("learning_rate", 0.005), "--learning-rate 0.005", "learning_rate=0.005"),
        (Option("keep_rows", True), "--keep-rows", "keep_rows=True"),
        (Option("screen", False), "--no-screen", "screen=False"),
        (Option("drop", "lot area"), '--drop "lot area"', "drop='lot area'"),
        (Option("date_format", "%d/%m/%Y"), "--date-format %d/%m/%Y", "date_format='%d/%m/%Y'"),
        (DECIMAL, '--decimal "." or --decimal ","', "decimal='.' or decimal=','"),
        (Option("sheet", choices=["A"], shown=""), "--sheet", "sheet='A'"),
    ],
)
def test_each_face_spells_an_option(option, flag, keyword):
    assert COMMAND_LINE.word(option) == flag
    assert PYTHON.word(option) == keyword


def test_an_error_is_worded_for_python_and_its_message_for_a_shell():
    error = unclear()
    assert str(error).endswith("cell, or pass decimal='.' or decimal=',', or drop='area'.")
    assert error.message.endswith('cell, or pass --decimal "." or --decimal ",", or --drop area.')
    assert error.remedies == [DECIMAL, DROP]


def test_a_face_leaves_out_the_remedies_that_it_does_not_offer():
    message = unclear().message
    assert READER.word(message).endswith("Fix the cell, or pass decimal='.' or decimal=','.")
    assert READER.remedies(message) == [DECIMAL]


def test_an_option_that_is_only_mentioned_is_no_remedy():
    error = RidgepoleError(Option("log_target"), " needs every target above 0.")
    assert READER.word(error.message) == "log_target= needs every target above 0."
    assert error.remedies == []


def test_text_that_looks_like_a_flag_or_a_template_stays_text():
    text = 'The cell holds "--as-of {0} %s".'
    assert str(RidgepoleError(text)) == text


def test_a_message_within_another_keeps_its_options():
    outer = RidgepoleError("Line 3: ", unclear().message)
    assert str(outer) == f"Line 3: {unclear()}"
    assert outer.remedies == [DECIMAL, DROP]


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda sent: pickle.loads(pickle.dumps(sent))])
def test_errors_and_notes_reach_another_process_whole(copied):
    error = copied(unclear())
    assert type(error) is UsageError
    assert str(error) == str(unclear())
    assert error.remedies == [DECIMAL, DROP]
    note = copied(Message("Unused.", Remedy(" Try ", DROP, ".")))
    assert note == "Unused. Try --drop area."
    assert READER.word(note) == "Unused."
