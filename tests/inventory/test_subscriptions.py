import shlex
from datetime import UTC, date, datetime, timedelta

from inventory import billing
from tests.support.cli import REPOSITORY
from tests.support.databases import set_clock, sql
from tests.support.operating import GO

PASS = "subscription_lifecycle"
TODAY, DAY = date(2024, 3, 10), timedelta(days=1)
NOON = datetime(2024, 3, 10, 12, tzinfo=UTC)
OVER = {"period_end": TODAY - DAY, "price": 100}
OVERDUE = {"plan": "card", "status": "debt", "pay_by": TODAY - DAY, "debt_notice_stage": "last_day"}
UNTOUCHED = ("active", None, None)
CASES = [
    ({"plan": "pack", **OVER}, ("ended", "expired", None)),
    ({"plan": "drop_in", **OVER}, ("ended", "expired", None)),
    ({"plan": "gift", **OVER}, ("ended", "gift_ended", None)),
    ({"plan": "term", **OVER}, ("ended", "term_ended", None)),
    ({"plan": "cash", **OVER}, ("debt", "cash_lapsed", "opened")),
    ({"plan": "cash", **OVER, "debt_notice_stage": "last_day"}, ("debt", "cash_lapsed", "opened")),  # a second debt
    ({"plan": "term", **OVER, "payment_due_on": TODAY - DAY}, ("debt", "payment_due", "opened")),
    ({**OVERDUE, "pay_by": TODAY, "debt_notice_stage": "opened"}, ("debt", None, "last_day")),
    (OVERDUE, ("cancelled", "non_payment", "cancelled")),
    ({"plan": "pack", "period_end": TODAY}, UNTOUCHED),
    ({"plan": "gift"}, UNTOUCHED),
    ({"plan": "term", **OVER, "payment_due_on": TODAY}, UNTOUCHED),
    ({"plan": "term", **OVER, "card_id": 1}, UNTOUCHED),
    ({"plan": "cash", **OVER, "charge_pending": True}, UNTOUCHED),
    ({"plan": "cash", **OVER, "next_charge_on": TODAY}, UNTOUCHED),
    ({**OVERDUE, "retry_on": TODAY + DAY}, ("debt", None, "last_day")),
]


def test_every_transition_and_every_skip(gym):
    org = gym.add("organizations", timezone="UTC")
    elsewhere = gym.add("organizations", timezone="UTC", billing_lifecycle_day=TODAY)
    gym.add("cards", expiry_year=2030, expiry_month=1)
    for values, _ in CASES:
        gym.add("subscriptions", org_id=org, **values)
    gym.add("subscriptions", org_id=elsewhere, plan="pack", **OVER)
    assert gym.run(PASS).outcome == "succeeded"
    assert gym.read("subscriptions", "status", "reason", "debt_notice_stage") == [*(end for _, end in CASES), UNTOUCHED]
    assert gym.read("outbox", "kind", "about") == [
        *(("debt_opened", 5), ("debt_opened", 6), ("debt_opened", 7), ("debt_last_day", 8), ("debt_cancelled", 9))
    ]


def test_a_free_card_plan_rolls_until_it_covers_the_day(gym):
    org = gym.add("organizations", timezone="UTC")
    for values in (
        {},
        {"period_end": TODAY - 30 * DAY},
        {"period_end": TODAY - 61 * DAY},
        {"price": 1},
        {"cancelling": True},
    ):
        gym.add("subscriptions", **{"org_id": org, "plan": "card", "period_end": TODAY - DAY} | values)
    gym.run(PASS)
    assert [(end - TODAY).days for end in gym.read("subscriptions", "period_end")] == [29, 0, 29, -1, -1]


def test_a_replay_alone_resends_nothing_and_after_resend_it_sends_once(gym, operate):
    def cronctl(*arguments):
        result = operate(gym.database, "lifecycle", *arguments, "--source", REPOSITORY, *GO)
        assert result.code == 0, result

    gym.add("subscriptions", org_id=gym.add("organizations", timezone="UTC"), plan="cash", **OVER)
    set_clock(gym.database, NOON)
    cronctl("replay", PASS, "--all")
    cronctl("replay", PASS, "--all")
    assert gym.read("outbox", "kind") == ["debt_opened"]
    cronctl("resend", 1)
    cronctl("replay", PASS, "--all")
    cronctl("replay", PASS, "--all")
    assert gym.read("outbox", "kind") == ["debt_opened"] * 2


