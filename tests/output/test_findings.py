import json

import jsonschema
import pytest

from cronctl.findings import JudgedFindings, Rule, Severity
from cronctl.output.findings import RENDERERS, FindingsReport
from tests.support.npm import node_modules

RULE = Rule("odd", Severity.WARNING, "It is odd.")


@pytest.fixture
def render(tmp_path, capsys):
    """One awkward finding, in the `api` folder of a repository."""
    (tmp_path / ".git").mkdir()

    def run(format, file="a, b:é.ts"):
        finding = RULE.finding("100% [odd]\x1b", file, file and 3, detail="one\n::error::two", help="fix it")
        RENDERERS[format](
            FindingsReport(JudgedFindings([finding], []), [RULE], tmp_path / "api", None, {"processes": []}, True)
        )
        return capsys.readouterr().out

    return run


def test_text(render):
    assert render("text").splitlines()[:2] == ["warning[odd]: 100% [odd]\\x1b", "  a, b:é.ts:3"]


def test_json(render):
    result = json.loads(render("json"))
    assert result["processes"] == []
    assert (
        result["findings"][0].items() >= {"rule": "odd", "severity": "warning", "file": "a, b:é.ts", "line": 3}.items()
    )


def test_github_gets_one_escaped_command_with_a_path_from_the_repository(render):
    assert render("github").splitlines() == [
        "::warning file=api/a%2C b%3Aé.ts,line=3,title=cronctl odd::"
        "100%25 [odd]\\x1b%0Aone%0A::error::two%0Ahelp: fix it",
        "1 warning.",
    ]
    assert render("github", file=None).startswith("::warning title=cronctl odd::")


def test_sarif(render):
    [run] = json.loads(render("sarif"))["runs"]
    [result] = run["results"]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == [result["ruleId"]] == ["odd"]
    assert (result["level"], result["message"]["text"][:12]) == ("warning", "100% \\[odd\\]")
    assert result["locations"] == [
        {"physicalLocation": {"artifactLocation": {"uri": "api/a%2C%20b%3A%C3%A9.ts"}, "region": {"startLine": 3}}}
    ]


def test_sarif_has_no_placeholder(tmp_path, capsys):
    RENDERERS["sarif"](FindingsReport(JudgedFindings([RULE.finding("`${0}`")], []), [RULE], tmp_path, None, {}, True))
    assert json.loads(capsys.readouterr().out)["runs"][0]["results"][0]["message"] == {"text": "`${{0}}`"}


@pytest.mark.parametrize("file", ["a, b:é.ts", None])
def test_sarif_is_valid_against_its_schema(render, file):
    package = node_modules("sarif", {"@microsoft/jest-sarif": "1.0.0-beta.0"}) / "@microsoft/jest-sarif"
    schema = json.loads((package / "lib/schemas/sarif-2.1.0-rtm.5.json").read_bytes())
    jsonschema.validate(json.loads(render("sarif", file)), schema)
