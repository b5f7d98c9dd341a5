import pytest

from cronctl.config import load_config
from cronctl.errors import CronctlError


def test_the_file_is_found_by_walking_up(write):
    root = write({"cronctl.yaml": "sources: [src]", "src/deep/a.ts": ""})
    config = load_config(root / "src/deep")
    assert (config.root, config.sources) == (root, ("src",))


def test_an_unset_variable_stops_only_what_uses_it(write, monkeypatch):
    monkeypatch.delenv("NO_SUCH_URL", raising=False)
    config = load_config(write({"cronctl.yaml": "database: ${NO_SUCH_URL}\nlease:\n  ttl: ${NO_SUCH_URL:-90}"}))
    assert config.lease.ttl == 90
    with pytest.raises(CronctlError, match="database needs the environment variable NO_SUCH_URL"):
        _ = config.database


def test_a_variable_that_is_set_after_loading_counts(write, monkeypatch):
    config = load_config(write({"cronctl.yaml": "database: ${LATE_URL:-sqlite:///local.db}"}))
    monkeypatch.setenv("LATE_URL", "sqlite:///late.db")
    assert config.database == "sqlite:///late.db"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sorces: [src]", "unknown key sorces. Did you mean sources?"),
        ("switches: {setting: {tabel: x}}", "unknown key switches.setting.tabel. Did you mean table?"),
        ("lease: {ttl: soon}", "lease.ttl: Expected `float`, got `str`"),
        ("lease: {tll: '${NO_SUCH_TTL}'}", "unknown key lease.tll. Did you mean ttl?"),
        ("- a", "expected keys"),
        ("version: 2", "has version 2"),
    ],
)
def test_a_mistake_is_named(write, text, message):
    with pytest.raises(CronctlError) as raised:
        load_config(write({"cronctl.yaml": text}))
    assert message in str(raised.value)
