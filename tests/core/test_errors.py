"""An error has fields, and words its remedy for whoever reads it."""

import ast
import inspect
import io
import pickle
import re
from pathlib import Path

import pytest

import firearmstats as fs
from firearmstats.core.remedies import settings_named
from firearmstats.core.wording import listing, quoted_option
from firearmstats.questions import QUESTIONS

SOURCE = Path(fs.__file__).parent
FLAG = re.compile(r"(?<![\w-])--[a-z]")


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Give it with --through.", "Give it with through=..."),
        ("Widen --where, --since or --through, and retry.", "Widen where=..., since=... or through=..., and retry."),
        ("Use --column date=NAME or --column year=NAME.", "Use columns={'date': ...} or columns={'year': ...}."),
        ("Pass --min-killed 0 to count all.", "Pass min_killed=0 to count all."),
        ("Give --population `us` or --population a table.", "Give population='us' or population=... a table."),
        ("Jones's list needs --trust holes. It's short.", "Jones's list needs trust='holes'. It's short."),
        (quoted_option("--where", "Who's hurt!=A --by b"), """exclude={"Who's hurt": 'A --by b'}"""),
        (quoted_option("--by", "2019") + ".", "by='2019'."),
        (f"There is no {'use --by x'!r}, only {listing(['a', 'b --through'])}.", None),
    ],
)
def test_options_become_keywords(message, expected):
    error = fs.InputError(message)
    assert (str(error), error.message) == (expected or message, message)


def messages_with_options():
    """Yield each text in the library's source that names an option, with X for whatever is filled in."""
    for path in SOURCE.rglob("*.py"):
        if path.parent.name in ("cli", "app") or path.name in ("questions.py", "remedies.py", "spelling.py"):
            continue
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        parts = [part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values]
        skipped = {*parts, *(node.value for node in nodes if isinstance(node, ast.Expr))}
        for node in nodes:
            if isinstance(node, ast.JoinedStr | ast.Constant) and node not in skipped:
                pieces = node.values if isinstance(node, ast.JoinedStr) else [node]
                text = "".join(str(piece.value) if isinstance(piece, ast.Constant) else "X" for piece in pieces)
                if FLAG.search(text):
                    yield text


def test_no_option_leaks_into_python_and_each_is_a_real_keyword():
    keywords = {name for one in QUESTIONS for name in inspect.signature(getattr(fs, one.function)).parameters}
    messages = list(messages_with_options())
    assert len(messages) > 50
    for message in messages:
        error = fs.InputError(message)
        assert not FLAG.search(f"{error} {error!r}"), message
        assert set(settings_named(message)) <= keywords, message


def test_the_users_own_text_is_not_reworded(save, command):
    path = save(
        "Date A,Date B,x\n" + "".join(f"2020-01-0{day},2021-03-0{day},a\n" for day in range(1, 9)), "a --by b.csv"
    )
    for ask in (lambda: fs.read_incidents(path), lambda: fs.read_incidents(path.with_suffix(".tsv"))):
        with pytest.raises(fs.InputError, match="a --by b") as caught:
            ask()
        assert "a --by b" in caught.value.file
        assert not FLAG.search(str(caught.value).replace("a --by b", ""))
    assert "--column 'date=Date A'" in command("inspect", path)[2]
    assert str(fs.InputError("  x --by y\nUse --by y.", verbatim=["  x --by y"])) == "  x --by y\nUse by='y'."


def test_fields_name_the_cell_and_survive_pickling():
    with pytest.raises(fs.InputError) as caught:
        fs.read_incidents(io.StringIO("year,count\n2000,4\n2001,-3\n2002,5\n"))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.file, error.row, error.column, str(error)) == ("open file", 3, "count", str(caught.value))


@pytest.mark.parametrize(("keywords", "setting"), [({"horizon": 0}, "horizon"), ({"since": 2023}, "period")])
def test_the_setting_to_change_is_a_field(keywords, setting):
    with pytest.raises(fs.InputError) as caught:
        fs.forecast_counts(**keywords)
    assert pickle.loads(pickle.dumps(caught.value)).setting == setting
