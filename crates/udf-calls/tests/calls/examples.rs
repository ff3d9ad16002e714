//! The examples, each of which checks its own result.

#[path = "../../examples/db_callbacks.rs"]
mod callbacks;
#[path = "../../examples/db_large_values.rs"]
mod large_values;
#[path = "../../examples/db_layers.rs"]
mod layers;
#[path = "../../examples/db_run.rs"]
mod run;

#[test]
fn every_example_succeeds() {
    for main in [run::main, layers::main, callbacks::main, large_values::main] {
        main().unwrap();
    }
}
