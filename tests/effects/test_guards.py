"""A guard counts by what it does, and only where it stands before the writes."""

import pytest

from tests.support.scope import nest

WORK = "await this.rows.save({});"
NX = "await this.redis.set('k', '1', 'PX', 9, 'NX')"
DEL = "await this.redis.del('k');"
POST = "await fetch('/pay', { method: 'POST' });"
UPDATE = "await this.rows.update({ state: 'new' }, { state: 'taken' })"
KEYED = """take(name) { return this.redis.set(`lock:${name}`, '1', 'NX'); }
    free(key) { return this.redis.del(`lock:${key}`); }"""
REDLOCK = {"inject": "private locks: Redlock", "above": "import Redlock from 'redlock';"}
QUEUE = {"inject": "private queue: Queue", "above": "import { Queue } from 'bullmq';"}
DECORATOR = """
function Exclusive() { return (target, key, descriptor: PropertyDescriptor) => {
  const method = descriptor.value;
  descriptor.value = async function () { %s return method.apply(this); };
}; }
const running = new Set<string>();
"""
ROWS = "SELECT id FROM a FOR UPDATE SKIP LOCKED"
METHOD = f"async work() {{ {WORK} }}"


def locked(work, members=METHOD, release=DEL):
    return nest(f"if (!({NX})) return; try {{ {work} }} finally {{ {release} }}", members)


