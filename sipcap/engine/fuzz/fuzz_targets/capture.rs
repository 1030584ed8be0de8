//! Any bytes as a capture file, through every parser and the tracker. Small real captures make good seeds.
#![no_main]

use sipcap_engine::decode::Options;
use sipcap_engine::pipeline::run_in_memory;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    // A refusal is a right answer to most inputs; only a panic, a hang or runaway memory is a finding.
    let _ = run_in_memory(data.to_vec(), &Options { keep_messages: true, ..Options::default() });
});
