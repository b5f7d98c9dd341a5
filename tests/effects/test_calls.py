"""Which calls write, which only read, and which must leave the answer unknown."""

import pytest

from tests.support.scope import nest

# An import, the type of `this.it`, a write, and a read.
LIBRARIES = [
    (
        "{ EntityManager } from 'typeorm'",
        "EntityManager",
        "transaction((m) => m.save({}))",
        "transaction((m) => m.find(Row))",
    ),
    (
        "{ EntityManager } from 'typeorm'",
        "EntityManager",
        "createQueryBuilder().delete().execute()",
        "createQueryBuilder().where('a').getMany()",
    ),
    ("{ PrismaClient } from './generated/client'", "PrismaClient", "user.updateMany({})", "user.findMany()"),
    ("{ PrismaClient } from '@prisma/client'", "PrismaClient", "$queryRaw`DELETE FROM a`", "$queryRaw`SELECT 1`"),
    ("{ Kysely } from 'kysely'", "Kysely<{}>", "deleteFrom('a').execute()", "selectFrom('a').selectAll().execute()"),
    (
        "{ NodePgDatabase } from 'drizzle-orm/node-postgres'",
        "NodePgDatabase",
        "insert(a).values({})",
        "select().from(a)",
    ),
    ("{ Model } from 'sequelize'", "typeof Model", "findOrCreate({})", "findAll()"),
    ("{ Model } from 'mongoose'", "Model<Row>", "findOneAndUpdate({}, {})", "find().lean().exec()"),
    ("{ Knex } from 'knex'", "Knex", "table('a').where({}).del()", "table('a').where({}).first()"),
    (
        "{ Pool } from 'pg'",
        "Pool",
        "query('WITH a AS (DELETE FROM b RETURNING 1) SELECT 1')",
        "query('SELECT a FROM b FOR UPDATE')",
    ),
    ("{ RedisClientType } from 'redis'", "RedisClientType", "hSet('a', 'b', 1)", "hGetAll('a')"),
    ("{ Queue } from 'bullmq'", "Queue", "add('a', { jobId: 1 })", "getJobCounts()"),
    ("{ Transporter } from 'nodemailer'", "Transporter", "sendMail({})", "verify()"),
    ("{ HttpService } from '@nestjs/axios'", "HttpService", "request({ method: 'PUT' })", "get('/a')"),
    (
        "{ GraphQLClient } from 'graphql-request'",
        "GraphQLClient",
        "request('mutation { a }')",
        "request('query { a }')",
    ),
    ("{ HttpService } from '@nestjs/common'", "HttpService", "put('/a')", "get('/a')"),
    ("{ Model } from 'mongoose'", "Model<Row>", "aggregate([{ $merge: 'b' }])", "aggregate([{ $match: {} }])"),
    (
        "{ EntityManager } from '@mikro-orm/core'",
        "EntityManager",
        "transactional((em) => em.persist({}))",
        "fork().findAll(Row)",
    ),
    ("{ Pool } from 'pg'", "Pool", "query('SELECT * INTO b FROM a')", "query('SELECT max(id) FROM a')"),
    (
        "{ S3Client, GetObjectCommand, PutObjectCommand } from '@aws-sdk/client-s3'",
        "S3Client",
        "send(new PutObjectCommand({}))",
        "send(new GetObjectCommand({}))",
    ),
    ("{ AuditLogger } from 'some-sdk'", "AuditLogger", "save('a')", "warn('a')"),
    ("{ Sdk } from 'some-sdk'", "Sdk", "messages.sendText('a')", "messages.listAll()"),
]


@pytest.mark.parametrize(("imported", "kind", "writing", "reading"), LIBRARIES)
def test_libraries(placed, imported, kind, writing, reading):
    for call, group in ((writing, "once"), (reading, "anywhere")):
        job, _ = placed(nest(f"await this.it.{call};", inject=f"private it: {kind}", above=f"import {imported};"))
        assert job.group == group, job.reason


