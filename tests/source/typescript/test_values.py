import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.typescript import NEST, one_job, service

DAILY = "0 3 * * *"


def scheduled(expression, head="", files=None, members=""):
    return one_job(
        {"src/tasks.ts": service(f"{members}\n@Cron({expression}) run() {{}}", head=NEST + head + "\n")} | (files or {})
    )


@pytest.mark.parametrize(
    ("head", "expression"),
    [
        ("const A = '0 3 * * *' as const;", "A"),
        ("let a = '0 3 * * *';", "(a satisfies string)!"),
        ("enum E { A = '0 3 * * *', B = A }", "E['B']"),
        ("enum H { A = 2, B }", "`0 ${H.B} * * *`"),
        ("const O = Object.freeze({ a: { 'b-c': ['x', '0 3 * * *'] } });", "O.a['b-c'][1]"),
        ("const B = { a: 'x' }, O = { ...B, a: '0 3 * * *' };", "O.a"),
        ("const { a: { b = '0 3 * * *' } } = { a: {} };", "b"),
        ("const [, second] = ['x', '0 3 * * *'];", "second"),
        ("namespace N { export const A = '0 3 * * *'; }", "N.A"),
        ("class B { static readonly A = '0 3 * * *' } class C extends B {}", "C.A"),
        ("class C { static get a() { return this.b } static b = '0 3 * * *' }", "C.a"),
        ("const at = (hour, minute = 0) => `${minute} ${hour} * * *`;", "at(1 + 2)"),
        ("function at({ hour }) { const rest = ' * * *'; return '0 ' + hour + rest; }", "at({ hour: 3 })"),
        ("", "[0, Math.floor(7 / 2), '*', '*', '*'].join(' ')"),
        ("const on = 1 < 2;", "on ? '0 3 * * *' : 'x'"),
        ("", "undefined ?? '0\\x203\\u0020* * *'"),
        ("const O = { a: '0 3 * * *', ...(process.env.X && { b: 1 }) };", "O.a"),
    ],
)
def test_constants_in_one_file(head, expression):
    assert scheduled(expression, head).cron == DAILY


