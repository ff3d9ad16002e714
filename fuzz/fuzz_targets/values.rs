#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    udf_fuzz::values::check(input);
});
