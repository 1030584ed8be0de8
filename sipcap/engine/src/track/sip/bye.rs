//! The BYE that ends a leg.

use crate::net::Host;
use crate::time::Nanos;
use crate::track::shared::Timing;

/// The end of a leg that sent a request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Caller,
    Callee,
}

#[derive(Clone, Copy)]
pub struct Bye {
    pub sent: Nanos,
    pub side: Side,
    pub sender: Host,
    pub receiver: Host,
    /// The first 2xx, or else the first refusal that was no challenge.
    pub response: Option<(Nanos, u16)>,
    pub timed_out: bool,
    pub unreachable: bool,
}

impl Bye {
    /// It was put off, as by 503 with Retry-After (RFC 6076 §4.4).
    pub fn may_be_retried(&self) -> bool {
        self.response.is_some_and(|(_, status)| matches!(status, 480 | 486 | 500 | 503 | 600 | 603))
    }

    /// It could not be delivered, or drew a challenge that nobody answered.
    pub fn is_abandoned(&self, end: Nanos, timing: Timing) -> bool {
        match self.response {
            Some((time, 401 | 407)) => end - time >= timing.timeout,
            Some(_) => false,
            None => self.unreachable,
        }
    }

    pub fn answered_at(&self) -> Option<Nanos> {
        self.response.filter(|&(_, status)| status < 300).map(|(time, _)| time)
    }
}
