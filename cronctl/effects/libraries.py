"""What the usual libraries do, as data. A method that its row does not list is not followed, and could write."""

import re
from dataclasses import dataclass
from functools import cache

from cronctl.effects.values import Foreign

GLOBAL = "globalThis"


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


NONE = words("")


@dataclass(frozen=True)
class KnownLibrary:
    what: str  # as in "writes the database"
    packages: str  # `*` is any text
    types: frozenset[str] = NONE  # its classes wherever they come from, as a generated client does
    writes: frozenset[str] = NONE
    reads: frozenset[str] = NONE  # and whatever else changes nothing, such as a step of a query builder
    sql: frozenset[str] = NONE  # the statement decides
    unsure: frozenset[str] = NONE  # reads as well as writes, as a POST does
    locks: frozenset[str] = NONE  # waits or throws, unless it gets a lock that all processes share
    enqueues: frozenset[str] = NONE  # a write that a fixed job id keeps from repeating
    pushes: frozenset[str] = NONE  # to the sockets of this process
    measures: frozenset[str] = NONE
    otherwise: str = "unfollowed"  # or: plain (gives data), helper (gives back its arguments), instrument, memory


DATABASE = "the database"
CACHE = "the cache"  # in memory, unless it is given one of these stores
CACHE_STORES = re.compile(rb"""['"](?:cache-manager-|@keyv/|@tirke/node-cache-manager-)(?!memory|compress|serialize)""")
TRANSACTIONS = """transaction $transaction withTransaction startTransaction commitTransaction rollbackTransaction
    commit rollback begin connect release end close destroy $connect $disconnect $extends startSession endSession"""
BUILDING = """select selectAll addSelect from where andWhere orWhere whereIn whereNotIn whereNull whereNotNull whereRaw
    join leftJoin innerJoin orderBy groupBy limit offset distinct first pluck with withSchema table sum min max avg"""
PRISMA_WRITES = "create createMany createManyAndReturn update updateMany updateManyAndReturn upsert delete deleteMany"
PRISMA_SQL = "$queryRaw $queryRawUnsafe $executeRaw $executeRawUnsafe"
KYSELY_WRITES = "insertInto updateTable deleteFrom replaceInto mergeInto"
SQL_OPERATORS = """and or not eq ne gt gte lt lte inArray notInArray between like ilike asc desc exists literal fn col
    And Or Not In Any Equal Like ILike Between LessThan LessThanOrEqual MoreThan MoreThanOrEqual IsNull Raw Brackets
    ArrayContains ArrayOverlap JsonContains ref val lit as mapWith"""

