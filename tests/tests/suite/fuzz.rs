//! A short run of the fuzzer. The `fuzz` example makes a long one.

use burn_aten_tests::{fuzz, on_every_cpu};

#[test]
fn random_calls_neither_panic_nor_hang() {
    on_every_cpu(|_, device| {
        let tally = fuzz::try_calls(device, 10_000, 1).unwrap_or_else(|error| panic!("{error:#}"));
        assert!(tally.answered > 1000 && tally.refused > 1000, "a one-sided run: {tally:?}");
    });
}
