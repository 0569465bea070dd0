//! One target for all the parsers, so that they build once. `PARSER` names the one to run.
#![no_main]

use std::sync::LazyLock;

use tap_lakefiles::fuzzing::PARSERS;

static PARSER: LazyLock<fn(&[u8])> = LazyLock::new(|| {
    let wanted = std::env::var("PARSER").unwrap_or_default();
    PARSERS.iter().find(|(name, _)| *name == wanted).expect("PARSER names one of fuzzing::PARSERS").1
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| PARSER(data));
