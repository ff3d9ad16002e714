//! Scripts written with the SDK, each in a runner process, called over its socket.

mod accumulators;
mod callbacks;
mod fault_table;
mod groups;
mod isolation;
mod large_values;
mod memory;
mod operations;
mod shapes;
mod support;
mod values;
