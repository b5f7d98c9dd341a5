import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cronctl.document.content import region
from cronctl.document.region import BEGIN, END, Document
from cronctl.errors import CronctlError
from tests.support.applications import job

FILE = Path("jobs.md")
awkward = st.lists(st.sampled_from([*"ab |`\\*_<>\n\r\x1b\u2028é", "```", BEGIN, END]), min_size=1, max_size=6).map(
    "".join
)
jobs = st.lists(
    st.builds(
        job,
        name=awkward,
        file=awkward,
        flag=st.none() | awkward,
        scope=st.none() | awkward,
        cron=st.sampled_from(["* * * * *", "0 3 * * 1", "|\n```"]),
        registered=st.booleans(),
        unresolved=st.none() | awkward,
    ),
    min_size=1,
    max_size=4,
)
prose = st.lists(
    st.sampled_from(
        ["# Jobs\n", "Grüße  \n", "\n", "a | b\r\n", "\udce9\n", f"```\n{BEGIN}\n```\n", f"See `{END}`.\n"]
    ),
    max_size=5,
).map("".join)


@given(prose, prose, jobs, jobs)
def test_only_the_region_changes_and_it_then_holds_the_jobs(before, after, old, new):
    first = Document(FILE, before).holding(region(old, {}))
    assert first.text.startswith(before)
    content = region(new, {})
    second = Document(FILE, first.text + after).holding(content)
    assert second.text == Document(FILE, before).holding(content).text + after
    assert second.holds(content)
    assert second.holding(content) == second


@given(jobs)
def test_a_formatter_does_not_make_it_stale_and_a_new_job_does(some):
    content = region(some, {})
    text = Document(FILE, "").holding(content).text
    formatted = re.sub(r"(?m)^\| ---", "| ------", text).replace(" | ", "     | ").replace("\n", "\r\n")
    assert Document(FILE, formatted).holds(content)
    assert not Document(FILE, formatted).holds(region([*some, job()], {}))


@given(jobs)
def test_no_text_breaks_out_of_its_table_cell(some):
    for block in region(some, {some[0]: "a | b\n"}).split("\n\n"):
        if block.startswith("|"):
            assert len({len(re.findall(r"(?<!\\)\|", row)) for row in block.splitlines()}) == 1


@given(jobs, st.randoms())
def test_moving_code_within_its_file_changes_nothing(some, random):
    moved = [job(**vars(one) | {"line": random.randint(2, 999)}) for one in random.sample(some, len(some))]
    assert region(moved, {}) == region(some, {})


@pytest.mark.parametrize("text", [f"{BEGIN}\nprose\n", f"{END}\n{BEGIN}\n", f"{BEGIN}\n{END}\n" * 2])
def test_broken_markers_are_refused(text):
    with pytest.raises(CronctlError, match="must have one"):
        Document(FILE, text).holding("jobs")


def test_nothing_is_appended_inside_an_open_code_block():
    with pytest.raises(CronctlError, match="ends inside a code block"):
        Document(FILE, "```\ncode\n").holding("jobs")


def test_a_utf_16_document_is_not_garbled(tmp_path):
    (tmp_path / FILE).write_text("# Jobs", encoding="utf-16")
    with pytest.raises(CronctlError, match="not UTF-8"):
        Document.read(tmp_path / FILE).holding("jobs")


def test_saving_keeps_the_link_the_mode_the_line_ends_and_foreign_bytes(tmp_path):
    target, link = tmp_path / "real.md", tmp_path / "link.md"
    prose = b"\xef\xbb\xbf# Caf\xe9\r\n"
    target.write_bytes(prose)
    target.chmod(0o640)
    link.symlink_to(target)
    Document.read(link).holding("one\ntwo").save()
    assert target.read_bytes() == prose + f"\r\n{BEGIN}\r\n\r\none\r\ntwo\r\n\r\n{END}\r\n".encode()
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640
    assert len(list(tmp_path.iterdir())) == 2


def test_a_long_difference_is_cut_short():
    difference = Document(FILE, "").holding("old").difference("\n".join(f"job {n}" for n in range(50)))
    assert difference[:2] == ["- old", "+ job 0"]
    assert difference[20:] == ["... and 31 more lines"]
