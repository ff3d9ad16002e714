//! The example runner, as a program of its own.

fn main() -> std::process::ExitCode {
    udf_examples::runner().main()
}
