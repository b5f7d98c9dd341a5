"""What policy relies on in every backend. A new one joins with a class in stores.py."""

from datetime import UTC, datetime, timedelta

import pytest

from cronctl.audit import Audit, Change
from cronctl.backends.registry import other_backends, sql_backends
from cronctl.backends.snapshot import LeaseState, Part, SwitchKey
from cronctl.backends.switching import DISABLE_ACTION, ENABLE_ACTION, SwitchRequest
from cronctl.backends.target import Target
from cronctl.config import Config
from cronctl.errors import CronctlError, Refused
from tests.backends.stores import STORES

BACKENDS = (*sql_backends(), *other_backends())
NAMES = ["O'Brien; --", "Pay::out", "überweisung"]
NAME_OF = {
    Part.SCHEDULES: lambda schedule: schedule.name,
    Part.SWITCHES: lambda switch: switch.key.name,
    Part.LEASES: lambda lease: lease.name,
    Part.RUNS: lambda run: run.job,
    Part.PROCESSES: lambda process: process.id,
}


def stores_with(method, wanted=lambda kind: True):
    """A fixture over each variant of each store whose backend has this method."""
    kinds = [kind for kind in STORES if hasattr(kind.backend, method) and wanted(kind)]
    cases = [(kind, variant) for kind in kinds for variant in kind.variants]

    @pytest.fixture(params=cases, ids=lambda case: f"{case[0].backend.__name__}-{case[1]}")
    def fixture(request, operate):  # `operate` gives the test a home of its own, for the audit file
        kind, variant = request.param
        return kind(request, variant)

    return fixture


store = stores_with("snapshot")
switchable = stores_with("check_switches")
pausable = stores_with("past_runs", lambda kind: kind.pauses)
unpausable = stores_with("past_runs", lambda kind: not kind.pauses)
releasable = stores_with("plan_release")


def snapshot(store, parts=Part.ALL):
    with store.open() as backend:
        return backend.snapshot(parts)


def names_by_part(snapshot):
    found = {part: getattr(snapshot, part.name.lower()) for part in NAME_OF}
    return {part: sorted(map(NAME_OF[part], items)) for part, items in found.items() if items is not None}


def apply(store, plan, action="test"):
    audit = Audit(store.location, action, "a reason")
    plan.apply(audit)
    return audit


def test_every_backend_is_under_the_contract_and_has_its_own_name():
    assert {kind.backend for kind in STORES} == set(BACKENDS)
    assert len({backend.name for backend in BACKENDS}) == len(BACKENDS)


def test_none_is_found_where_no_store_is_named(tmp_path):
    assert not any(backend.find(Target(Config(tmp_path))) for backend in BACKENDS)


def test_it_owns_its_schedulers_jobs(store):
    with store.open() as backend:
        assert (backend.owns(store.owned_job), backend.owns(store.other_job)) == (True, False)


def test_what_it_keeps_is_a_list_even_when_empty_and_the_rest_is_none(store):
    assert names_by_part(snapshot(store)) == {part: [] for part in store.keeps}
    store.fill(NAMES)
    assert names_by_part(snapshot(store)) == {part: store.expected(part, NAMES) for part in store.keeps}


def test_it_gives_only_the_parts_that_were_asked_for_and_always_the_time(store):
    store.fill(NAMES)
    for part in (Part.NONE, *NAME_OF):
        taken = snapshot(store, part)
        assert names_by_part(taken) == {kept: store.expected(kept, NAMES) for kept in part & store.keeps}
        assert abs(taken.at - datetime.now(UTC)) < timedelta(minutes=1)


def test_reading_changes_nothing_and_its_round_trips_do_not_grow(store):
    counts = []
    for names in (NAMES, [f"job{number}" for number in range(20)]):
        store.fill(names)
        before = store.contents()
        with store.round_trips() as trips:
            snapshot(store)
        counts.append(len(trips))
        assert store.contents() == before
    assert counts[0] == counts[1]
    assert (counts[0] > 0) == store.has_server


def test_a_store_that_cannot_be_read_is_an_error_and_not_empty(store):
    store.fill(NAMES)
    store.damage()
    with pytest.raises(CronctlError):
        snapshot(store)


def plan_switch(store, *names, off, review_at=None):
    with store.open() as backend:
        keys = [SwitchKey(backend.traits.kinds[0], name, backend.name) for name in names]
        return backend.plan_switch(SwitchRequest(keys, off, review_at))


def switch(store, *names, off, review_at=None):
    action = DISABLE_ACTION if off else ENABLE_ACTION
    return apply(store, plan_switch(store, *names, off=off, review_at=review_at), action)


def switches_off(store):
    return names_by_part(snapshot(store, Part.SWITCHES))[Part.SWITCHES]


