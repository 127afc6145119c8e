"""Dates, as the built-in suites' requests and records give them."""

from datetime import UTC, date, datetime

from callgym.sim.state.world import DEFAULT_NOW

DAY = 86_400
TODAY = datetime.fromtimestamp(DEFAULT_NOW, UTC).date()
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


def date_of(moment: float) -> date:
    return datetime.fromtimestamp(moment, UTC).date()


def spelled(day: date, form: str = "{day} {month}") -> str:
    """A date in words. Not through strftime, whose names follow the locale."""
    weekday = (*WEEKDAYS, "Saturday", "Sunday")[day.weekday()]
    return form.format(weekday=weekday, day=day.day, month=_MONTHS[day.month - 1], year=day.year)
