import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cronctl.errors import CronctlError
from cronctl.formats.yaml import MAX_CONFIG_SIZE, Tagged, load_yaml, parse_yaml


def parse(text, **options):
    return parse_yaml(text.encode(), "a.yaml", **options)[0]


def test_scalars_follow_yaml_1_2():
    text = "[on, off, yes, No, true, False, ~, 010, 0x1f, 1.5, 12:30, 2027-01-02, '1', !!str 2, 1.2.3]"
    expected = ["on", "off", "yes", "No", True, False, None, 10, 31, 1.5, "12:30", "2027-01-02", "1", "2", "1.2.3"]
    assert repr(parse(text)) == repr(expected)


def test_own_keys_beat_merged_ones_and_each_keeps_its_line():
    document = parse("a: &a\n  x: 1\n  y: &y 1\nb: &b {x: 2, z: 2}\nc:\n  y: 3\n  <<: [*a, *b]\nd:\n- 4\n- *y")
    assert document["c"] == {"x": 1, "y": 3, "z": 2}
    assert document["c"].lines == {"x": 2, "y": 6, "z": 4}
    assert document["d"].lines == [9, 3]


def test_only_the_named_tags_are_kept():
    assert parse("[!reset 1, !other x, !reset [!reset null]]", tags=("!reset",)) == [
        Tagged("!reset", 1),
        "x",
        Tagged("!reset", ["null"]),
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_however_it_was_saved(write, encoding):
    root = write({"a.yaml": "# Zürich\r\nname: é\r\n".encode(encoding)})
    document = load_yaml(root / "a.yaml")
    assert (document, document.lines) == ({"name": "é"}, {"name": 2})


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
CHAIN = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))
MISTAKES = {
    "repeated key": ("a: 1\na: hunter2", "a.yaml:2: not valid YAML: the key a is given twice"),
    "repeated assignment": ("{A=hunter2, A=hunter2}", "is given twice"),
    "open quote": ("a: 1\nb: 'hunter2", "a.yaml:2: not valid YAML: found unexpected end of stream"),
    "colon": ("a: hunter2: x", "a.yaml:1: not valid YAML: mapping values are not allowed"),
    "star": ("a: *hunter2", "Quote a value that starts with *"),
    "bang": ("a: !hunter2", "Quote a value that starts with !"),
    "alias to itself": ("a: &a [*a]", "no finished anchor"),
    "merge of text": ("a: {<<: hunter2}", "takes a mapping"),
    "control character": ("a: 1\nb: hunter2\0", "a.yaml:2: not valid YAML: control characters"),
    "two documents": ("a: 1\n---\nb: 1", "holds 2 YAML documents"),
    "alias bomb": (BOMB, "aliases expand this file past the limit of 4 MB"),
    "nesting": ("[" * 101 + "]" * 101, "nested past the limit of 100 levels"),
    "endless nesting": ("[" * 100_000, "nest"),
    "nesting by aliases": (CHAIN, "nested past the limit of 100 levels"),
    "size": ("#" * (MAX_CONFIG_SIZE + 1), "larger than the limit of 4 MB"),
}


@pytest.mark.parametrize(("text", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_refusal_names_the_cause_and_no_value(write, text, message):
    with pytest.raises(CronctlError) as raised:
        load_yaml(write({"a.yaml": text.encode()}) / "a.yaml")
    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)


TEXT = st.text("ab:# é'\"\n-", max_size=8)
SCALARS = st.none() | st.booleans() | st.integers(-(10**20), 10**20) | TEXT


@given(st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=15))
def test_json_reads_as_itself(value):
    assert parse(json.dumps([value], indent=1)) == [value]