NOT_AWAITED = {
    "a write": locked("this.rows.save({});"),
    "a method": locked("this.work();"),
    "void": locked("void this.work().catch(console.log);"),
    "a return before finally": locked("return this.work();"),
    "a variable": locked("const working = this.work(); console.log(working);"),
    "a field": locked("this.working = this.work();"),
    "an assignment": locked("let working; working = this.work();"),
    "an awaited argument": locked("this.work(await this.redis.get('a'));"),
    "no semicolons": locked("await this.redis.get('a')\nconst working = this.work()\nconsole.log(working)\n"),
    "after a test": locked("process.env.A && this.work();"),
    "forEach": locked(f"await [1].forEach(async () => {{ {WORK} }});"),
    "a timer": locked("setTimeout(() => this.work(), 0);"),
    "further down": locked("await this.all();", METHOD + "async all() { [1].forEach(() => this.work()); }"),
    "a release by a script": locked("this.work();", release="await this.redis.eval(script);"),
    "a release with no finally": nest(f"if (!({NX})) return; this.work(); {DEL}", METHOD),
    "in Redlock's callback": nest("await this.locks.using(['k'], 9, async () => { this.work(); });", METHOD, **REDLOCK),
    "a helper's callback": nest(
        "await this.locked(() => this.work());",
        METHOD + f"async locked(work) {{ if (!({NX})) return; try {{ return work(); }} finally {{ {DEL} }} }}",
    ),
    "a decorator's method": nest(
        f"@Exclusive() async run() {{ {WORK} }}",
        above=DECORATOR.replace("this);", f"this); }} finally {{ {DEL} }}") % f"if (!({NX})) return; try {{",
    ),
}
GUARDED = {
    "SET NX": nest(f"if (!({NX})) return; {WORK}"),
    "SET NX, compared": nest(f"const reply = {NX}; if (reply === 'OK') {{ {WORK} }}"),
    "a helper's result": nest(
        f"if (!(await this.take())) return; try {{ {WORK} }} finally {{ await this.redis.del('k'); }}",
        f"async take(): Promise<boolean> {{ if (({NX}) !== 'OK') return false; return true; }}",
    ),
    "a helper that throws": nest(f"await this.take(); {WORK}", f"async take() {{ if (!({NX})) throw new Error(); }}"),
    "a helper's callback": nest(
        f"await this.locked(async () => {{ {WORK} }});",
        f"async locked(work: () => Promise<void>) {{ if (({NX}) === null) return; await work(); }}",
    ),
    "a closure's callback": nest(
        f"const locked = async (work) => {{ if ({NX}) await work(); }}; await locked(async () => {{ {WORK} }});"
    ),
    "a decorator": nest(f"@Exclusive() async run() {{ {WORK} }}", above=DECORATOR % f"if (!({NX})) return;"),
    "Redlock": nest(f"const lock = await this.locks.acquire(['k'], 9); {WORK} await lock.release();", **REDLOCK),
    "a failure that is caught and tested": nest(
        f"const lock = await this.locks.acquire(['k'], 9).catch(() => null); if (!lock) return; {WORK}", **REDLOCK
    ),
    "a helper that catches": nest(
        f"if (await this.take()) {{ {WORK} }}",
        "async take() { try { return await this.locks.acquire(['k'], 9); } catch { return null; } }",
        **REDLOCK,
    ),
    "Redlock's callback": nest(f"await this.locks.using(['k'], 9, async () => {{ {WORK} }});", **REDLOCK),
    "an advisory lock": nest(
        f"const [{{ won }}] = await this.db.query('SELECT pg_try_advisory_lock(1) AS won');if (!won) return; {WORK}"
    ),
    "an INSERT": nest(
        "const rows = await this.db.query('INSERT INTO a VALUES (1) ON CONFLICT DO NOTHING RETURNING 1');"
        f"if (rows.length === 0) return; {WORK}"
    ),
    "an UPDATE": nest(
        f"for (const id of [1]) {{ const done = await this.rows.update({{ id, state: 'new' }}, {{ state: 'taken' }});"
        f"if (!done.affected) continue; {WORK} }}"
    ),
    "claimed rows": nest(
        f"for (const row of await this.db.query('UPDATE a SET taken = true WHERE NOT taken RETURNING *')) {{ {WORK} }}"
    ),
    "a helper that fails closed": nest(
        f"if (!(await this.take())) return; {WORK}",
        f"async take() {{ try {{ return ({NX}) === 'OK'; }} catch {{ return false; }} }}",
    ),
    "a release on the way out": nest(f"if (!({NX})) return; if (process.env.A) {{ {DEL} return; }} {WORK} {DEL}"),
    "another key's removal": nest(f"if (!(await this.take('a'))) return; await this.free('b'); {WORK}", KEYED),
    "a count behind a test of the result": nest(f"const done = {UPDATE}; if (!done || !done.affected) return; {WORK}"),
    "a count from then()": nest(f"if (!({UPDATE}.then((done) => done.affected > 0))) return; {WORK}"),
    "work that ends by releasing it": nest(
        f"if (!({NX})) return; await this.work();", f"async work() {{ try {{ {WORK} }} finally {{ {DEL} }} }}"
    ),
    "a POST after it": nest(f"if (!({NX})) return; {POST}"),
    "a fixed id from a helper": nest(
        "await this.queue.add('a', {}, { jobId: this.id() });", "id() { console.log(Date.now()); return 'a'; }", **QUEUE
    ),
    "SKIP LOCKED": nest(f"await this.db.transaction(async (db) => {{ await db.query('{ROWS}'); {WORK} }});"),
    "SKIP LOCKED in an UPDATE": nest(f"await this.db.query('UPDATE a SET b = 1 WHERE id IN ({ROWS})'); {WORK}"),
    "work that is returned and awaited": locked("return await this.work();"),
    "promises that are awaited together": locked("const all = []; all.push(this.work()); await Promise.all(all);"),
    "a closure that is awaited": locked("const pay = () => this.work(); let result; result = await pay();"),
    "a field that is awaited later": locked("this.working = this.work(); await this.working;"),
    "a list that is awaited later": locked("const all = [1].map(() => this.work()); await Promise.all(all);"),
    "a result that is awaited and logged": locked("console.log(await this.work());"),
    "work that releases it when it ends": nest(
        f"if (!({NX})) return; this.work().finally(() => this.redis.del('k'));", METHOD
    ),
    "a key that only expires": nest(f"if (!({NX})) return; void this.work();", METHOD),
    "an id for each row": nest(
        "for (const row of await this.rows.find()) this.queue.add('a', {}, { jobId: row.uuid });", **QUEUE
    ),
    "deduplication": nest("await this.queue.add('a', {}, { deduplication: { id: 'a' } });", **QUEUE),
    "a job id": nest(
        "await this.add([{ opts: { jobId: 'a' } }]);",
        "add(jobs: object[]) { return this.queue.addBulk(jobs); }",
        **QUEUE,
    ),
}
NOT_GUARDED = {
    "SKIP LOCKED on a table of transactions": nest(
        f"for (const tx of await this.db.query('{ROWS.replace(' a ', ' transactions ')}')) {{ {WORK} }}"
    ),
    "SKIP LOCKED with no transaction": nest(f"await this.db.query('{ROWS}'); {WORK}"),
    "a result that is dropped": nest(f"{NX}; {WORK}"),
    "a result that is only logged": nest(f"if (!({NX})) console.log('busy'); {WORK}"),
    "a test the wrong way round": nest(f"if ({NX}) return; {WORK}"),
    "a test that may not leave": nest(f"if (process.env.A && !({NX})) return; {WORK}"),
    "a lock on one branch": nest(f"if (process.env.A) {{ if (!({NX})) return; }} {WORK}"),
    "a write before it": nest(f"{WORK} if (!({NX})) return; {WORK}"),
    "a lock whose failure is swallowed": nest(
        f"try {{ await this.locks.acquire(['k'], 9); }} catch {{ console.log('busy'); }} {WORK}", **REDLOCK
    ),
    "a failure that is caught and not tested": nest(
        f"await this.locks.acquire(['k'], 9).catch(() => null); {WORK}", **REDLOCK
    ),
    "a closure that also runs without it": nest(
        f"const work = async () => {{ {WORK} }}; if ({NX}) await work(); else await work();"
    ),
    "a try-lock's rows, which are never empty": nest(
        f"const rows = await this.db.query('SELECT pg_try_advisory_lock(1)'); if (!rows.length) return; {WORK}"
    ),
    "a try-lock's result, which is never false": nest(
        f"const won = await this.db.query('SELECT pg_try_advisory_lock(1)'); if (!won) return; {WORK}"
    ),
    "a key of its own for each process": nest(
        f"if (!(await this.redis.set(`k${{process.pid}}`, '1', 'NX'))) return; {WORK}"
    ),
    "a reply that is not awaited": nest(f"if (!this.redis.set('k', '1', 'NX')) return; {WORK}"),
    "a helper that is not awaited": nest(f"if (this.take()) {{ {WORK} }}", f"async take() {{ return {NX}; }}"),
    "a write after the callback": nest(
        f"await this.locks.using(['k'], 9, async () => {{ {WORK} }}); {WORK}", **REDLOCK
    ),
    "a helper that has released it": nest(
        f"await this.part(); {WORK}",
        f"async part() {{ const lock = await this.locks.acquire(['k'], 9); {WORK} await lock.release(); }}",
        **REDLOCK,
    ),
    "a helper that fails open": nest(
        f"if (!(await this.take())) return; {WORK}",
        f"async take() {{ try {{ return ({NX}) === 'OK'; }} catch {{ return true; }} }}",
    ),
    "a variable that fails open": nest(f"let won = true; try {{ won = {NX}; }} catch {{}} if (!won) return; {WORK}"),
    "a catch() that fails open": nest(f"if (!({NX}.catch(() => true))) return; {WORK}"),
    "a lock that may be left out": nest(f"const won = process.env.A ? {NX} : true; if (!won) return; {WORK}"),
    "work that a failure falls back on": nest(
        f"try {{ await this.locks.acquire(['k'], 9); {WORK} }} catch {{ {WORK} }}", **REDLOCK
    ),
    "a key that is removed first": nest(f"if (!({NX})) return; {DEL} {WORK}"),
    "a key that a finally removes first": nest(f"if (!({NX})) return; try {{ {WORK} }} finally {{ {DEL} }} {WORK}"),
    "a key that a helper removes first": nest(
        f"if (!(await this.take('a'))) return; await this.free('a'); {WORK}", KEYED
    ),
    "a Redlock that is released first": nest(
        f"const lock = await this.locks.acquire(['k'], 9); if (lock) await lock.release(); {WORK}", **REDLOCK
    ),
    "an advisory lock that is released first": nest(
        f"await this.db.query('SELECT pg_advisory_lock(1)'); await this.db.query('SELECT pg_advisory_unlock(1)');{WORK}"
    ),
    "a key that the work removes first": nest(
        f"if (!({NX})) return; await this.work();", f"async work() {{ {DEL} {WORK} }}"
    ),
    "a key that its taker removes": nest(
        f"if (!(await this.take())) return; {WORK}", f"async take() {{ const won = {NX}; {DEL} return won; }}"
    ),
    "a random id that is handed down": nest(
        "await this.send(crypto.randomUUID());",
        "send(id: string) { this.add(id); } add(id: string) { this.queue.add('a', {}, { jobId: `a-${id}` }); }",
        **QUEUE,
    ),
    "a random id in a field": nest(
        "await this.queue.add('a', {}, { jobId: this.id });", "id = crypto.randomUUID();", **QUEUE
    ),
    "a POST before it": nest(f"{POST} if (!({NX})) return; {WORK}"),
    "an UPDATE's result, which is never false": nest(f"const done = {UPDATE}; if (!done) return; {WORK}"),
    "a list of rows, which is never false": nest(
        f"if (await this.db.query('INSERT INTO a VALUES (1) ON CONFLICT DO NOTHING RETURNING 1')) {{ {WORK} }}"
    ),
    "a random id from a helper": nest(
        "const jobId = this.id(); await this.queue.add('a', {}, { jobId });",
        "id() { const part = suffix(); return `a-${part}`; }",
        inject=QUEUE["inject"],
        above=QUEUE["above"] + "const suffix = () => crypto.randomUUID();",
    ),
    "GET and then SET": nest(f"if (await this.redis.get('k')) return; await this.redis.set('k', '1'); {WORK}"),
    "an UPDATE by id": nest(
        f"const done = await this.rows.update({{ id: 1 }}, {{ state: 'a' }});if (!done.affected) return; {WORK}"
    ),
    "a Set in one process": nest(
        f"@Exclusive() async run() {{ {WORK} }}", above=DECORATOR % "if (running.has(key)) return; running.add(key);"
    ),
    "a package's lock": nest(f"@Lock() async run() {{ {WORK} }}", above="import { Lock } from 'some-sdk';"),
    "a job id that changes": nest("await this.queue.add('a', {}, { jobId: `a${Date.now()}` });", **QUEUE),
    "a random id": nest("const jobId = crypto.randomUUID(); await this.queue.add('a', {}, { jobId });", **QUEUE),
    "a job id beside another write": nest(f"await this.queue.add('a', {{}}, {{ jobId: 'a' }}); {WORK}", **QUEUE),
}


