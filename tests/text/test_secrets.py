import subprocess
import time
from urllib.request import urlopen

import psycopg
import pytest
import sqlalchemy

from cronctl.text.secrets import hide_secrets

SECRET = "hunter2-Zq81"


@pytest.mark.parametrize(
    "template",
    [
        "at pg://me:§@db/x",
        "Error 111 connecting to redis://:§@cache:6379/0.",
        "fatal: unable to access 'https://§@git.example/x/@y'",
        "postgres:/me:§@db/x is no folder",
        "host=a password='§' user=d",
        "Server=db;Pwd=§; Database=x",
        "503 Server Error: None for url: https://rates.example/v1?base=EUR&api_key=§&access_token=§&page=2",
        "Client error '401 Unauthorized' for url 'https://maps.example/?key=§'\nFor more information check",
        "Max retries exceeded with url: /v1?X-Amz-Signature=§ (Caused by NewConnectionError())",
        "/login?next=%2Fa%3Ftoken%3D§",
        "['curl', '--password', '§', '-H', 'Authorization: Bearer §', '-H', 'X-Api-Key: §', '-u', 'me:§']",
        "Command 'PGPASSWORD=§ STRIPE_KEY=§ dump --token § --client-secret=§' returned non-zero exit status 1.",
        "mysqldump -h db -p§ shop; redis-cli -h cache -a § ping; sshpass -p § ssh host",
        '{"password":"§","user":"ann","clientSecret": "§","auth":{"token":"§"}}',
        r'{"body": "{\"password\": \"§\", \"user\": \"ann\"}"}',
        r"""'{\'password\': \'§\'}' "x" """,
        "Headers([(b'x-api-key', b'§'), ('accept', 'json')]) auth=(§)",
        "Cookie: §\nAccept: */*",
        "Invalid header value b'Bearer §'",
        "DETAIL:  Key (api_key)=(§) already exists.",
        "[parameters: {'name': 'ann', 'password_1': '§'}]",
        "LINE 1: ALTER ROLE app PASSWORD '§' x",
        "for url: https://hooks.slack.com/services/T01/B02/§ and /bot123:§/sendMessage",
        "Invalid leading whitespace, reserved character(s), or return character(s) in header value: '§'",
        "Port could not be cast to integer value as '§'",
        "[SQL: INSERT INTO users (password) VALUES (?)]\n[parameters: (§\n(Background on this error",
        "cut short: {'token': '§",
    ],
)
def test_only_the_secret_is_hidden(template):
    hidden = hide_secrets(template.replace("§", SECRET))
    assert hidden == template.replace("§", "***")
    assert hide_secrets(hidden) == hidden


@pytest.mark.parametrize("password", ["123/abc", "a@b", "it's", "a#b?c", "a:b", "a,b)c", "a&b"])
def test_a_password_is_hidden_whole(password):
    assert hide_secrets(f"at pg://me:{password}@db/x") == "at pg://me:***@db/x"
    assert hide_secrets(f"password={password} user=me") == "password=*** user=me"


@pytest.mark.parametrize(
    "text",
    [
        '{"callback":"http://shop:8080/paid","order":17,"error":"no_funds","mail":"a@example.invalid"}',
        "https://shop:8080/users/ann@example.com?sort_key=name&max_tokens=5",
        "postgresql://app@db:5432/shop and sqlite:////srv/a@b/x.db",
        'psycopg.errors.InvalidPassword: password authentication failed for user "app"',
        "could not refresh the token: connection refused",
        "tenant 1, the pass: KeyError: 'token'",
        "missing fields ['token', 'name']; a Bearer token is needed",
        "pg_dump --no-password shop --password-file /run/x --password --verbose",
        "{'token': None, 'key': 'colour', 'idempotency_key': 'order-17'}",
        "token = fetch_token(user)",
    ],
)
def test_other_text_is_left_alone(text):
    assert hide_secrets(text) == text


def failing_insert():
    with sqlalchemy.create_engine("sqlite://", poolclass=sqlalchemy.NullPool).connect() as connection:
        connection.execute(sqlalchemy.text(f"ALTER ROLE app PASSWORD '{SECRET}'"))


@pytest.mark.parametrize(
    "fail",
    [
        lambda: subprocess.run(["false", "--api-key", SECRET, str({"password": SECRET})], check=True),
        lambda: urlopen(f"rates?token={SECRET}"),
        lambda: psycopg.conninfo.conninfo_to_dict(f"postgresql+psycopg://app:{SECRET}@db/shop"),
        failing_insert,
    ],
)
def test_real_errors(fail):
    with pytest.raises(Exception, match=SECRET) as raised:
        fail()
    assert SECRET not in hide_secrets(str(raised.value))


@pytest.mark.parametrize("piece", ["http://cdn:8080/1.png,", "a://b:", "a:/", "token=", "token='", "a", "\\", "mysql "])
def test_the_time_is_linear(piece):
    def cpu_seconds(repeats):
        began = time.thread_time()
        hide_secrets(piece * repeats)
        return time.thread_time() - began

    assert cpu_seconds(16_000) < 64 * cpu_seconds(1000) + 0.05  # a quadratic one takes 256 times as long
