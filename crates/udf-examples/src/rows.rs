//! Scripts over typed rows.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use udf_sdk::{Context, Emitter, Group, Result, aggregate, scalar, set};

/// Adds two numbers.
#[scalar]
pub(crate) fn add(a: f64, b: f64) -> f64 {
    a + b
}

/// The square root, or an error below zero.
#[scalar]
pub(crate) fn checked_sqrt(x: f64) -> Result<f64> {
    if x < 0.0 {
        return Err(format!("cannot take the square root of the negative number {x}").into());
    }
    Ok(x.sqrt())
}

/// Splits text at white space.
#[scalar(emits(word))]
pub(crate) fn split_words(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace()
}

/// `None` until there is a value, since the sum of none is NULL.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Total(Option<i128>);

/// The exact sum.
#[aggregate]
impl Total {
    fn update(&mut self, x: i64) {
        *self.0.get_or_insert(0) += i128::from(x);
    }

    fn merge(&mut self, later: Self) {
        self.0 = self.0.into_iter().chain(later.0).reduce(i128::saturating_add);
    }

    fn finish(&self) -> Option<i128> {
        self.0
    }
}

/// Each value, and its share of its group's sum.
///
/// The share is NULL where the value is, or where the sum is zero.
#[set(input(x), emits(x, share), rewinds)]
pub(crate) fn share(
    group: &mut Group<Option<f64>>,
    out: &mut Emitter<(Option<f64>, Option<f64>)>,
) -> Result<()> {
    let mut sum = 0.0;
    while let Some(x) = group.next()? {
        sum += x.unwrap_or(0.0);
    }
    if !sum.is_finite() {
        return Err("the group's sum is too large for a DOUBLE".into());
    }
    group.reset()?;
    while let Some(x) = group.next()? {
        out.emit((x, x.filter(|_| sum != 0.0).map(|x| x / sum)))?;
    }
    Ok(())
}

/// The user of a named connection.
#[scalar]
pub(crate) fn connection_user(cx: &Context, name: &str) -> Result<String> {
    Ok(cx.connection(name).wait()?.user)
}

/// The source of another script.
#[scalar]
pub(crate) async fn script_source(cx: &Context<'_>, name: &str) -> Result<String> {
    cx.script_source(name).await
}

/// Blocks its thread for so many seconds, and returns them.
#[scalar]
pub(crate) fn sleep(seconds: f64) -> Result<f64> {
    std::thread::sleep(Duration::try_from_secs_f64(seconds)?);
    Ok(seconds)
}

/// Panics.
#[scalar]
pub(crate) fn panic(x: f64) -> f64 {
    panic!("asked to panic at {x}")
}
