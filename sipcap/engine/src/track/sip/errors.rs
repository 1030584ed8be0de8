//! Transport errors, kept until the transactions that they may concern have ended (RFC 3261 §18.4).

use crate::decode::events::{Subject, TransportError};
use crate::hash::{Map, digest};
use crate::net::Path;
use crate::time::Nanos;
use crate::track::shared::Timing;

/// A request that had no final response.
pub struct Unanswered {
    pub key: u64,
    pub path: Path,
    pub start: Nanos,
    /// When it was last sent or answered.
    pub last_message: Nanos,
    pub first_response: Option<Nanos>,
}

#[derive(Default)]
pub struct Errors {
    /// In the order of the capture.
    times: Map<u64, Vec<Nanos>>,
    /// By the requests' path: from when to when responses may have passed unread.
    unread: Map<Path, Vec<(Nanos, Nanos)>>,
    last_cleared: Nanos,
}

impl Errors {
    pub fn add(&mut self, TransportError { path, time, subject }: TransportError) {
        if let Subject::Unread(span) = subject {
            return self.unread.entry(path).or_default().push((time - span, time));
        }
        self.times.entry(digest((path.dst, path.src, subject))).or_default().push(time);
    }

    /// When the error came that ended this request. A response after it shows that it ended nothing.
    pub fn ending(&self, request: &Unanswered, timing: Timing) -> Option<Nanos> {
        let Unanswered { key, path, start, last_message, first_response } = *request;
        let first = |subject, from: Nanos, to: Nanos| {
            let times = self.times.get(&digest((path.dst, path.src, subject)))?;
            let from = from.max(first_response.unwrap_or(from));
            times.get(times.partition_point(|&time| time < from)).copied().filter(|&time| time <= to)
        };
        let deadline = if first_response.is_some() { Nanos::MAX } else { start + timing.timeout };
        let found = [
            first(Subject::Request(key), start, deadline),
            first(Subject::Datagram, start, start + timing.t1),
            first(Subject::Datagram, last_message, deadline.min(last_message + timing.t1)),
            first(Subject::Reset, start, deadline),
            // A server that has responded may close an idle connection, and open another (§18.2.2).
            first(Subject::Closed, start, deadline).filter(|_| first_response.is_none()),
        ];
        found.into_iter().flatten().min()
    }

    /// Whether its response may have been in a part of a TLS connection that could not be read.
    pub fn may_hide_response(&self, request: &Unanswered, timing: Timing) -> bool {
        let Unanswered { path, start, first_response, .. } = *request;
        let Some(spans) = self.unread.get(&path) else { return false };
        let next = spans.get(spans.partition_point(|&(_, until)| until < start));
        next.is_some_and(|&(since, _)| first_response.is_some() || since <= start + timing.timeout)
    }

    pub fn expire(&mut self, now: Nanos, timing: Timing) {
        if (now - self.last_cleared).abs() > timing.timeout {
            self.last_cleared = now;
            self.times.retain(|_, times| {
                times.retain(|time| (now - time).abs() < timing.ringing + 4 * timing.timeout);
                !times.is_empty()
            });
            self.unread.retain(|_, spans| {
                spans.retain(|(_, until)| (now - until).abs() < timing.ringing + 4 * timing.timeout);
                !spans.is_empty()
            });
        }
    }
}
