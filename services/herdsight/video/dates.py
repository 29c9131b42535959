"""When a recording began, as people and recorders write it."""

import re
from datetime import datetime, tzinfo

from herdsight.errors import HerdsightError

STAMP = re.compile(
    r"(?<!\d)(20\d\d)[-_./年]?([01]\d)[-_./月]?([0-3]\d)(?:日|[ _]at)?[ _T-]{0,2}"
    r"([0-2]\d)[-_.:h时]?([0-5]\d)[-_.:m分]?([0-5]\d)(?:\d{3})?(?!\d)(Z(?![a-zA-Z]))?"
)


def time_in_name(name: str, zone: tzinfo) -> float | None:
    """The first date and time in a file's name, year first.

    >>> from datetime import UTC
    >>> [time_in_name(name, UTC) for name in ("ch01_20240301120000.mp4", "2024-03-01 12.00.00", "cow 7")]
    [1709294400.0, 1709294400.0, None]
    """
    for found in STAMP.finditer(name):
        try:
            return parse_time("{}-{}-{}T{}:{}:{}{}".format(*found.groups("")), zone)
        except HerdsightError:
            continue
    return None


def parse_time(text: str, zone: tzinfo) -> float:
    """ISO 8601, or year/month/day with a time. One that names no zone is in `zone`."""
    spelled = re.sub(r"^(\d{4})[/.-](\d\d?)[/.-](\d\d?)\b", lambda m: f"{m[1]}-{m[2]:0>2}-{m[3]:0>2}", text.strip())
    spelled = re.sub(r"(?<=[ T])(\d):", r"0\1:", spelled.replace("_", "T"), count=1)
    try:
        moment = datetime.fromisoformat(spelled)
    except ValueError:
        raise HerdsightError(f"{text!r} is not a time with the year first, such as 2024-03-01T06:30:00") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
