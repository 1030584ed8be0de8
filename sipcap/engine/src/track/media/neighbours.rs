//! Where calls share their ports, a stream is given to a call by when it starts, and calls answered together
//! can get one another's. A stream mostly stops when its own call ends, which sets that right afterwards.

use super::claims::{Claims, MEDIA_START};
use super::session::{Session, Sessions};
use super::stream::Stream;
use crate::net::Path;
use crate::time::{MILLISECOND, Nanos};
use crate::track::shared::AttemptRef;
use crate::track::slots::Slots;

/// How far from its call's end a stream's last packet may be: a packet interval, and a little.
const END_SLACK: Nanos = 30 * MILLISECOND;
/// Streams after which it is known whether they stop with their calls.
const ENOUGH: u64 = 256;

#[derive(Default)]
pub struct Neighbours {
    /// Streams of closed calls, and those that stopped with them.
    closed: u64,
    fitted: u64,
    /// Some call's streams were in doubt, and a neighbour shared both their ends.
    pub had_to_choose: bool,
}

/// A call, and its stream on the path in question.
struct Holder {
    call: AttemptRef,
    stream: Option<u32>,
    fits: bool,
}

/// `end` is how long the capture was watched.
fn misfit(session: &Session, stream: &Stream, end: Nanos) -> Option<Nanos> {
    Some((stream.source.last_time - session.ended.unwrap_or(end)).abs()).filter(|&off| off <= END_SLACK)
}

fn names(session: &Session, path: Path) -> bool {
    session.described(path.src).and(session.described(path.dst)).is_some()
}

impl Neighbours {
    /// For a call that is about to be closed.
    pub fn sort_out(
        &mut self,
        call: AttemptRef,
        end: Nanos,
        claims: &Claims,
        sessions: &mut Sessions,
        open: &mut Slots<Stream>,
    ) {
        let fitting = |session: &Session, open: &Slots<Stream>| {
            session.streams.iter().filter(|&&slot| misfit(session, &open[slot], end).is_some()).count()
        };
        let in_doubt = fitting(&sessions[call], open) < sessions[call].streams.len().max(2);
        let is_worthwhile = self.closed < ENOUGH || 4 * self.fitted >= self.closed;
        if in_doubt && (is_worthwhile || !self.had_to_choose) {
            let calls = answered_together(call, claims, sessions, open);
            let held = calls.iter().flat_map(|&one| &sessions[one].streams).map(|&slot| open[slot].path);
            let mut paths: Vec<_> =
                held.filter(|&path| calls.len() > 1 && names(&sessions[call], path)).collect();
            paths.sort_unstable();
            paths.dedup();
            for path in paths {
                self.had_to_choose |= calls.iter().filter(|&&one| names(&sessions[one], path)).count() > 1;
                if is_worthwhile {
                    self.exchange(&calls, path, end, sessions, open);
                }
            }
        }
        self.closed += sessions[call].streams.len() as u64;
        self.fitted += fitting(&sessions[call], open) as u64;
    }

    /// One stream can stop at a neighbour's end by chance. So streams move only in a ring, or in a chain
    /// that ends at a call without one, and that only where others do stop with their calls.
    fn exchange(
        &self,
        calls: &[AttemptRef],
        path: Path,
        end: Nanos,
        sessions: &mut Sessions,
        open: &mut Slots<Stream>,
    ) {
        let holders = calls.iter().filter(|&&call| names(&sessions[call], path)).map(|&call| {
            let stream = sessions[call].streams.iter().copied().find(|&slot| open[slot].path == path);
            let fits = stream.is_some_and(|slot| misfit(&sessions[call], &open[slot], end).is_some());
            Holder { call, stream, fits }
        });
        let mut holders: Vec<_> = holders.collect();
        let fitted = self.fitted + holders.iter().filter(|one| one.fits).count() as u64;
        let stop_with_calls = 4 * fitted >= self.closed + holders.len() as u64;
        for first in 0..holders.len() {
            let mut chain = vec![first];
            while let Some(slot) =
                chain.last().filter(|&&last| !holders[last].fits).and_then(|&last| holders[last].stream)
            {
                let stream = &open[slot];
                let takers = holders.iter().enumerate().filter_map(|(index, one)| {
                    let lag = stream.start - sessions[one.call].answered?;
                    let is_free =
                        !one.fits && !chain[1..].contains(&index) && (-END_SLACK..MEDIA_START).contains(&lag);
                    Some((misfit(&sessions[one.call], stream, end).filter(|_| is_free)?, index))
                });
                let Some((_, next)) = takers.min() else { break };
                chain.push(next);
                if next == first || (holders[next].stream.is_none() && stop_with_calls) {
                    let moved: Vec<_> =
                        chain[..chain.len() - 1].iter().filter_map(|&at| holders[at].stream.take()).collect();
                    for (slot, pair) in moved.into_iter().zip(chain.windows(2)) {
                        let (from, to) = (holders[pair[0]].call, holders[pair[1]].call);
                        sessions[from].streams.retain(|&held| held != slot);
                        sessions[to].streams.push(slot);
                        open[slot].claim.iter_mut().for_each(|claim| claim.call = to);
                        holders[pair[1]] = Holder { call: to, stream: Some(slot), fits: true };
                    }
                }
            }
        }
    }
}

/// This call and its neighbours. A relay's ports are each call's own, so relayed calls are left out.
fn answered_together(
    call: AttemptRef,
    claims: &Claims,
    sessions: &Sessions,
    open: &Slots<Stream>,
) -> Vec<AttemptRef> {
    let endpoint = sessions[call].descriptions.first().and_then(|first| first.medium.endpoint);
    let Some((endpoint, answered)) = endpoint.zip(sessions[call].answered) else { return Vec::new() };
    let is_neighbour = |other: &Session| {
        other.answered.is_some_and(|time| (time - answered).abs() < MEDIA_START)
            && other.streams.iter().all(|&slot| open[slot].upstream.is_none())
    };
    let mut calls: Vec<_> = claims
        .calls_around(endpoint, call)
        .filter(|&other| sessions.get(other).is_some_and(is_neighbour))
        .collect();
    calls.sort_unstable_by_key(|call| call.key);
    calls.dedup();
    calls
}
