#![doc = include_str!("../README.md")]

mod format;
pub mod input;
pub mod output;
pub mod progress;
pub mod tasks;
pub mod terminal;

pub use input::InputOptions;
pub use output::OutputOptions;
pub use udf_job::Name;
