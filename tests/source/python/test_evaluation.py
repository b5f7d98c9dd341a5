"""A value is what Python would make of it, or unknown. It is never anything else."""

import re
import warnings
from datetime import timedelta
from textwrap import indent

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cronctl.source.python.lang.names import defined_in
from cronctl.source.python.lang.values import file_root, one_of
from cronctl.source.python.read import load_program
from cronctl.source.spec import Unknown
from tests.support.python_source import tree_of

UNKNOWN = object()
ALIASES = "".join(f"e{n + 1} = e{n}\n" for n in range(9))


def value_of(files, path="app.py"):
    """What the module leaves in `x`."""
    tree = tree_of(files)
    root = file_root(load_program(tree, {path: tree.read(path) for path in tree.paths}), path)
    value = one_of(defined_in(root, "x"), root)
    return UNKNOWN if isinstance(value, Unknown) else value


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("x = 60 * 60 // 7 - -1", 515),
        ("x = 0x10 + 1_000", 1016),
        ("x = ('a'  # why\n 'b')", "ab"),
        (r"x = '\x2a\t' + r'\n'", "*\t\\n"),
        ("n = 5\nx = f'*/{n} {n:02d} {{}}\\x2a'", "*/5 05 {}*"),
        ("x = '%d %s' % (1, 'a') + '{} {b}'.format(2, b=3)", "1 a2 3"),
        ("x = ','.join(str(n) for n in range(0, 60, 20))", "0,20,40"),
        ("a, (b, x) = 1, (2, 3)", 3),
        ("x = y = 4", 4),
        ("größe = 2\nx = größe", 2),
        ("x: int\nx = 1\nx += 2", 3),
        ("y = 1\nx = y\ny = 2", 1),
        ("from datetime import timedelta as T\nx = (T(hours=1) * 2).total_seconds()", 7200),
        ("from datetime import *\nx = timedelta(1)", timedelta(1)),
        ("d = {'a': 1}\nd['a'] = 2\nx = d['a']", 2),
        ("d = {'a': {'b': 1}}\nd['a'].update(b=3)\nx = d['a']['b']", 3),
        ("d = dict(a=1)\nd.setdefault('a', 2)\nx = d.get('a') + d.get('b', 5)", 6),
        ("d = {'a': 1}\ndel d['a']\nx = d.get('a', 7)", 7),
        ("def f(a, b=2, *, c=3): return a + b + c\nx = f(1, c=10)", 13),
        ("def f(a):\n    if a:\n        return 1\n    else:\n        return 2\nx = f(0)", 2),
        ("def f(a=None):\n    if a is None:\n        a = 9\n    return a\nx = f() + f(1)", 10),
        ("class A:\n    n = 1\n    m = n + 1\nclass B(A): pass\nx = B.m", 2),
        ("n = 1\nclass A:\n    n = 2\n    def f(self): return n\nx = A().f()", 1),
        ("class A:\n    def __init__(self, n): self.n = n\nx = A(4).n", 4),
        ("from dataclasses import dataclass\n@dataclass\nclass A:\n    n: int = 1\nx = A(5).n + A().n", 6),
        ("from dataclasses import dataclass\n@dataclass\nclass A:\n    n: int = 1\nx = A(n=None).n", None),
        ("from enum import *\nclass E(StrEnum):\n    PAY = auto()\nx = E.PAY.value", "pay"),
        ("from enum import Enum, auto\nclass E(Enum):\n    A = auto()\n    B = auto()\nx = E.B.value", 2),
        ("from enum import Enum\nclass E(Enum):\n    A = 1\n    B = A + 1\nx = E.B.value", 2),
        ("if c:\n    x = 1\nelse:\n    x = 1", 1),
        ("x = 1\nif False:\n    x = 2", 1),
        ("x = 1\nif c:\n    x = 2", UNKNOWN),
        ("x = 1\ntry:\n    x = 2\nexcept E:\n    pass", UNKNOWN),
        ("x = 1\nfor x in c: pass", UNKNOWN),
        ("x = 1\nfor n in (1, 2):\n    x += n", UNKNOWN),
        ("x = 1\nwith c as x: pass", UNKNOWN),
        ("x = 1\nc and (x := 2)", UNKNOWN),
        ("x = 1\ndef f():\n    global x\n    x = 2", UNKNOWN),
        ("d = {'a': 1}\ndef f(): d['a'] = 2\nx = d['a']", UNKNOWN),
        ("d = {'a': 1}\nd[c] = 2\nx = d['a']", UNKNOWN),
        ("d = {'a': 1}\nd.update(c)\nx = d['a']", UNKNOWN),
        ("x = {'a': 1, **c}['a']", UNKNOWN),
        ("x = {**c, 'a': 1}['a']", 1),
        ("l = [2, 1]\nl.sort()\nx = l[0]", UNKNOWN),
        ("import os\nx = int(os.environ.get('N', 5))", UNKNOWN),
        ("import os\nx = os.getenv('N') or 5", UNKNOWN),
        ("from pydantic_settings import BaseSettings\nclass S(BaseSettings):\n    n: int = 1\nx = S().n", UNKNOWN),
        ("class A:\n    n = 1\nA.n = 2\nx = A.n", UNKNOWN),
        ("class A:\n    n = 1\n    def f(self): self.n = 2\nx = A().n", UNKNOWN),
        ("class A:\n    n = 1\n    def __init__(self, **k): self.__dict__.update(k)\nx = A(n=2).n", UNKNOWN),
        ("class A:\n    n = 1\n    @classmethod\n    def f(cls): cls.n = 2\nx = A.n", UNKNOWN),
        ("d = {'a': 1}\ndef fill(e): e['a'] = 2\nfill(d)\nx = d['a']", UNKNOWN),
        ("d = {'a': 1}\ndef fill(e): e['b'] = 2\nfill(e=d)\nx = d['a']", 1),
        ("d = {'a': 1}\ndef f(e): e.pop('a')\ndef g(e): f(e)\ng(d)\nx = d.get('a')", UNKNOWN),
        ("d = {'a': 1}\nplugin.fill(d)\nx = d['a']", UNKNOWN),
        ("d = {'a': 1}\nprint(d)\nlog.info(d)\ne = dict(d)\ne['a'] = 2\nx = d['a']", 1),
        ("d = {'a': 1}\ne = d\ne['a'] = 2\nx = d['a']", UNKNOWN),
        ("d = {'a': 1}\ne = d\ne |= {'a': 2}\nx = d['a']", UNKNOWN),
        ("d = {'a': 1}\ne = d\nd['a'] = 2\nx = e['a']", UNKNOWN),
        ("d = {'a': {'b': 1}}\nfor e in d.values(): e['b'] = 2\nx = d['a']['b']", UNKNOWN),
        ("d = {'a': {'b': 1}}\nd.get('a')['b'] = 2\nx = d['a']['b']", UNKNOWN),
        ("l = [{'a': 1}]\nfor e in l: e.update(a=2)\nx = l[0]['a']", UNKNOWN),
        ("d = {'a': 1}\nclass K:\n    def __init__(s, e): s.e = e; s.e['a'] = 2\nK(d)\nx = d['a']", UNKNOWN),
        ("e0 = {'a': 1}\n" + ALIASES + "e9['a'] = 2\nx = e0['a']", UNKNOWN),
        ("e0 = {'a': 1}\n" + ALIASES + "e9['b'] = 2\nx = e0['a']", 1),
        ("d = {'a': 1}\ndef f(e):\n    e = e or {}\n    return f(e)\nf(d)\nx = d['a']", 1),
        ("x = 1\nglobals().update(c)", UNKNOWN),
        ("x = 1\nexec(c)", UNKNOWN),
        ("exec(c)\nx = 1", 1),
        ("x = 1\nwith suppress(E):\n    c()\n    x = 2", UNKNOWN),
        ("class A: n = 1\nsetattr(A, c, 2)\nx = A.n", UNKNOWN),
        ("class A: n = 1\nclass B(A): pass\nclass C(A): n = 2\nclass D(B, C): pass\nx = D.n", 2),
        ("import attrs\n@attrs.define\nclass A:\n    n: int = 1\nx = A(5).n", 5),
        ("@dataclass\nclass A:\n    m: ClassVar = 3\n    n: int = 1\nx = A(5).n", UNKNOWN),
        ("x = len(set([1, 1, 2]))", 2),
        ("def f(): return " + " + ".join(["f()"] * 40) + "\nx = f()", UNKNOWN),
        ("@c\ndef f(): return 1\nx = f()", UNKNOWN),
        ("def int(n): return c\nx = int(1)", UNKNOWN),
        ("def f(): return f() + f()\nx = f()", UNKNOWN),
        ("d = {'a': 1}\nfill(" + "(" * 2000 + "d" + ")" * 2000 + ")\nx = d['a']", UNKNOWN),
        ("d = {'a': 1}\nw = {'d': d}\nw['d']['a'] = 2\nx = d['a']", UNKNOWN),
        ("d = {'a': 1}\nw = {'d': d}\nw['a'] = 2\nx = d['a']", 1),
        ("d = {'a': 1}\ndef get(): return d\nget()['a'] = 2\nx = d['a']", UNKNOWN),
        ("d = {'a': 1}\ndef fill(e=d or {}): e['a'] = 2\nx = d['a']", UNKNOWN),
        ("d = {'a': 1}\n[e.update(a=2) for e in (d,)]\nx = d['a']", UNKNOWN),
        ("d = {'a': {'b': 1}}\ne = d.copy()\ne['a']['b'] = 2\nx = d['a']['b']", UNKNOWN),
        ("d = {'a': {'b': 1}}\ne = {**d}\nfor v in e.values(): v['b'] = 2\nx = d['a']['b']", UNKNOWN),
        ("d = {'a': 1}\ne = dict(d)\ne['a'] = 2\nx = d['a']", 1),
        ("d = {'a': 1}\nl = []\nl.append(d)\nfor e in l: e['a'] = 2\nx = d['a']", UNKNOWN),
        ("d = {'a': 1}\nl = []\nl.append(d)\nl.pop()\nx = d['a']", 1),
        ("d = {'a': 1}\ndef f(*l):\n    for e in l: e['a'] = 2\nf({}, d)\nx = d['a']", UNKNOWN),
        ("x = 1 / 0", UNKNOWN),
        ("x = 9 ** 9 ** 9", UNKNOWN),
        ("x = 'a' * 10 ** 12", UNKNOWN),
        ("x = f'{1:999999999999}'", UNKNOWN),
        ("x = len(range(10 ** 15))", UNKNOWN),
    ],
    ids=lambda value: "unknown" if value is UNKNOWN else str(value)[:40],
)
def test_one_module(code, expected):
    assert value_of(code) == expected


