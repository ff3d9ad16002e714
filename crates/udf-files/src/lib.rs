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

/// The bytes of all the texts together. Those of a slice are only a part of its buffer.
fn bytes_of(texts: &arrow_array::StringArray) -> &[u8] {
    let offsets = texts.offsets();
    &texts.value_data()[offsets.first() as usize..offsets.last() as usize]
}
