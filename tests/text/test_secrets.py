import pytest

from cronctl.text.secrets import hide_secrets


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("at pg://me:123/abc@db/x", "at pg://me:***@db/x"),
        ("host=a password='b c' user=d", "host=a password=*** user=d"),
        ("redis://db:6379/0?password=b&x=1", "redis://db:6379/0?password=***&x=1"),
    ],
)
def test_a_password_is_hidden_whole(text, hidden):
    assert hide_secrets(text) == hidden
