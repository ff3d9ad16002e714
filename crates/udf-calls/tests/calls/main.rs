//! Both endpoints, through the public API.

mod shapes;
mod support;
