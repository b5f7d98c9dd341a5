from cronctl.document.content import areas, render
from cronctl.document.listing import Listing
from tests.support.applications import job


def test_every_section():
    watchdog = job("Ops::watch", scope="both", file="src/ops/watch.ts", cron="0 3 * * *", timezone="Asia/Tokyo")
    jobs = [
        job("Base::pay", runs_as=("Card::pay",), scope="worker", flag="PayIn", timezone="UTC"),
        job("Shop::dead", scope="api", registered=False, why_unregistered="see app.ts:12", timezone="UTC"),
        job("Shop::odd", scope="worker", cron=None, unread=("schedule", "flag"), unresolved="`x` is *odd* (line 4)"),
        watchdog,
    ]
    assert render(Listing(jobs), {watchdog: "it <b>watches</b> @all"}).split("\n\n") == [
        "4 jobs in 2 files: 2 worker, 1 api, 1 both. 1 with a flag, 2 without, 1 never registered, "
        "1 not fully resolved. Times are in Asia/Tokyo.",
        "## By scope",
        "| Scope | Jobs | Roles |\n| --- | ---: | --- |\n| worker | 2 | `worker`, `all` |\n"
        "| api | 1 | `api`, `all` |\n| both | 1 | `api`, `worker`, `all` |",
        "## By interval",
        "| Interval | Jobs |\n| --- | ---: |\n| every 5 minutes | 2 |\n| daily at 03:00 | 1 |\n| unresolved | 1 |",
        "## By area",
        "| Area | Jobs | Without a flag |\n| --- | ---: | ---: |\n| `src` | 3 | 1 |\n| `src/ops` | 1 | 1 |",
        "## Without a flag",
        "No flag switches these off:",
        "| Job | Interval |\n| --- | --- |\n| `Shop::dead` | every 5 minutes |",
        "Deliberately without a flag:",
        "| Job | Interval | Why |\n| --- | --- | --- |\n"
        "| `Ops::watch` | daily at 03:00 | it \\<b\\>watches\\</b\\> @&#8203;all |",
        "## Never registered",
        "| Job | Why |\n| --- | --- |\n| `Shop::dead` | see app.ts |",
        "## Not fully resolved",
        "| Job | Why |\n| --- | --- |\n| `Shop::odd` | \\`x\\` is \\*odd\\* (another line) |",
        "## Jobs",
        "| Job | Interval | Scope | Flag | File |\n| --- | --- | --- | --- | --- |\n"
        "| `Ops::watch` | daily at 03:00 | both |  | `src/ops/watch.ts` |\n"
        "| `Base::pay` as `Card::pay` | every 5 minutes | worker | `PayIn` | `src/shop.ts` |\n"
        "| `Shop::dead` | every 5 minutes | api |  | `src/shop.ts` |\n"
        "| `Shop::odd` | unresolved | worker | `unresolved` | `src/shop.ts` |",
    ]


def test_the_commonest_zone_is_stated_once_and_others_where_they_matter():
    zones = [("0 3 * * *", "UTC"), ("0 4 * * *", "UTC"), ("0 5 * * *", "Asia/Tokyo"), ("* * * * *", "Asia/Tokyo")]
    listing = Listing([job(cron=cron, timezone=zone) for cron, zone in zones])
    whens = [row.when for row in listing.rows]
    assert whens == ["every minute", "daily at 03:00", "daily at 04:00", "daily at 05:00 (Asia/Tokyo)"]
    assert listing.totals()[-1] == "Times are in UTC, unless another is named."


def test_a_project_without_scopes_or_flags_hears_of_neither():
    text = render(Listing([job()]), {}).lower()
    assert "shop::pay" in text
    assert "scope" not in text
    assert "flag" not in text


def test_a_crowded_folder_is_divided_into_areas_and_a_small_one_is_not():
    files = [f"src/core/{name}/services/a.ts" for name in ("buy", "sell") for _ in range(4)]
    files += ["src/mail/smtp/a.ts", "src/mail/b.ts", "main.ts"]
    assert set(areas(files).values()) == {"src/core/buy", "src/core/sell", "src/mail", "."}
