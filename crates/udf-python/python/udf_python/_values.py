"""The Python classes of Exasol's values, and what stands for them in other libraries."""

import sys
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from typing import Any

UTC = timezone.utc
EPOCH = datetime(1970, 1, 1)
UTC_EPOCH = EPOCH.replace(tzinfo=UTC)
from_ordinal = date.fromordinal


class NanoDatetime(datetime):
    """A datetime with the three digits after its microseconds, named as pandas names them."""

    nanosecond = 0


class NanoTimedelta(timedelta):
    """A timedelta with the three digits after its microseconds, named as pandas names them."""

    nanoseconds = 0


def with_nanoseconds(value: datetime | timedelta, nanos: int) -> NanoDatetime | NanoTimedelta:
    if isinstance(value, timedelta):
        span = NanoTimedelta(value.days, value.seconds, value.microseconds)
        span.nanoseconds = nanos
        return span
    moment = NanoDatetime.combine(value.date(), value.timetz())
    moment.nanosecond = nanos
    return moment


def plain(value: Any) -> object:
    """The same value in a class that the conversions know, or `value` itself if there is none."""
    pandas, numpy = sys.modules.get("pandas"), sys.modules.get("numpy")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if numpy and isinstance(value, numpy.generic):
        return _from_numpy(value)
    if isinstance(value, datetime):
        return with_nanoseconds(value, getattr(value, "nanosecond", 0))
    if isinstance(value, timedelta):
        return with_nanoseconds(value, getattr(value, "nanoseconds", 0))
    if isinstance(value, date):
        return from_ordinal(value.toordinal())
    if isinstance(value, Decimal):
        return Decimal(value)
    if isinstance(value, (bytearray, memoryview)):
        return bytes(value)
    return value


def _from_numpy(value: Any) -> object:
    item = value.item()
    if value.dtype.kind not in "mM" or item is None:
        return item
    # NumPy gives a bare count for whatever Python's own classes cannot hold.
    if value.dtype.str.endswith("[ns]"):
        span = timedelta(microseconds=item // 1000)
        return with_nanoseconds(EPOCH + span if value.dtype.kind == "M" else span, item % 1000)
    return value if isinstance(item, int) else item