def test_a_deep_sum_is_right_or_unknown():
    """How deep the parser goes depends on Python's version."""
    assert value_of("x = " + "1 + " * 3000 + "1") in (3001, UNKNOWN)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"src/p/a.py": "from .b import n as x", "src/p/b.py": "n = 1"}, 1),
        ({"src/p/a.py": "import p.b\nx = p.b.n", "src/p/b.py": "n = 1"}, 1),
        ({"src/p/a.py": "from . import b as c\nx = c.n", "src/p/b.py": "n = 1"}, 1),
        ({"src/p/a.py": "from p import n as x", "src/p/__init__.py": "from .b import *", "src/p/b.py": "n = 1"}, 1),
        ({"src/p/a.py": "x = 2\nfrom .b import *", "src/p/b.py": "x = 1"}, 1),
        ({"src/p/a.py": "x = 2\nfrom .b import *", "src/p/b.py": "__all__ = ['y']\nx = y = 1"}, 2),
        ({"src/p/a.py": "from c import x", "src/c.py": "x = 1", "other/c.py": "x = 2"}, 1),
        ({"src/p/a.py": "from c import x", "one/c.py": "x = 1", "other/c.py": "x = 2"}, "c.x"),
        ({"src/p/a.py": "from .b import x", "src/p/b.py": "from .a import x"}, UNKNOWN),
        ({"src/p/a.py": "from .b import *", "src/p/b.py": "from .a import *\nx = 1"}, 1),
        (
            {"src/p/a.py": "from . import b\nx = b.n", "src/p/b.py": "n = 1", "m.py": "from p import b\nb.n = 2"},
            UNKNOWN,
        ),
        (
            {
                "src/p/a.py": "from .b import d\nx = d['n']",
                "src/p/b.py": "d = {'n': 1}",
                "m.py": "from p.b import d as e\ne['n'] = 2",
            },
            UNKNOWN,
        ),
        (
            {
                "src/p/a.py": "from .b import d\nx = d['n']",
                "src/p/b.py": "d = {'n': 1}\ndef get(): return d",
                "m.py": "from p.b import get\nget()['n'] = 2",
            },
            UNKNOWN,
        ),
        ({"src/p/a.py": "from django.conf import settings\nx = settings.N", "settings.py": "N = 1"}, 1),
        (
            {
                "src/p/a.py": "from django.conf import settings\nx = settings.N",
                "settings/base.py": "N = 1",
                "settings/live.py": "from .base import *\nN = 2",
            },
            UNKNOWN,
        ),
    ],
)
def test_imports(files, expected):
    value = value_of(files, "src/p/a.py")
    assert getattr(value, "name", value) == expected