STRATEGIES = """
abstract class Strategy { abstract go(): Promise<void>; }
@Injectable() class Quiet extends Strategy { async go() {} }
@Injectable() class Loud extends Strategy { redis: Redis; async go() { this.redis.del('a'); } }
class Registry<T> { private all = new Map<string, T>(); get(key: string): T { return this.all.get(key); } }
@Injectable() class Strategies extends Registry<Strategy> {}
interface Port { flush(): void }
@Injectable() class Adapter implements Port { constructor(private redis: Redis) {} flush() { this.redis.del('a'); } }
"""
EVENTS = """
import { EventEmitter2, OnEvent } from '@nestjs/event-emitter';
import { CommandBus, CommandHandler } from '@nestjs/cqrs';
enum Events { PAID = 'order.paid' }
class Purge {}
@Injectable() class Listener { redis: Redis; @OnEvent('order.*') on() { this.redis.del('a'); } }
@CommandHandler(Purge) class Purger { constructor(private redis: Redis) {} execute() { this.redis.del('a'); } }
"""
BUSES = "private events: EventEmitter2, private bus: CommandBus"
AUDITED = """
const audit = new Redis();
function Audited() { return (target, key, descriptor) => {
  const method = descriptor.value;
  descriptor.value = async function () { await audit.incr('runs'); return method.apply(this); };
}; }
"""
RETRY = "retry(task: () => unknown) { return task(); }"
MAILER = "interface Mailer { send(): void } class Silent implements Mailer { send() {} }"
WRITERS = {
    "a registry of strategies": nest(
        "await this.all.get('a').go();", inject="private all: Strategies", above=STRATEGIES
    ),
    "a map's keys": nest(
        "for (const [one, rows] of this.by(() => this.all.get('a')).entries()) one.go();",
        "by<T>(key: () => T): Map<T, Row[]> { return new Map(); }",
        inject="private all: Strategies",
        above=STRATEGIES,
    ),
    "an interface": nest("this.port.flush();", inject="private port: Port", above=STRATEGIES),
    "an event": nest("this.events.emit(Events.PAID);", inject=BUSES, above=EVENTS),
    "one of an enum's events": nest("this.events.emit(Events[process.env.A]);", inject=BUSES, above=EVENTS),
    "a command": nest("await this.bus.execute(new Purge());", inject=BUSES, above=EVENTS),
    "a subject behind a getter": nest(
        "this.changes.next(1);",
        """private readonly changes = new Subject<number>();
        get changed(): Observable<number> { return this.changes.asObservable(); }
        onModuleInit() { this.changed.subscribe(() => this.rows.save({})); }""",
        above="import { Observable, Subject } from 'rxjs';",
    ),
    "a module constant": nest(
        "await rows.purge();",
        above="const rows = new DataSource({}).getRepository(Row).extend({ purge() { return this.delete({}); } });",
    ),
    "a transaction helper": nest(
        "await this.inTransaction((manager) => manager.save({}));",
        "inTransaction(work) { return this.db.transaction(work); }",
    ),
    "SQL that is handed on": nest(
        "await this.ask('DELETE FROM a');", "ask(sql: string) { return this.db.query(sql); }"
    ),
    "a decorator": nest("@Audited() async run() {}", above=AUDITED),
    "a bound method": nest("[1].forEach(this.purge.bind(this));", "purge() { this.redis.del('a'); }"),
    "a local function": nest("go(); function go() { new Redis().del('a'); }"),
    "a list of promises": nest("const [, db] = await Promise.all([1, this.redis]); db.del('a');"),
    "a name that a block hides": nest("const db = this.redis; { const db = new Map(); } db.set('a', 1);"),
    "either of two functions": nest("await this.retry(process.env.A ? () => 1 : () => this.redis.del('a'));", RETRY),
    "a stored function": nest(
        "await this.retry(steps.purge);", RETRY, above="const steps = { purge: () => new Redis().del('a') };"
    ),
    "a closure's second call": nest(
        "const go = (one) => one.go(); go(this.quiet); go(this.loud);",
        inject="private quiet: Quiet, private loud: Loud",
        above=STRATEGIES,
    ),
    "what a retried function gives": nest(
        "const db = await retry(() => this.redis); await db.del('a');", above="import retry from 'p-retry';"
    ),
    "a parameter's default": nest("this.go();", "go(task: () => void = () => this.redis.del('a')) { task(); }"),
    "a provider's substitute": nest(
        "this.mailer.send();",
        inject="private mailer: Mailer",
        above="""@Injectable() class Mailer { send() {} }
        @Injectable() class Real { send() { new Redis().del('a'); } }
        @Module({ providers: [{ provide: Mailer, useClass: Real }] }) class MailModule {}""",
    ),
    "a field's initialiser": nest(
        "new Purge();", above="class Base { done = new Redis().del('a'); } class Purge extends Base {}"
    ),
    "an object that fits an interface": nest(
        "connect().send();",
        above=MAILER + "function connect(): Mailer { return { send() { new Redis().del('a'); } }; }",
    ),
    "a long chain": nest(
        "this.f0();", "".join(f"f{n}() {{ this.f{n + 1}(); }}" for n in range(500)) + "f500() { this.redis.del('a'); }"
    ),
}


