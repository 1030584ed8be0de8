//! Any bytes as a key log and as the two streams of a TLS connection, with holes.
#![no_main]

use sipcap_engine::decode::{Options, Output};
use sipcap_engine::net::connections::Connections;
use sipcap_engine::net::framing::Sealed;
use sipcap_engine::net::{Arrival, Endpoint, Path};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (mut connections, mut output) = (Connections::new(0), Output::new(&Options::default()));
    // A random of zeros has keys, so that records get as far as the ciphers.
    let secrets = &connections.keyring.log.embedded;
    for label in ["CLIENT_RANDOM", "CLIENT_TRAFFIC_SECRET_0", "SERVER_TRAFFIC_SECRET_0"] {
        secrets.add(format!("{label} {} {}\n", "00".repeat(32), "11".repeat(48)).as_bytes());
    }
    secrets.add(data);
    let path = Path { src: Endpoint { host: 0, port: 40_000 }, dst: Endpoint { host: 0, port: 5061 } };
    // Each piece is a byte that says what it is, its length, and its bytes.
    let mut rest = data;
    while let [what, length, after @ ..] = rest {
        let piece;
        (piece, rest) = after.split_at(after.len().min(usize::from(*length)));
        // The higher bits give its time, and whether it is from before `--from`.
        let arrival = Arrival { time: i64::from(what >> 4) * 100_000_000, ..Arrival::default() };
        connections.before_range = (what & 8 != 0).then_some(0);
        let part = match what >> 1 & 3 {
            0 => Sealed::First(piece, arrival),
            1 => Sealed::Lost(piece.len()),
            _ => Sealed::Next(piece, arrival),
        };
        connections.add(part, if what & 1 == 0 { path } else { path.reversed() }, &mut output);
    }
    connections.expire(0, true);
});