LIBRARIES = (
    KnownLibrary(
        DATABASE,
        "typeorm @nestjs/typeorm",
        writes=words("""save insert update upsert delete remove softDelete softRemove restore recover increment
            decrement clear updateAll deleteAll runMigrations synchronize"""),
        reads=words(f"""{TRANSACTIONS} {SQL_OPERATORS} {BUILDING} create merge preload createQueryBuilder average
            createQueryRunner maximum minimum exist extend withRepository initialize leftJoinAndSelect setParameter
            innerJoinAndSelect setParameters addOrderBy addGroupBy having take skip withDeleted setLock clone"""),
        sql=words("query sql"),
    ),
    KnownLibrary(
        DATABASE,
        "@prisma/* .prisma nestjs-prisma",
        types=words("PrismaClient"),
        writes=words(PRISMA_WRITES),
        reads=words(f"{TRANSACTIONS} aggregate groupBy sql raw join Decimal"),
        sql=words(PRISMA_SQL),
    ),
    KnownLibrary(
        DATABASE,
        "kysely kysely-* nestjs-kysely",
        writes=words(KYSELY_WRITES),
        reads=words(f"{TRANSACTIONS} {SQL_OPERATORS} selectFrom selectNoFrom with withRecursive withSchema connection"),
        sql=words("sql raw executeQuery"),
    ),
    KnownLibrary(
        DATABASE,
        "@nestjs-cls/transactional*",  # it stands before any of the others
        writes=words(f"{PRISMA_WRITES} {KYSELY_WRITES} save insert remove"),
        reads=words(f"{TRANSACTIONS} {BUILDING} aggregate selectFrom Transactional"),
        sql=words(f"{PRISMA_SQL} query execute raw"),
    ),
    KnownLibrary(
        DATABASE,
        "drizzle-orm",
        writes=words("insert update delete refreshMaterializedView"),
        reads=words(f"{TRANSACTIONS} {BUILDING} {SQL_OPERATORS} selectDistinct selectDistinctOn $count $with drizzle"),
        sql=words("execute run sql raw"),
    ),
    KnownLibrary(
        DATABASE,
        "sequelize sequelize-typescript @sequelize/* @nestjs/sequelize",
        writes=words("""create bulkCreate update upsert destroy save increment decrement restore truncate findOrCreate
            findCreateFind sync"""),
        reads=words(f"{SQL_OPERATORS} transaction commit rollback build reload sum min max aggregate scope unscoped"),
        sql=words("query"),
    ),
    KnownLibrary(
        DATABASE,
        "mongoose mongodb @nestjs/mongoose @typegoose/* nestjs-typegoose",
        writes=words("""create save insertOne insertMany update updateOne updateMany replaceOne deleteOne deleteMany
            remove bulkWrite bulkSave findOneAndUpdate findOneAndDelete findOneAndReplace findOneAndRemove drop
            findByIdAndUpdate findByIdAndDelete findByIdAndRemove createIndex"""),
        reads=words(f"{TRANSACTIONS} aggregate distinct where estimatedDocumentCount collection db model ObjectId"),
    ),
    KnownLibrary(
        DATABASE,
        "knex nestjs-knex nest-knexjs objection",
        writes=words("insert update upsert del delete truncate increment decrement batchInsert patch"),
        reads=words(f"{TRANSACTIONS} {BUILDING} () knex Knex Transaction InjectKnex InjectConnection now"),
        sql=words("raw"),
    ),
    KnownLibrary(
        DATABASE,
        "@mikro-orm/*",
        writes=words("flush persistAndFlush removeAndFlush nativeUpdate nativeDelete insert insertMany upsert")
        | words("persist remove"),  # `transactional` flushes them, and any entity that was changed
        reads=words("fork create assign populate"),
        sql=words("execute"),
    ),
    KnownLibrary(
        DATABASE,
        "pg pg-pool pg-promise postgres mysql mysql2 mssql better-sqlite3 @clickhouse/*",
        writes=words("insert"),
        reads=words(f"{TRANSACTIONS} tx task"),
        sql=words("query execute prepare unsafe none one oneOrNone many any () Sql sql"),
        measures=words("totalCount idleCount waitingCount"),
    ),
    KnownLibrary(
        "Redis",
        "ioredis redis @redis/* iovalkey @upstash/redis *nestjs-redis *nestjs-ioredis @nestjs-modules/ioredis",
        writes=words("""set setex psetex setnx mset msetnx getset getdel getex append del unlink expire pexpire expireat
            persist rename incr incrby incrbyfloat decr decrby hset hsetnx hmset hdel hincrby hincrbyfloat lpush rpush
            lpop rpop blpop brpop lrem lset ltrim lmove rpoplpush sadd srem spop smove zadd zrem zincrby zpopmin zpopmax
            zremrangebyscore zremrangebyrank xadd xdel xtrim xack pfadd setbit publish flushdb flushall"""),
        reads=words("""mget ttl pttl type keys scan scanstream strlen hget hmget hgetall hkeys hvals hlen hexists hscan
            lrange llen lindex smembers sismember scard sscan zrange zrevrange zrangebyscore zscore zcard zcount zrank
            xrange xlen pfcount ping info dbsize time multi pipeline exec duplicate connect quit createclient"""),
        unsure=words("eval evalsha call sendcommand"),
    ),
    KnownLibrary("a lock", "redlock @sesamecare-oss/redlock redis-semaphore", locks=words("acquire lock using"),
            reads=words("release unlock extend")),
    KnownLibrary(
        "a queue",
        "bull bullmq @nestjs/bull @nestjs/bullmq",
        enqueues=words("add addBulk"),
        writes=words("""remove removeJobs clean drain empty obliterate pause resume retry retryJobs promote
            upsertJobScheduler removeJobScheduler removeRepeatable removeRepeatableByKey"""),
        reads=words("finished waitUntilFinished waitUntilReady"),
    ),
    KnownLibrary(
        "a queue",
        "@nestjs/microservices amqplib amqp-connection-manager @golevelup/nestjs-rabbitmq kafkajs nats pg-boss mqtt",
        writes=words("emit publish sendToQueue send sendBatch insert"),
        reads=words("connect createChannel producer"),
    ),
    KnownLibrary(
        "mail",
        "nodemailer @nestjs-modules/mailer @sendgrid/mail resend postmark mailgun.js",
        writes=words("sendMail send sendMultiple sendEmail sendEmailBatch sendEmailWithTemplate create"),
        reads=words("createTransport verify setApiKey"),
    ),
    KnownLibrary(
        "another service",
        "axios @nestjs/axios got ky superagent undici node-fetch cross-fetch ofetch graphql-request graphql-tag",
        types=words("HttpService"),  # in @nestjs/common until Nest 8
        writes=words("put patch delete"),
        reads=words("head options create extend isAxiosError"),
        unsure=words("post request fetch ()"),
    ),
    KnownLibrary(
        "a file",
        "fs fs-extra",
        writes=words("""writeFile writeFileSync appendFile appendFileSync createWriteStream rm rmSync rmdir unlink
            unlinkSync rename renameSync copyFile copyFileSync cp copy move remove emptyDir outputFile writeJson"""),
        reads=words("readdir readdirSync stat statSync lstat access createReadStream pathExists"),
    ),
    KnownLibrary(
        "sockets",
        "socket.io ws @nestjs/websockets",
        pushes=words("emit send ping terminate close disconnect disconnectSockets"),
        reads=words("to in of except timeout join leave on once"),
        measures=words("size clientsCount"),
    ),
    KnownLibrary(
        CACHE,
        "cache-manager @nestjs/cache-manager keyv cacheable",
        writes=words("set mset del mdel delete clear reset"),
        reads=words("wrap mget keys ttl"),  # a miss fills the cache, whichever process meets it
    ),
    KnownLibrary("memory", "lru-cache node-cache quick-lru @isaacs/ttlcache", otherwise="memory"),
    KnownLibrary(
        "metrics",
        "prom-client @willsoto/nestjs-prometheus perf_hooks v8 @opentelemetry/* hot-shots",
        measures=words("set inc dec observe record gauge percentile eventLoopUtilization getHeapStatistics"),
        otherwise="instrument",
    ),
    KnownLibrary(
        "data",
        """@nestjs/common @nestjs/config @nestjs/swagger @nestjs/schedule @nestjs/throttler nestjs-i18n @sentry/*
        winston nest-winston pino nestjs-pino debug chalk consola dd-trace crypto path url os buffer querystring zlib
        assert timers date-fns date-fns-tz @date-fns/* dayjs moment moment-timezone luxon ms uuid nanoid big.js
        bignumber.js decimal.js bn.js zod joi class-validator validator semver qs js-yaml yaml handlebars jsonwebtoken
        @nestjs/jwt bcrypt bcryptjs slugify cheerio fast-xml-parser xml2js papaparse csv-parse libphonenumber-js""",
        otherwise="plain",
    ),
    KnownLibrary(
        "data",
        """lodash lodash-es lodash.* es-toolkit ramda remeda rxjs util p-* async bluebird tiny-async-pool async-mutex
        async-retry class-transformer""",
        otherwise="helper",
    ),
)  # fmt: skip

