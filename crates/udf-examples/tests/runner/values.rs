//! Each Rust type.

use udf_sdk::chrono::{DateTime, Days, NaiveDate, NaiveDateTime, TimeDelta, Utc};
use udf_sdk::{Decimal, Months, Runner, Wkb, scalar};

pub(crate) fn add_to(runner: Runner) -> Runner {
    runner
        .script(families)
        .script(halves)
        .script(byte)
        .script(with_tax)
        .script(add_days)
        .script(add_nanos)
}

type Numbers = (Option<bool>, Option<Decimal>, Option<f64>);
type Times = (
    Option<NaiveDate>,
    Option<NaiveDateTime>,
    Option<DateTime<Utc>>,
    Option<Months>,
    Option<TimeDelta>,
);
type Bytes<'a> = (Option<&'a str>, Option<String>, Option<[u8; 2]>, Option<Wkb<&'a [u8]>>);

/// Changes each value a little, so that a misread one cannot come back right.
#[scalar(emits(
    bool, decimal, double, date, timestamp, instant, months, delta, char, varchar, hash, geometry
))]
#[allow(clippy::too_many_arguments)]
fn families<'a>(
    bool: Option<bool>,
    decimal: Option<Decimal>,
    double: Option<f64>,
    date: Option<NaiveDate>,
    timestamp: Option<NaiveDateTime>,
    instant: Option<DateTime<Utc>>,
    months: Option<Months>,
    delta: Option<TimeDelta>,
    char: Option<&'a str>,
    varchar: Option<String>,
    hash: Option<[u8; 2]>,
    geometry: Option<Wkb<&'a [u8]>>,
) -> [(Numbers, Times, Bytes<'a>); 1] {
    let second = TimeDelta::seconds(1);
    let numbers = (
        bool.map(|b| !b),
        decimal.and_then(|d| d.checked_add(Decimal::new(1, 0))),
        double.map(|x| -x),
    );
    let times = (
        date.and_then(|date| date.succ_opt()),
        timestamp.map(|time| time + second),
        instant.map(|time| time + second),
        months.map(|months| Months(months.0 + 1)),
        delta.map(|delta| delta + second),
    );
    let bytes = (
        char.map(|text| &text[1..]),
        varchar.map(|text| text.to_uppercase()),
        hash.map(|[a, b]| [b, a]),
        geometry,
    );
    [(numbers, times, bytes)]
}

#[scalar(emits(x))]
fn halves() -> Vec<f32> {
    vec![1.0, 0.5]
}

#[scalar]
fn byte(x: u8) -> i128 {
    x.into()
}

#[scalar]
fn with_tax(price: Decimal) -> Option<Decimal> {
    price.checked_mul(Decimal::new(119, 2))
}

#[scalar]
fn add_days(date: NaiveDate, days: u64) -> Option<NaiveDate> {
    date.checked_add_days(Days::new(days))
}

#[scalar]
fn add_nanos(time: NaiveDateTime, nanos: i64) -> NaiveDateTime {
    time + TimeDelta::nanoseconds(nanos)
}
