import pytest

from cronctl.errors import CronctlError
from cronctl.formats.env_file import EnvFile, EnvFiles


def value(text):
    found = EnvFiles([EnvFile(text, ".env")], lambda name: None).get("R")
    return found and found.value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("export R = api # why\r\n", "api"),
        ("R: api", "api"),
        ("R=api#1", "api#1"),
        ("R= # why", "# why"),
        ('R="a\\tb \\$X \\"" # why', 'a\tb $X "'),
        ("R='$X\\n'", "$X\\n"),
        ('X="one\nR=api\n"', None),
        ("# R=api\nR\n", None),
        ("R=api\nR=$R-2\nR\n", "api-2"),
        ("R=$X\nX=api", ""),
        ("X=\nR=${X-a}|${X:-b}|${X+c}|${X:+d}|${Y-e}|${Y+f}|${X?g}", "|b|c||e||"),
        ("Y=api\nR=${X:-${Y:-all}}$$Y$", "api$Y$"),
    ],
)
def test_the_grammar_is_composes(text, expected):
    assert value(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("R=xx\n" + "R=$R$R\n" * 40, "past the limit of 1 MB"),
        ("R=x\n" + "R=$R\n" * 5000, "too deeply"),
        ("R=" + "${X:-" * 5000 + "}" * 5000, "nested too deeply"),
        ("R=1\nnot a name=1", ".env:2: expected NAME=value"),
    ],
    ids=["doubling", "chain", "nesting", "name"],
)
def test_what_cannot_be_worked_out_is_refused(text, message):
    with pytest.raises(CronctlError, match=message):
        value(text)