# The language's own.
GLOBALS = words("""Array ArrayBuffer BigInt Boolean Buffer Date Error TypeError RangeError Intl JSON Map Math Number
    Object Promise Reflect RegExp Set String Symbol URL URLSearchParams Uint8Array WeakMap WeakSet AbortController
    AbortSignal TextDecoder TextEncoder FormData Blob Headers console process performance crypto fetch parseInt
    parseFloat isNaN isFinite encodeURI encodeURIComponent decodeURI decodeURIComponent atob btoa structuredClone
    setTimeout setInterval setImmediate clearTimeout clearInterval queueMicrotask NaN Infinity""")
PLAIN_TYPES = words("Date Buffer RegExp Error URL URLSearchParams Uint8Array BigInt String Number Boolean")
PROCESS_MEASURES = words("memoryUsage cpuUsage resourceUsage eventLoopUtilization")
MEASURED = frozenset().union(*(library.measures for library in LIBRARIES if library.otherwise == "unfollowed"))
FILLS = words("set add push unshift splice fill mset")
EVICTS = words("delete clear pop shift del flushAll reset")
GIVES_ITEM = words("get at find findLast pop shift peek")
GIVES_SAME_ITEMS = words("filter slice concat sort toSorted reverse toReversed flat values splice")
# Safe on a value of unknown type: no client of a store has a method of this name that writes.
BUILT_IN = (GIVES_ITEM | GIVES_SAME_ITEMS) | words("""map flatMap forEach some every reduce findIndex includes indexOf
    lastIndexOf join keys entries has push unshift then catch finally toString toFixed toJSON valueOf toLowerCase
    toUpperCase toLocaleString toLocaleDateString toISOString toDateString trim trimStart trimEnd split replace
    replaceAll match matchAll test startsWith endsWith substring substr padStart padEnd charAt charCodeAt repeat
    localeCompare normalize hasOwnProperty getTime getDate getDay getMonth getFullYear getHours getMinutes getSeconds
    setDate setMonth setFullYear setHours setMinutes setSeconds toNumber mul div plus minus times""")