@pytest.mark.parametrize("source", WRITERS.values(), ids=WRITERS)
def test_a_write_is_found_through(placed, source):
    job, _ = placed(source)
    assert (job.side, job.writes_shared, job.guard) == ("worker", True, None), job.reason


def using(kind, package, job):
    return nest(job, inject=f"private it: {kind}", above=f"import {{ {kind} }} from '{package}';")


UNFOLLOWED = {
    "[1].forEach()": nest("[1].forEach(notify);", above="import { notify } from 'sdk';"),
    "this.flush()": nest("this.flush();", "flush = () => {}; use(flush) { this.flush = flush; }"),
    "this.mailer.send()": nest(
        "this.mailer.send();",
        inject="@Inject('MAILER') private mailer: Mailer",
        above=MAILER
        + "const provider = { provide: 'MAILER', inject: [Redis], useFactory: (redis) => connect(redis) };",
    ),
    "this.sms.send()": nest(
        "this.sms.send();",
        inject="private sms: Sms",
        above="@Injectable() class Sms { send() {} } const provider = { useValue: gateway, provide: Sms };",
    ),
    "client.purge()": using("ConfigService", "@nestjs/config", "const { client } = this.it.get('a'); client.purge();"),
    "this.post.send()": nest(
        "this.post.send();",
        "@Inject(Tokens.MAIL) post: Mailer;",
        above=MAILER + "const provider = { provide: Tokens.MAIL, useFactory: connect };",
    ),
    "mailer.send()": nest(
        "const mailer: Mailer = this.config.get('mailer'); mailer.send();",
        inject="private config: ConfigService",
        above=MAILER + "import { ConfigService } from '@nestjs/config';",
    ),
    "onTick()": nest("onTick();", above="let onTick = () => {};"),
    "pMap()": nest("await pMap([1], notify);", above="import pMap from 'p-map'; import { notify } from 'sdk';"),
    "Worker": nest("new Worker('./purge.js');", above="import { Worker } from 'node:worker_threads';"),
    "SQL may write": nest("await this.db.query(`WITH a AS (SELECT 1) ${process.env.SQL}`);"),
    "a saga": nest(
        "this.bus.publish(new Paid());",
        inject="private bus: EventBus",
        above="""import { EventBus, EventsHandler, Saga, ofType } from '@nestjs/cqrs';
        class Paid {} @EventsHandler(Paid) class Log { handle() {} }
        class Sagas { @Saga() paid = (events) => events.pipe(ofType(Paid)); }""",
    ),
    "added with on()": nest(
        "this.events.emit('a');",
        "@OnEvent('a') log() {} onModuleInit() { this.events.on('a', () => this.redis.del('a')); }",
        inject=BUSES,
        above=EVENTS,
    ),
    "setTimeout()": nest("setTimeout(this.hook, 9);", "hook: () => void;"),
    "this.retry()": nest("await this.retry(this.hooks.purge);", RETRY, inject="private hooks: any"),
    "this.outbox.push()": nest("this.outbox.push(1);", inject="@Inject('OUTBOX') private outbox: any"),
    "this.it.replace()": using("Sdk", "sdk", "this.it.replace({});"),
    "this.it.getList().push()": using("Sdk", "sdk", "this.it.getList().push({});"),
    "this.it.fetchAndStore()": using("Sdk", "sdk", "this.it.fetchAndStore();"),
    "this.it.toFile()": using("Sharp", "sharp", "this.it.toFile('a');"),
    "this.it.lock()": using("Accounts", "sdk", "this.it.lock(1);"),
    "DbUtils.purge()": using("DbUtils", "sdk", "DbUtils.purge();"),
    "user.setRoles()": using("Model", "sequelize", "const user = await Model.findOne(); await user.setRoles([]);"),
    "this.it.query()": using("Pool", "pg", "this.it.query('SELECT settle(id) FROM orders');"),
    "this.legacy.sync()": nest("this.legacy.sync();", inject="private legacy: any"),
    "axios.post()": nest("await axios.post('/rpc');", above="import axios from 'axios';"),
    "fetch()": nest("await fetch('/a', this.options);"),
    "this.db.query()": nest("await this.db.query(process.env.SQL);"),
    "this.rows.query()": nest("await this.rows.query('SELECT purge_old()');"),
    "this.redis.eval()": nest("await this.redis.eval('return 1', 0);"),
    "this.hook()": nest("this.hook();", "hook: () => void;"),
    "hook()": nest("for (const hook of this.hooks) hook();", "hooks: (() => void)[] = [];"),
    "this.named.purge()": nest("this.named.purge();", "named: Record<string, () => void> = {};"),
    "this.events.emit()": nest("this.events.emit(`order.${Date.now()}`);", inject=BUSES, above=EVENTS),
    "this.sdk.getOrCreate()": nest(
        "this.sdk.getOrCreate();", inject="private sdk: Sdk", above="import { Sdk } from 'sdk';"
    ),
    "exec()": nest("exec('pg_dump');", above="import { exec } from 'node:child_process';"),
    "missing()": nest("missing();", above="import { missing } from './missing';"),
    "first(this.all).go()": nest("first(this.all).go();", "all: Tasks[];", above="import { first } from 'lodash';"),
}