NAMES = st.sampled_from("abx")
LEAVES = st.integers(-9, 60).map(repr) | st.text("*/ ,-5{}'\\é", max_size=4).map(repr) | NAMES
FORMS = [
    *(f"({{}} {sign} {{}})" for sign in ("+", "-", "*", "//", "%", "/", "or", "and", "==", "<")),
    *("(-{})", "(not {})", "str({})", "int({})", "max({}, {})", "[{}, {}][1]", "({} if {} else {})"),
    *(
        "'%s' % ({},)",
        "'{{}}'.format({})",
        "{{'k': {}, 'k': {}}}['k']",
        "(lambda a: {})({})",
        "d['k']",
        "f'{{a}}:{{b!r}}'",
    ),
]
EXPRESSIONS = st.recursive(
    LEAVES, lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner, inner), max_leaves=6
)
TARGETS = NAMES | st.sampled_from(["d['k']", "alias['k']"])
ASSIGNMENTS = st.builds("{} {} {}".format, TARGETS, st.sampled_from(["=", "=", "+="]), EXPRESSIONS)
BLOCKS = ["if {0}:\n{1}", "if {0}:\n{1}\nelse:\n{2}", "if hidden:\n{1}\nelif {0}:\n{2}", "for b in (1, 2):\n{1}\n{2}"]
BLOCKS += ["for b in (1, 2):\n{1}\n    if {0}: break\n{2}"]
STATEMENTS = st.recursive(
    ASSIGNMENTS,
    lambda inner: st.builds(
        str.format, st.sampled_from(BLOCKS), EXPRESSIONS, *[inner.map(lambda code: indent(code, "    "))] * 2
    ),
    max_leaves=4,
)
START = "a = 1\nb = 2\nx = 3\nd = {'k': 4}\nalias = d\n"


def run(code, hidden=False):
    names = {"hidden": hidden}
    try:
        with warnings.catch_warnings(action="ignore"):
            exec(code, names)
    except (ArithmeticError, TypeError, ValueError, KeyError):
        return UNKNOWN
    return names["x"]


@settings(max_examples=300)
@given(EXPRESSIONS)
def test_a_constant_expression_is_what_python_makes_of_it(expression):
    code = f"{START}x = {expression}"
    if (expected := run(code)) is not UNKNOWN:
        assert repr(value_of(code)) == repr(expected)


@settings(max_examples=300)
@given(st.lists(STATEMENTS, min_size=1, max_size=4))
@example(["a += b", "x = a * 2"])
def test_a_known_value_holds_whichever_way_the_program_runs(statements):
    code = START + "\n".join(statements)
    value = value_of(code)
    only_assigns_names = all(re.match(r"[abx] \+?= ", statement) for statement in statements)
    for expected in (run(code, hidden) for hidden in (False, True)):
        if expected is not UNKNOWN and (only_assigns_names or value is not UNKNOWN):
            assert repr(value) == repr(expected)