def test_a_card_is_reminded_of_14_7_and_1_local_days_before_it_stops_working(gym):
    renewing = {"plan": "card", "next_charge_on": TODAY}
    for zone, subscriptions in [
        ("Asia/Tokyo", [renewing, renewing]),
        ("America/Lima", [renewing]),
        (
            "UTC",
            [renewing | change for change in ({"cancelling": True}, {"next_charge_on": None}, {"status": "ended"})],
        ),
    ]:
        org = gym.add("organizations", timezone=zone, card_reminder_day=date(2023, 12, 10))
        card = gym.add("cards", expiry_year=2023, expiry_month=12)
        for values in subscriptions:
            gym.add("subscriptions", org_id=org, card_id=card, **values)
    for tick in (datetime(2024, 1, 3, hour, tzinfo=UTC) for hour in (1, 2)):
        assert gym.run("card_expiry_reminders", tick).outcome == "succeeded"
        sql(gym.database, "UPDATE organizations SET card_reminder_day = '2023-12-10'")
    assert sorted((card, day.day, kind[-2:]) for card, day, kind in gym.read("outbox", "about", "day", "kind")) == [
        *((1, 18, "14"), (1, 25, "_7"), (1, 31, "_1")),
        *((2, 17, "14"), (2, 24, "_7"), (2, 30, "_1")),
    ]


def test_a_card_with_a_bad_expiry_date_holds_up_no_other(gym):
    org = gym.add("organizations", timezone="UTC")
    for year in (0, 2024):
        card = gym.add("cards", expiry_year=year, expiry_month=3)
        gym.add("subscriptions", org_id=org, plan="card", card_id=card, next_charge_on=TODAY)
    assert gym.run("card_expiry_reminders", NOON + 8 * DAY).outcome == "partial"
    assert gym.read("outbox", "kind", "about") == [("card_expires_in_14", 2)]


def test_old_days_that_run_again_do_not_spend_the_grace_of_a_row_that_changed_since(gym):
    org = gym.add("organizations", timezone="UTC", billing_lifecycle_day=TODAY - 10 * DAY)
    gym.add("subscriptions", org_id=org, plan="cash", period_end=TODAY - 20 * DAY, changed_on=TODAY)
    gym.run(PASS)
    assert gym.read("subscriptions", "status", "pay_by") == [("debt", TODAY + 7 * DAY)]


def test_a_renewal_without_a_usable_card_sends_the_card_notice_in_place_of_the_opened_one(gym, monkeypatch):
    monkeypatch.setattr(billing, "PROVIDER_SECONDS", 0)
    org = gym.add("organizations", timezone="Pacific/Auckland")
    good, expired = (gym.add("cards", expiry_year=2024, expiry_month=month) for month in (3, 2))
    for card in (good, expired, None):
        id = gym.add("subscriptions", org_id=org, plan="card", card_id=card, next_charge_on=TODAY, **OVER)
        gym.add("obligations", org_id=org, renews=id, amount=100, due_at=NOON)
    assert gym.run("collect_due").outcome == "succeeded"
    assert gym.read("obligations", "renews", "receipt") == [(1, "receipt-for-obligation-1")]
    gym.run(PASS)
    assert sorted(gym.read("outbox", "kind", "about", "day")) == [("card_unusable", id, TODAY + DAY) for id in (2, 3)]
    gym.run(PASS, NOON + 8 * DAY)
    assert gym.read("subscriptions", "status") == ["active", "cancelled", "cancelled"]
    assert gym.read("outbox", "kind")[2:] == ["debt_last_day"] * 2 + ["debt_cancelled"] * 2


def test_a_backlog_is_shown_before_it_runs_and_spends_no_grace(gym, operate):
    def cronctl(*arguments):
        return operate(gym.database, *arguments, "--source", REPOSITORY)

    org = gym.add("organizations", timezone="UTC", billing_lifecycle_day=TODAY - 10 * DAY)
    gym.add("organizations", timezone="UTC", billing_lifecycle_day=TODAY)
    gym.add("subscriptions", org_id=org, plan="cash", period_end=TODAY - 10 * DAY)
    gym.add("subscriptions", org_id=org, plan="card", status="debt", pay_by=TODAY - 20 * DAY)  # and never told
    set_clock(gym.database, NOON)
    cronctl("switch", "disable", "SubscriptionLifecycle", *GO)
    *_, backlog, offer = cronctl("switch", "enable", "SubscriptionLifecycle", "--dry-run", "--format", "json").json[
        "notes"
    ]
    assert "1 organisation behind, by up to 10 days, from 2024-03-01" in backlog
    foretold = operate(gym.database, *shlex.split(offer)[1:], "--format", "json").json
    assert [(tenant["id"], tenant["days_run"]) for tenant in foretold["tenants"]] == [("1", 10)]
    assert [day["transitions"] for day in foretold["days"]] == [{"cash_lapsed": 1, "notice_opened": 2}, *[{}] * 9]

    cronctl("switch", "enable", "SubscriptionLifecycle", *GO)
    gym.run(PASS)
    assert gym.read("subscriptions", "status", "pay_by") == [("debt", TODAY + 7 * DAY)] * 2
    assert gym.read("outbox", "kind", "day") == [("debt_opened", TODAY)] * 2
    set_clock(gym.database, NOON + 9 * DAY)
    gym.run(PASS, NOON + 8 * DAY)
    assert gym.read("subscriptions", "status") == ["cancelled"] * 2
