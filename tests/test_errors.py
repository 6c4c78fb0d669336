"""Messages that name options, as each face words them."""

import ast
import copy
import pickle
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

import ridgepole
from ridgepole.cli import main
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


SOURCE = Path(ridgepole.__file__).parent
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
SAYS_SOMETHING = re.compile(r".*Error|Refusal|Message|Remedy|notice")


def nodes_of_source() -> Iterator[tuple[Path, ast.AST]]:
    for path in sorted(SOURCE.rglob("*.py")):
        yield path.relative_to(SOURCE), ast.parse(path.read_text(encoding="utf-8"))


def calls(tree: ast.AST, name: re.Pattern[str] | str) -> list[ast.Call]:
    found = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return [call for call in found if re.fullmatch(name, ast.unparse(call.func))]


def texts(tree: ast.AST) -> list[ast.Constant]:
    """The strings in some code, without its docstrings."""
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    constants = (node for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return [node for node in constants if isinstance(node.value, str) and node not in docstrings]


def test_no_message_spells_a_flag_by_hand():
    """The command line declares flags, so only its messages count. Elsewhere every string does."""
    spelled = []
    for path, tree in nodes_of_source():
        if path == Path("errors.py"):  # which is where flags are spelled
            continue
        for code in calls(tree, SAYS_SOMETHING) if path.parts[0] == "cli" else [tree]:
            spelled += [f"{path}:{text.lineno}" for text in texts(code) if FLAG.search(text.value)]
    assert spelled == [], "Use errors.Option, so that each face can word the option."


def test_each_option_that_a_message_names_is_a_real_one():
    options = [option for command in main.commands.values() for option in command.params]
    flags = {flag.replace("--no-", "--") for option in options for flag in option.opts}
    names = {
        call.args[0].value
        for _, tree in nodes_of_source()
        for call in calls(tree, "Option")
        if isinstance(call.args[0], ast.Constant)
    }
    assert "decimal" in names
    assert {COMMAND_LINE.word(Option(name)) for name in names} - flags == set()