@pytest.mark.parametrize("source", GUARDED.values(), ids=GUARDED)
def test_guarded_by(placed, source):
    job, _ = placed(source)
    assert job.group == "guarded", job.reason


@pytest.mark.parametrize("source", NOT_GUARDED.values(), ids=NOT_GUARDED)
def test_not_guarded_by(placed, source):
    job, _ = placed(source)
    assert (job.group, job.guard) == ("once", None), job.reason


@pytest.mark.parametrize("source", NOT_AWAITED.values(), ids=NOT_AWAITED)
def test_work_that_is_not_awaited_outlives_its_lock(placed, source):
    job, _ = placed(source)
    assert (job.group, job.guard, len(job.partial_guards)) == ("once", None, 1), job.reason
    assert job.reason.endswith("which is not awaited")


def test_a_call_that_could_write_outside_the_guard_is_named(placed):
    job, _ = placed(NOT_GUARDED["a POST before it"])
    assert "fetch()" in job.reason
    assert len(job.partial_guards) == 1


@pytest.mark.parametrize("job", [f"@Leader() async run() {{ {WORK} }}", f"await Locks.hold(async () => {{ {WORK} }});"])
def test_a_team_can_name_its_guards(placed, job):
    source = nest(job, above="import { Leader, Locks } from 'some-sdk';")
    assert placed(source)[0].group == "once"
    assert placed(source, {"cronctl.yaml": "scope: {guards: ['@Leader', Locks.hold]}"})[0].group == "guarded"
