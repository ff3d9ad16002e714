//! Both endpoints, through the public API.

mod callbacks;
mod examples;
mod failures;
mod frames;
mod input;
mod large_values;
mod layers;
mod metadata;
mod observing;
mod output_checks;
mod retention;
mod retrying;
mod seeking;
mod self_closing;
mod shapes;
mod streaming;
mod support;