@pytest.mark.parametrize(("call", "source"), UNFOLLOWED.items(), ids=UNFOLLOWED)
def test_no_answer_is_given_past_a_call_that_could_write(placed, call, source):
    job, _ = placed(source)
    assert (job.side, job.writes_shared, job.feeds_requests) == (None, None, None)
    assert call in job.reason


@pytest.mark.parametrize(("store", "group"), [("", "unknown"), ("import Store from '@keyv/redis';", "once")])
def test_a_cache_manager_is_shared_only_with_a_store(placed, store, group):
    source = using("Cache", "cache-manager", "await this.it.set('a', 1);")
    assert placed(source, {"src/cache.ts": store})[0].group == group


def test_a_setting_that_is_used_as_text_is_no_client(placed):
    job = "for (const url of this.it.get('urls').split(',')) await fetch(url.trim());"
    assert placed(using("ConfigService", "@nestjs/config", job))[0].group == "anywhere"


def test_a_body_that_does_not_parse_is_unknown(placed):
    other = "export function help() { const a = ) 1; }"
    job, _ = placed(nest("help();", above="import { help } from './help';"), {"src/help.ts": other})
    assert job.side is None


def test_a_class_is_its_file_and_not_its_name(placed):
    files = {
        "src/a/index.ts": "export * from './store';",
        "src/a/store.js": "export class Store { sync() { return [1].map((n) => n); } }",
        "src/b/store.ts": "import Redis from 'ioredis'; export class Store { sync() { new Redis().del('a'); } }",
    }
    for path, group in (("./a", "anywhere"), ("./b/store", "once")):
        source = nest("this.store.sync();", inject="private store: Store", above=f"import {{ Store }} from '{path}';")
        assert placed(source, files)[0].group == group


def test_cycles_end(placed):
    above = "class A extends B {} class B extends A {} type T = U<T>; type U<X> = U<X[]>; const c = d, d = c;"
    job, _ = placed(
        nest("this.a.go(); this.t.go(); c(); this.run ();", inject="private a: A, private t: T", above=above)
    )
    assert len(job.unfollowed) == 3


@pytest.mark.parametrize(("hint", "group"), [("writes: [Sdk.poke]", "once"), ("reads: ['sdk.*']", "anywhere")])
def test_a_team_can_say_what_a_call_does(placed, hint, group):
    source = nest("this.sdk.poke();", inject="private sdk: Sdk", above="import { Sdk } from 'sdk';")
    assert placed(source, {"cronctl.yaml": f"scope: {{{hint}}}"})[0].group == group
