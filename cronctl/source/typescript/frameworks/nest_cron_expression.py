"""The values of @nestjs/schedule's `CronExpression`, spelt as it spells them."""

FIXED = {
    "EVERY_SECOND": "* * * * * *",
    "EVERY_MINUTE": "*/1 * * * *",
    "EVERY_HOUR": "0 0-23/1 * * *",
    "EVERY_DAY_AT_NOON": "0 12 * * *",
    "EVERY_DAY_AT_MIDNIGHT": "0 0 * * *",
    "EVERY_WEEK": "0 0 * * 0",
    "EVERY_WEEKDAY": "0 0 * * 1-5",
    "EVERY_WEEKEND": "0 0 * * 6,0",
    "EVERY_1ST_DAY_OF_MONTH_AT_MIDNIGHT": "0 0 1 * *",
    "EVERY_1ST_DAY_OF_MONTH_AT_NOON": "0 12 1 * *",
    "EVERY_2ND_HOUR": "0 */2 * * *",
    "EVERY_2ND_HOUR_FROM_1AM_THROUGH_11PM": "0 1-23/2 * * *",
    "EVERY_2ND_MONTH": "0 0 1 */2 *",
    "EVERY_QUARTER": "0 0 1 */3 *",
    "EVERY_6_MONTHS": "0 0 1 */6 *",
    "EVERY_30_MINUTES_BETWEEN_9AM_AND_5PM": "0 */30 9-17 * * *",
    "EVERY_30_MINUTES_BETWEEN_9AM_AND_6PM": "0 */30 9-18 * * *",
    "EVERY_30_MINUTES_BETWEEN_10AM_AND_7PM": "0 */30 10-19 * * *",
    "MONDAY_TO_FRIDAY_AT_09_30AM": "0 30 09 * * 1-5",
    "MONDAY_TO_FRIDAY_AT_11_30AM": "0 30 11 * * 1-5",
}
HOURS = {f"{hour % 12 or 12}{'AM' if hour < 12 else 'PM'}": hour for hour in range(1, 24)}
VALUES = {
    **FIXED,
    **{f"EVERY_{count}_SECONDS": f"*/{count} * * * * *" for count in (5, 10, 30)},
    **{f"EVERY_{count}_MINUTES": f"0 */{count} * * * *" for count in (5, 10, 30)},
    **{f"EVERY_{count}_HOURS": f"0 0-23/{count} * * *" for count in range(2, 13)},
    **{f"EVERY_DAY_AT_{name}": f"0 {hour:02} * * *" for name, hour in HOURS.items() if hour != 12},
    **{f"MONDAY_TO_FRIDAY_AT_{name}": f"0 0 {hour:02} * * 1-5" for name, hour in HOURS.items()},
}
EVERY_YEAR = {"npm-cron-2": "0 0 1 0 *", "npm-cron": "0 0 1 1 *"}


def cron_expression(key: str, dialect: str | None) -> str | None:
    if key == "EVERY_YEAR":
        return EVERY_YEAR.get(dialect or "")
    return VALUES.get(key)