def test_a_switch_changes_only_when_applied_and_as_previewed(switchable):
    switchable.fill(["old"])
    before = switchable.contents()
    plan = plan_switch(switchable, "old", NAMES[0], off=True)
    assert (plan.changes, switchable.contents()) == ([Change(switchable.subject.format(NAMES[0]), "on", "off")], before)
    assert apply(switchable, plan, DISABLE_ACTION).committed == plan.changes
    assert switches_off(switchable) == [NAMES[0], "old"]
    assert switch(switchable, NAMES[0], "absent", off=False).committed == [
        Change(switchable.subject.format(NAMES[0]), "off", "on")
    ]
    assert switches_off(switchable) == ["old"]


def test_a_switch_keeps_who_why_and_its_review_time(switchable):
    review_at = datetime(2040, 1, 1, tzinfo=UTC)
    audit = switch(switchable, "Pay", off=True, review_at=review_at)
    assert switch(switchable, "Pay", off=True).committed == []
    (stored,) = snapshot(switchable).switches
    assert (stored.disabled_by, stored.reason, stored.review_at) == (audit.actor, audit.reason, review_at)


def test_a_switch_loses_no_write_that_came_after_its_preview(switchable):
    plan = plan_switch(switchable, "both", "mine", off=True)
    switch(switchable, "both", "theirs", off=True)
    assert apply(switchable, plan, DISABLE_ACTION).committed == [Change(switchable.subject.format("mine"), "on", "off")]
    assert switches_off(switchable) == ["both", "mine", "theirs"]


def test_what_was_disabled_after_the_preview_is_not_enabled(switchable):
    switchable.fill(["old"])
    plan = plan_switch(switchable, "old", "new", off=False)
    switch(switchable, "new", off=True)
    with pytest.raises(Refused):
        apply(switchable, plan, ENABLE_ACTION)
    assert switches_off(switchable) == ["new", "old"]


def plan_pause(store, *, off, review_at=None):
    name = "main" if store.pauses == "queue" else NAMES[0]
    with store.open() as backend:
        return backend.plan_switch(
            SwitchRequest([SwitchKey(store.pauses or "job", name, backend.name)], off, review_at)
        )


def test_a_pause_is_as_previewed_has_its_record_and_yields_to_a_later_one(pausable, monkeypatch):
    monkeypatch.setattr("cronctl.backends.django_celery_beat.READ_BACK_SECONDS", 0.01)
    pausable.fill(NAMES, off=False)
    review_at = datetime(2040, 1, 1, tzinfo=UTC)
    before = pausable.contents()
    early_resume, early_pause = plan_pause(pausable, off=False), plan_pause(pausable, off=True)
    pause = plan_pause(pausable, off=True, review_at=review_at)
    assert (len(pause.changes), early_resume.changes, pausable.contents()) == (1, [], before)

    audit = apply(pausable, pause, DISABLE_ACTION)
    assert audit.committed == pause.changes
    assert apply(pausable, early_pause, DISABLE_ACTION).committed == []
    with pytest.raises(Refused):
        apply(pausable, early_resume, ENABLE_ACTION)
    (stored,) = snapshot(pausable).switches
    assert (stored.disabled_by, stored.reason, stored.review_at) == (audit.actor, audit.reason, review_at)

    assert len(apply(pausable, plan_pause(pausable, off=False), ENABLE_ACTION).committed) == 1
    assert snapshot(pausable).switches == []


def test_a_store_that_cannot_pause_refuses_and_changes_nothing(unpausable):
    unpausable.fill(NAMES)
    before = unpausable.contents()
    for off in (True, False):
        with pytest.raises(Refused):
            plan_pause(unpausable, off=off)
    assert unpausable.contents() == before


def plan_release(store, *, force):
    with store.open() as backend:
        (lease,) = backend.snapshot().leases
        return backend.plan_release(lease, force=force)


def test_a_lease_goes_only_when_applied_and_only_once(releasable):
    releasable.fill(NAMES[:1])
    plan = plan_release(releasable, force=False)
    assert [lease.state for lease in snapshot(releasable).leases] == [LeaseState.EXPIRED]
    assert [change.subject for change in apply(releasable, plan).committed] == NAMES[:1]
    assert (snapshot(releasable).leases, apply(releasable, plan).committed) == ([], [])


@pytest.mark.parametrize(("meanwhile", "force"), [("renew", False), ("take_over", False), ("take_over", True)])
def test_a_lease_that_changed_after_the_preview_is_left_alone(releasable, meanwhile, force):
    releasable.fill(["pay"])
    plan = plan_release(releasable, force=force)
    getattr(releasable, meanwhile)("pay")
    with pytest.raises(Refused):
        apply(releasable, plan)
    assert [lease.state for lease in snapshot(releasable).leases] == [LeaseState.LIVE]


def test_releasing_the_expired_spares_those_that_came_back(releasable):
    releasable.fill(["dead", "renewed", "taken"])
    with releasable.open() as backend:
        plan = backend.plan_release_expired(backend.snapshot().leases)
    releasable.renew("renewed")
    releasable.take_over("taken")
    assert [change.subject for change in apply(releasable, plan).committed] == ["dead"]
    assert [lease.name for lease in snapshot(releasable).leases] == ["renewed", "taken"]
