//! The kit against our own runner: as it is, with other legal habits, and broken on purpose.

mod broken_runners;
mod good_runners;
mod reports;
mod support;
