"""Small deployments, each with the role that `docker-compose config` 5.5.1 gives its service `a`."""


def services(*lines):
    return "services:\n" + "".join(f"  {line}\n" for line in lines)


def a(body):
    return services(f"a: {{image: app, {body}}}")


ENV_FILE = {"a.env": "CRON_ROLE=all"}
PART = "include: [part/c.yaml]\n"

# The files are merged in the order 1.yaml, 2.yaml, 3.yaml.
CASES = {
    "environment beats env_file": ({"1.yaml": a("env_file: a.env, environment: [CRON_ROLE=api]"), **ENV_FILE}, "api"),
    "the later env file wins": ({"1.yaml": a("env_file: [a.env, b.env]"), "b.env": "CRON_ROLE=api", **ENV_FILE}, "api"),
    "a repeated env file keeps its place": (
        {"1.yaml": a("env_file: [a.env, b.env]"), "2.yaml": a("env_file: a.env"), "b.env": "CRON_ROLE=api", **ENV_FILE},
        "api",
    ),
    "an optional env file may be absent": (
        {"1.yaml": a("env_file: [a.env, {path: no.env, required: false}]"), **ENV_FILE},
        "all",
    ),
    "the env file of a service behind a profile is not opened": (
        {
            "1.yaml": services("a: {image: app, env_file: a.env}", "b: {image: app, profiles: [x], env_file: b.env}"),
            "b.env": "A='",
            **ENV_FILE,
        },
        "all",
    ),
    "a raw env file keeps quotes": (
        {"1.yaml": a("env_file: [{path: a.env, format: raw}]"), "a.env": 'CRON_ROLE="all"\r\n'},
        '"all"',
    ),
    "an env file sees the service's environment": (
        {"1.yaml": a("env_file: a.env, environment: {MY_ROLE: api}"), "a.env": "MY_ROLE=all\nCRON_ROLE=$MY_ROLE"},
        "api",
    ),
    "a bare name masks the env file": ({"1.yaml": a("env_file: a.env, environment: [CRON_ROLE]"), **ENV_FILE}, None),
    "a bare name takes .env's value": ({"1.yaml": a("environment: [CRON_ROLE]"), ".env": "CRON_ROLE=api"}, "api"),
    ".env never reaches a container": ({"1.yaml": a("environment: [PORT=1]"), ".env": "CRON_ROLE=api"}, None),
    "quotes in a list stay": ({"1.yaml": a("""environment: ['CRON_ROLE="api"']""")}, '"api"'),
    "a name may be interpolated": ({"1.yaml": a("environment: ['${KEY:-CRON_ROLE}=api']")}, "api"),
    "a list merges over a mapping": (
        {"1.yaml": a("environment: {CRON_ROLE: all}"), "2.yaml": a("environment: [CRON_ROLE=api]")},
        "api",
    ),
    "a service's environment replaces the anchor's": (
        {"1.yaml": "x-a: &a {environment: {CRON_ROLE: api}}\n" + a("<<: *a, environment: {PORT: 1}")},
        None,
    ),
    "!reset uncovers the env file": (
        {
            "1.yaml": a("env_file: a.env, environment: {CRON_ROLE: api}"),
            "2.yaml": a("environment: {CRON_ROLE: !reset null}"),
            **ENV_FILE,
        },
        "all",
    ),
    "!reset of a variable is lost on a list": (
        {"1.yaml": a("environment: [CRON_ROLE=api]"), "2.yaml": a("environment: {CRON_ROLE: !reset null}")},
        "api",
    ),
    "!reset of a variable is lost after a merge": (
        {
            "1.yaml": a("environment: {CRON_ROLE: api}"),
            "2.yaml": a("environment: {PORT: 1}"),
            "3.yaml": a("environment: {CRON_ROLE: !reset null}"),
        },
        "api",
    ),
    "!reset uncovers the anchor's value": (
        {"1.yaml": "x-e: &e {CRON_ROLE: api}\n" + a("environment: {<<: *e, CRON_ROLE: !reset null}")},
        "api",
    ),
    "!reset in an anchor counts though the service replaces it": (
        {
            "1.yaml": a("environment: {CRON_ROLE: api}"),
            "2.yaml": "x-a: &a {environment: {CRON_ROLE: !reset null}}\n" + a("<<: *a, environment: []"),
        },
        None,
    ),
    "!override replaces the whole environment": (
        {"1.yaml": a("environment: [CRON_ROLE=api]"), "2.yaml": a("environment: !override {PORT: 1}")},
        None,
    ),
    "!reset within !override is text": ({"1.yaml": a("environment: !override {CRON_ROLE: !reset null}")}, "null"),
    "!override of a service keeps what it extends": (
        {"1.yaml": services("b: {image: app, environment: [CRON_ROLE=api]}", "a: !override {extends: b}")},
        "api",
    ),
    "a later file's paths start from the first file": (
        {"1.yaml": a("scale: 1"), "sub/2.yaml": a("env_file: a.env"), "sub/a.env": "CRON_ROLE=api", **ENV_FILE},
        "all",
    ),
    "an extended file's paths start from itself": (
        {
            "1.yaml": a("extends: {file: sub/c.yaml, service: a}"),
            "sub/c.yaml": a("env_file: a.env"),
            "sub/a.env": "CRON_ROLE=api",
            **ENV_FILE,
        },
        "api",
    ),
    "a value that repeats an earlier one is dropped": (
        {
            "1.yaml": services(
                "c: {image: app, environment: [CRON_ROLE=api]}",
                "b: {extends: c, environment: [CRON_ROLE=worker]}",
                "a: {extends: b, environment: [CRON_ROLE=api]}",
            )
        },
        "worker",
    ),
    "a later file may go back to an earlier value": (
        {f"{n}.yaml": a(f"environment: [CRON_ROLE={role}]") for n, role in enumerate(["api", "all", "api"], 1)},
        "api",
    ),
    "an included file has its own .env": (
        {"1.yaml": PART, "part/c.yaml": a("environment: [CRON_ROLE=$MY_ROLE]"), "part/.env": "MY_ROLE=api"},
        "api",
    ),
    "the including project's .env wins": (
        {
            "1.yaml": PART,
            "part/c.yaml": a("environment: [CRON_ROLE]"),
            "part/.env": "CRON_ROLE=api",
            ".env": "CRON_ROLE=all",
        },
        "all",
    ),
    "an included mapping's bare name misses its own .env": (
        {"1.yaml": PART, "part/c.yaml": a("environment: {CRON_ROLE: null}"), "part/.env": "CRON_ROLE=api"},
        None,
    ),
    "a service that is included twice is not merged with itself": (
        {
            "1.yaml": "include: [part/c.yaml, part/c.yaml]",
            "2.yaml": a("environment: {CRON_ROLE: !reset null}"),
            "part/c.yaml": a("environment: {CRON_ROLE: api}"),
        },
        None,
    ),
    "an included env file is not its namesake": (
        {
            "1.yaml": PART + a("env_file: a.env"),
            "part/c.yaml": a("env_file: a.env"),
            "part/a.env": "CRON_ROLE=api",
            "a.env": "",
        },
        "api",
    ),
}
