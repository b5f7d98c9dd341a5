"""systemd's calendars and time spans, as in systemd.time(7)."""

import re

SHORTHANDS = {
    "minutely": "*:*",
    "hourly": "*:00",
    "daily": "00:00",
    "weekly": "Mon",
    "monthly": "*-01",
    "quarterly": "01,04,07,10-01",
    "semiannually": "01,07-01",
    "yearly": "01-01",
    "annually": "01-01",
}
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
WEEKDAY = f"(?:{'|'.join((*WEEKDAYS, *(day[:3] for day in WEEKDAYS)))})"
ITEM = r"\d{1,2}(?:\.\.\d{1,2})?(?:/\d{1,2})?"  # 5, 9..17, 0/15
PART = rf"\*|{ITEM}(?:,{ITEM})*"
CALENDAR = re.compile(
    rf"(?:(?P<weekdays>{WEEKDAY}(?:(?:,|\.\.|-){WEEKDAY})*),? )?"
    rf"(?:(?:\*-)?(?P<month>{PART})(?:-(?P<day>{PART})|(?P<last_day>~0?1)) )?"
    rf"(?:(?P<hour>{PART}):(?P<minute>{PART})(?::(?P<second>{PART}))? )?",
    re.IGNORECASE | re.ASCII,
)
ZONE = re.compile(r"UTC|[A-Z][A-Za-z]+/[\w/+-]+|CET|EET|WET|GMT")
SPAN = re.compile(r"\s*(\d{1,12}(?:\.\d+)?)\s*([A-Za-z]*)", re.ASCII)
UNITS = {
    "ms msec": 0.001,
    " s sec second seconds": 1,  # a bare number too
    "m min minute minutes": 60,
    "h hr hour hours": 3600,
    "d day days": 86400,
    "w week weeks": 604800,
    "M month months": 2629800,
    "y year years": 31557600,
}
UNIT_SECONDS = {unit: seconds for units, seconds in UNITS.items() for unit in units.split(" ")}


def calendar_as_cron(calendar: str) -> tuple[str, str | None] | None:
    """`Mon..Fri 06:00 UTC` is `0 6 * * 1-5` in UTC. None for a form that no cron equals, such as a year."""
    words = calendar.split()
    zone = words.pop() if len(words) > 1 and ZONE.fullmatch(words[-1]) else None
    text = " ".join(words)
    parts = CALENDAR.fullmatch(SHORTHANDS.get(text.lower(), text) + " ")
    if not parts:
        return None
    weekdays = _weekdays(parts["weekdays"].lower()) if parts["weekdays"] else "*"
    if not weekdays:
        return None
    second, minute, hour = (_field(parts[name] or "0", first=0) for name in ("second", "minute", "hour"))
    day, month = (_field(parts[name] or "*", first=1) for name in ("day", "month"))
    if parts["last_day"]:
        day = "L"
    return f"{second} {minute} {hour} {day} {month} {weekdays}".removeprefix("0 "), zone


def _field(part: str, first: int) -> str:
    field = re.sub(r"\b0(?=\d)", "", part).replace("..", "-")
    return re.sub(rf"^{first}(/\d+)$", r"*\1", field)


def _weekdays(text: str) -> str:
    """Empty where a range runs backwards, which systemd rejects. Its week starts on Monday."""
    numbers = {day[:3]: number for number, day in enumerate(WEEKDAYS, 1)}
    items = []
    for item in text.split(","):
        ends = [numbers[day[:3]] for day in re.split(r"\.\.|-", item)]
        if len(ends) > 2 or ends[0] > ends[-1]:
            return ""
        items.append("-".join(map(str, dict.fromkeys(ends))))
    return ",".join(items)


def span_seconds(span: str) -> float | None:
    """`1h 30min` is 5400."""
    terms = SPAN.findall(span)
    if not terms or SPAN.sub("", span).strip() or any(unit not in UNIT_SECONDS for _, unit in terms):
        return None
    return sum(float(number) * UNIT_SECONDS[unit] for number, unit in terms)