# On a package's object these may write: `ref.push(row)`, `document.replace(body)`
MUTATING = words("push unshift pop shift splice replace")
TAKES_FUNCTION = words("map flatMap forEach some every reduce filter then catch finally")
RELEASES = words("release unlock")
TIMERS = words("setTimeout setInterval setImmediate queueMicrotask")
COLLECTION_METHODS = BUILT_IN | FILLS | EVICTS
# What may follow the start of a query: `.where()`, `.leftJoinAndSelect()`, `.lean()`, `.execute()`
QUERY_STEP = re.compile(
    r"(?:and|or|add|left|right|inner|full|filter)?(?:[Ww]here|[Jj]oin|[Ss]elect|[Oo]rder|[Gg]roup|[Hh]aving)|(?:exec|execute"
    r"|set(?:Param|Lock|OnLocked|Find|Options|Query|$)\w*|values|into|returning|on|do|orIgnore|orUpdate|lean|populate|limit|offset|skip|take|distinct|for|as|cache"
    r"|stream|cursor|project|session|all|first|union|with|transacting|\$if|\$cast|\$narrow|mapWith)(?![a-z])"
)

# For a package with no row, only a name that is plain counts.
READ_NAME = re.compile(
    r"\$?(?:get|find|list|fetch|read|count|has|is|exists|search|describe|retrieve|head|estimate|to|from|parse|format"
    r"|encode|decode|validate|verify|batchGet)(?![a-z])"
)
# getOrCreate, fetchAndStore and toFile, but not findOneOrFail
ALSO_WRITES = re.compile(r"(?:Or|And)(?!Fail|Throw|Null|Undefined|Default|Count|Select|Entities)[A-Z]|^toFile")
WRITE_NAME = re.compile(
    r"(?:send|publish|upload|insert|upsert|save|update|delete|put|import|transfer|withdraw)(?![a-z])"
)
READ_COMMAND = re.compile(r"(?:Get|BatchGet|List|Head|Describe|Query|Scan)\w*Command$")  # of the AWS SDK
STORE_TYPE = re.compile(r"Cache|Redis|Elastic|Store|Storage|Keyv")  # on one of these, `set` is a write too
STORE_WRITE = re.compile(r"(?:set|batchSet|mset|del|batchDel|incr|increment|decr|decrement|expire)(?![a-z])(?!.*Local)")
# A type and a method that both say that it only computes.
COMPUTING = re.compile(
    r"Constants\.\w+$"  # Constants.oneHour()
    r"|(?:Query|QueryType|Builder)\.(?:create$|build$|with[A-Z]|[A-Z])"  # SearchQuery.create().withSort()
    r"|Utils?\.(?:compute|calculate|round|pad|split|merge|map|\w+(?:Encode|Decode|To[A-Z]))"  # Utils.hexToNumber()
)
# A miss fills the cache, whichever process meets it.
READ_THROUGH = re.compile(r"getOrSet|wrap$|remember")
LOGGER_TYPE = re.compile(r"[Ll]ogger|Profiler|Tracer")
METRICS_TYPE = re.compile(r"Metrics?(?![a-z])")
LOCK_NAME = re.compile(r"(?:Red|Mur|with|try)?[Ll]ock(?:ed|er)?$|Mutex$")


def library_of(value: Foreign) -> KnownLibrary | None:
    return _library(value.package, value.names[0] if value.names else "")


@cache
def _library(package: str, first_name: str) -> KnownLibrary | None:
    for library in LIBRARIES:
        if first_name in library.types:
            return library
    return _library_of_package(package)


@cache
def _library_of_package(package: str) -> KnownLibrary | None:
    for library in LIBRARIES:
        for pattern in library.packages.split():
            start, star, end = pattern.partition("*")
            if package == pattern or (star and package.startswith(start) and package.endswith(end)):
                return library
    return None
