//! Capture time. It drives every timer, and it can go backwards.

/// Nanoseconds: since 1970 for an instant, else a duration.
pub type Nanos = i64;

pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1_000_000_000;

/// The end of pcap's 32-bit seconds, in 2106. Instants are kept below it so that sums cannot overflow.
const LATEST: Nanos = (1 << 32) * SECOND;

pub fn instant(nanos: i128) -> Nanos {
    nanos.clamp(0, LATEST.into()) as Nanos
}

pub fn millis(duration: Nanos) -> f64 {
    duration as f64 / MILLISECOND as f64
}

/// The whole second that `now` is in, if timers that were last looked at in `last` are due again. Every
/// part of a capture then looks at the same moments, wherever it began.
#[inline(always)]
pub fn second_due(last: Nanos, now: Nanos) -> Option<Nanos> {
    ((now - last).abs() >= SECOND).then(|| now - now % SECOND)
}
