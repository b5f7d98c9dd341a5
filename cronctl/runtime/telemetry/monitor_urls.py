"""What each monitoring service expects for a start and a failure.

An unknown service gets neither, since it might count any request as a success.
"""

import re
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
SLUG = r"[\w-]{22}/[a-z0-9_-]+"  # the project's ping key, and the check's slug
HEALTHCHECKS_START_INTERVAL = 50  # it drops what exceeds five pings a minute, and that must not be the result


class MonitorUrls(NamedTuple):
    success: str
    failure: str | None = None
    start: str | None = None
    start_interval: float = 0  # the least number of seconds between two start pings


def monitor_urls(success: str) -> MonitorUrls:
    """A fragment, which is never sent, names the service behind an address of one's own."""
    url = urlsplit(success)
    service = url.fragment or _service_at(url.hostname or "", url.path.rstrip("/"))
    if service == "healthchecks":
        return MonitorUrls(success, _below(url, "fail"), _below(url, "start"), HEALTHCHECKS_START_INTERVAL)
    if service == "betterstack":  # it has no start signal
        return MonitorUrls(success, _below(url, "fail"))
    if service == "cronitor":
        return MonitorUrls(_in_state(url, "complete"), _in_state(url, "fail"), _in_state(url, "run"))
    return MonitorUrls(success)


def _service_at(host: str, path: str) -> str | None:
    if host == "hc-ping.com" and re.fullmatch(f"/({UUID}|{SLUG})", path):
        return "healthchecks"
    if re.search(f"/ping/({UUID}|{SLUG})$", path):  # self-hosted: https://hc.example.com/ping/<uuid>
        return "healthchecks"
    if re.fullmatch(r"/api/v1/heartbeat/\w+", path):
        return "betterstack"
    if host == "cronitor.link" or host.endswith(".cronitor.link"):
        return "cronitor"
    return None


def _below(url: SplitResult, signal: str) -> str:
    return url._replace(path=f"{url.path.rstrip('/')}/{signal}").geturl()


def _in_state(url: SplitResult, state: str) -> str:
    folder, _, last = url.path.rpartition("/")
    if last == "complete" and not folder.startswith("/p/"):  # the older form: https://cronitor.link/d3x0c1/complete
        return url._replace(path=f"{folder}/{state}").geturl()
    others = [pair for pair in url.query.split("&") if pair and not pair.startswith("state=")]
    return url._replace(query="&".join([*others, f"state={state}"])).geturl()