@pytest.mark.parametrize(
    ("head", "expression", "reason"),
    [
        ("", "process.env.AT", "`AT` is read from the environment"),
        ("", "config.get('AT', '0 3 * * *')", "`AT` is read from the configuration"),
        ("class C { static readonly A = `${new Date().getMinutes()} * * * *` }", "C.A", "computed at run time"),
        ("let a = '0 3 * * *'; if (fast) a = '* * * * *';", "a", "`a` is assigned at run time"),
        ("let o; if (fast) o = { a: '* * * * *' };", "o?.a ?? '0 3 * * *'", "`o` is assigned at run time"),
        ("const O = { a: '0 3 * * *' }; O.a = other;", "O.a", "`O` is changed at run time"),
        ("const O = { a: '0 3 * * *' }; merge(O, other);", "O.a", "`O` is changed at run time"),
        ("const O = { a: '0 3 * * *' }; Object.assign(\n  O, other);", "O.a", "`O` is changed at run time"),
        ("const O = { a: '0 3 * * *', ...overrides() };", "O.a", "computed at run time"),
        ("function f() { if (fast) return '* * * * *'; return '0 3 * * *'; }", "f()", "`f` decides it"),
        ("", "isFast() ? '* * * * *' : '0 3 * * *'", "it depends on `isFast()`"),
        ("import { A } from 'settings';", "A", "`A` comes from settings"),
        ("const A = B, B = A;", "A", "circular"),
        ("const f = (n) => f(n) + f(n);", "f(1)", "circular"),
        ("", "'0' + " * 3000 + "'0'", "nested more than"),
        ("", "new Date(2030, 0, 1)", "once, at a date"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_not_constant_is_listed_with_the_reason(head, expression, reason):
    job = scheduled(expression, head)
    assert (job.cron, job.unread) == (None, ("schedule",))
    assert reason in job.unresolved


VALUE = "export const AT = '0 3 * * *';"


@pytest.mark.parametrize(
    ("head", "files"),
    [
        ("import { AT } from './times.js';", {"src/times.ts": VALUE}),
        ("import { AT } from '..';", {"index.ts": "export * from './a';", "a/index.ts": "export * from '..';" + VALUE}),
        ("import { B as AT } from './b';", {"src/b.ts": "export { AT as B } from './a';", "src/a.ts": VALUE}),
        ("import * as all from './a'; const { AT } = all;", {"src/a.ts": VALUE}),
        ("import { a } from './b'; const AT = a.AT;", {"src/b.ts": "export * as a from './a';", "src/a.ts": VALUE}),
        ("import AT from './a';", {"src/a.ts": "export default '0 3 * * *';"}),
        ("import a from './a.json'; const AT = a.at;", {"src/a.json": '{"at": "0 3 * * *"}'}),
        ("const { AT } = require('./a');", {"src/a.js": "const AT = '0 3 * * *'; module.exports = { AT };"}),
        ("const AT = require('./a').AT;", {"src/a.js": "exports.AT = '0 3 * * *';"}),
        ("import { AT } from 'src/a';", {"src/a.ts": VALUE, "tsconfig.json": '{"compilerOptions": {"baseUrl": "."}}'}),
        (
            "import { AT } from '@shared/a';",
            {
                "libs/a.ts": VALUE,
                "tsconfig.json": '{ // a comment\n "extends": "./config/base", }',
                "config/base.json": '{"compilerOptions": {"paths": {"*": ["x/*"], "@shared/*": ["../libs/*"], /**/ }}}',
            },
        ),
        (
            "import { AT } from '@acme/times';",
            {"p/package.json": '{"name": "@acme/times", "main": "./dist/index.js"}', "p/src/index.ts": VALUE},
        ),
        (
            "import { AT } from 'times/at';",
            {
                "p/package.json": '{"name": "times", "exports": {"./*": {"import": "./dist/*.mjs"}}}',
                "p/src/at.ts": VALUE,
            },
        ),
    ],
)
def test_constants_through_imports(head, files):
    assert scheduled("AT", head, files).cron == DAILY


def test_a_chain_of_imports_past_the_limit_is_unresolved():
    files = {f"src/{n}.ts": f"export {{ AT }} from './{n + 1}';" for n in range(400)}
    assert "nested too deep" in scheduled("AT", "import { AT } from './0';", files).unresolved


def manifest(version):
    return {"package.json": json.dumps({"dependencies": {"@nestjs/schedule": version}})}


@pytest.mark.parametrize(
    ("files", "dialect"),
    [
        (manifest("^3.0.4"), "npm-cron-2"),
        (manifest("~4.1.0"), "npm-cron"),
        (manifest("latest"), None),
        (manifest(">=2"), None),
        (manifest("^3 || ^4"), None),
        (
            manifest("*") | {"package-lock.json": '{"node_modules/@nestjs/schedule": {\n "version": "2.2.3"'},
            "npm-cron-2",
        ),
        (manifest("*") | {"yarn.lock": '"@nestjs/schedule@*":\r\n  version "5.0.1"'}, "npm-cron"),
        (manifest("*") | {"yarn.lock": '"@nestjs/schedule@npm:*":\n  version: 3.0.1'}, "npm-cron-2"),
        (manifest("catalog:") | {"pnpm-lock.yaml": "  '@nestjs/schedule@6.1.3':\n"}, "npm-cron"),
        (
            manifest("^2.0.0") | {"pnpm-lock.yaml": "  /@nestjs/schedule/2.2.3:\n  /@nestjs/schedule/4.0.0:"},
            "npm-cron-2",
        ),
    ],
)
def test_the_version_decides_the_dialect_and_what_every_year_is(files, dialect):
    job = scheduled("CronExpression.EVERY_YEAR", files=files)
    assert (job.dialect, job.cron) == (dialect, {"npm-cron-2": "0 0 1 0 *", "npm-cron": "0 0 1 1 *"}.get(dialect))
    assert job.candidate_dialects == (() if dialect else ("npm-cron-2", "npm-cron"))


def test_an_unknown_member_is_not_blamed_on_a_version_that_is_known():
    job = scheduled("CronExpression.EVERY_7_MINUTES", files=manifest("^4.0.0"))
    assert (job.dialect, job.cron) == ("npm-cron", None)
    assert job.unresolved == "schedule: `CronExpression.EVERY_7_MINUTES` is no member that cronctl knows"


OPERATIONS = {"+": lambda a, b: a + b, "-": lambda a, b: a - b, "*": lambda a, b: a * b, "%": math.fmod}
HIDING_PLACES = [
    ("export const {name} = {code};", "{name}"),
    ("export const {name} = {{ inner: [{code}] }} as const;", "{name}.inner[0]"),
    ("export enum {name} {{ Key = {code} }}", "{name}.Key"),
    ("export class {name} {{ static readonly key = {code}; }}", "{name}.key"),
    ("export function {name}(value) {{ return value; }}", "{name}({code})"),
]
TREES = st.recursive(
    st.integers(1, 99) | st.none(),
    lambda inner: (
        st.tuples(st.sampled_from(list(OPERATIONS)), inner, inner) | st.tuples(st.sampled_from(HIDING_PLACES), inner)
    ),
    max_leaves=7,
)


def spell(tree, declarations):
    """The code of a tree, and its value; None where any part comes from the environment."""
    if not isinstance(tree, tuple):
        return (str(tree), tree) if tree else ("Number(process.env.N)", None)
    if len(tree) == 3:
        (left, a), (right, b) = spell(tree[1], declarations), spell(tree[2], declarations)
        is_known = a is not None and b is not None and (b or tree[0] != "%")
        return f"({left} {tree[0]} {right})", OPERATIONS[tree[0]](a, b) if is_known else None
    code, value = spell(tree[1], declarations)
    name = f"N{len(declarations)}"
    declarations[name] = tree[0][0].format(name=name, code=code)
    return tree[0][1].format(name=name, code=code), value


@given(TREES)
def test_a_constant_has_its_value_wherever_its_parts_are_kept(tree):
    declarations = {}
    code, value = spell(tree, declarations)

    def imports(names):
        return f"import {{ {', '.join(names)} }} from './all';\n"

    files = {f"src/{name}.ts": imports(set(declarations) - {name}) + code for name, code in declarations.items()}
    files["src/all.ts"] = "".join(f"export * from './{name}';\n" for name in declarations)
    job = scheduled(f"`${{{code}}} * * * *`", imports(declarations), files)
    assert job.cron == (None if value is None else f"{int(value)} * * * *")
    assert (job.unresolved is None) == (value is not None)
