//! The examples, each of which checks its own result.

#[path = "../../examples/callbacks.rs"]
mod callbacks;
#[path = "../../examples/large_values.rs"]
mod large_values;
#[path = "../../examples/layers.rs"]
mod layers;
#[path = "../../examples/run.rs"]
mod run;

#[test]
fn every_example_succeeds() {
    for main in [run::main, layers::main, callbacks::main, large_values::main] {
        main().unwrap();
    }
}
