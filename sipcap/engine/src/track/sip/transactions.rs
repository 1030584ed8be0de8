//! Client transactions, each on one hop (RFC 3261 §17).

mod cut;

use super::attempts::{Attempts, Ending};
use super::errors::{Errors, Unanswered};
use super::leg::Role;
use super::response::Response;
use crate::cache::STEP;
use crate::decode::events::{Batch, INVITE, Method, Sip, TransportError};
use crate::hash::Map;
use crate::net::{Path, Transport};
use crate::tables::{MissedRequestRow, Tables, TransactionRow};
use crate::time::{Nanos, SECOND, millis};
use crate::track::digests::DigestIndex;
use crate::track::shared::{Place, Shared, Timing};
use crate::track::slots::Slots;
use crate::track::timers::Timers;

/// Transactions that may share a key: one request seen on several hops.
const LONGEST_CHAIN: usize = 64;
/// Two taps' clocks can put a response this far before its request.
const CLOCK_SKEW: Nanos = SECOND;
/// A caller in a queue can wait far longer than Timer C, and still be answered.
const LONGEST_RINGING: Nanos = 3600 * SECOND;
const WAITING_RESPONSES: usize = 100_000;

struct Transaction {
    key: u64,
    /// An older transaction with the same key.
    older: Option<u32>,
    variant: u32,
    place: Option<Place>,
    role: Role,
    /// None where it is its attempt's.
    call_id: Option<Box<str>>,
    method: Method,
    cseq: u32,
    path: Path,
    transport: Transport,
    start: Nanos,
    frame: u64,
    last_message: Nanos,
    first_response: Option<Nanos>,
    rang: bool,
    last: Option<(Nanos, u16)>,
    final_frame: u64,
    /// Digests of the latest distinct responses.
    responses: [u32; 6],
    retransmissions: u32,
    response_retransmissions: u32,
}

impl Transaction {
    /// When the client had what stops its retransmissions and its timeout (§17.1.1.2, §17.1.2.2).
    fn satisfied(&self) -> Option<Nanos> {
        if self.method == INVITE { self.first_response } else { self.last.map(|(time, _)| time) }
    }

    fn timed_out(&self, now: Nanos, timing: Timing) -> bool {
        self.satisfied().unwrap_or(now) - self.start >= timing.timeout
    }

    /// Without a final response it is kept longer: for a call that rings, or an answer from a long queue.
    fn forgotten_at(&self, timing: Timing) -> Nanos {
        let patience = match self.last {
            Some(_) => 0,
            None if self.rang => LONGEST_RINGING.max(timing.ringing),
            None => timing.ringing,
        };
        self.last_message + timing.timeout + patience
    }
}

#[derive(Default)]
pub struct Transactions {
    open: Slots<Transaction>,
    newest: DigestIndex,
    timers: Timers<u32>,
    orphans: Map<u64, Orphans>,
    errors: Errors,
}

/// Responses whose request has not been seen, yet.
struct Orphans {
    server: u32,
    /// Each with its variant.
    responses: Vec<(Response, u32)>,
}

impl Orphans {
    fn give_up(&self, shared: &mut Shared) {
        let time = self.responses[0].0.time;
        shared.tables.missed_requests.push(MissedRequestRow { time, server: self.server });
    }
}

impl Transactions {
    pub fn len(&self) -> usize {
        self.open.len()
    }

    #[inline(always)]
    pub fn prefetch_key(&self, message: &Sip) {
        self.newest.prefetch(message.transaction);
    }

    #[inline(always)]
    pub fn prefetch(&self, message: &Sip) {
        if let Some(index) = self.newest.likely_slot(message.transaction) {
            self.open.prefetch(index);
        }
    }

    #[inline(always)]
    fn newest_with(&self, key: u64) -> Option<u32> {
        self.newest.get(key, |index| self.open[index].key == key)
    }

    fn with_key(&self, key: u64) -> impl Iterator<Item = (u32, &Transaction)> {
        let indexes = std::iter::successors(self.newest_with(key), |&index| self.open[index].older);
        indexes.map(|index| (index, &self.open[index]))
    }

    /// Gives the request's place in an attempt, and whether it is a retransmission.
    pub fn add_request(
        &mut self,
        request: &Sip,
        batch: &Batch,
        attempts: &mut Attempts,
        shared: &mut Shared,
    ) -> (Option<Place>, bool) {
        let Sip { arrival, path, .. } = *request;
        let same = self.with_key(request.transaction).enumerate().find(|(depth, (_, known))| {
            let same_hop = known.path.src.host == path.src.host && known.path.dst == path.dst;
            (same_hop && known.variant == request.variant) || *depth == LONGEST_CHAIN
        });
        if let Some((_, (index, _))) = same {
            let known = &mut self.open[index];
            known.retransmissions += 1;
            known.last_message = known.last_message.max(arrival.time);
            shared.counts.retransmissions += 1;
            // Half of T1 is ample for a response to get from the capture point to its client.
            let needless = known.satisfied().is_some_and(|time| arrival.time - time > shared.timing.t1 / 2);
            if let Some(place) = known.place {
                attempts.open.leg(place).add_retransmission(arrival, needless);
            }
            return (known.place, true);
        }
        let joined = attempts.add_request(request, batch, shared);
        let place = joined.map(|(place, _)| place);
        let index = self.open.next_slot();
        let key = request.transaction;
        let older = self.newest.insert(key, index, |other| self.open[other].key == key);
        self.open.insert(Transaction {
            key,
            older,
            variant: request.variant,
            place,
            role: joined.map_or(Role::Other, |(_, role)| role),
            call_id: match place.map(|place| &attempts.open[place.attempt]) {
                Some(attempt)
                    if attempt.public_key().is_some()
                        && attempt.legs[0].call_id_digest == request.call_id =>
                {
                    None
                }
                _ => Some(batch.text(request.call_id_text).into()),
            },
            method: request.method,
            cseq: request.cseq,
            path,
            transport: request.transport,
            start: arrival.time,
            frame: arrival.frame,
            last_message: arrival.time,
            first_response: None,
            rang: false,
            last: None,
            final_frame: 0,
            responses: [0; 6],
            retransmissions: 0,
            response_retransmissions: 0,
        });
        self.timers.set(arrival.time + shared.timing.timeout + SECOND, index);
        if !self.orphans.is_empty() {
            let early = self.orphans.remove(&request.transaction).map(|orphans| orphans.responses);
            for (response, variant) in early.unwrap_or_default() {
                shared.counts.orphan_responses -= 1;
                shared.counts.early_responses += 1;
                self.respond(index, response, (variant, 0), attempts, shared);
            }
        }
        (place, false)
    }

    pub fn add_response(
        &mut self,
        message: &Sip,
        attempts: &mut Attempts,
        shared: &mut Shared,
    ) -> (Option<Place>, bool) {
        let Sip { arrival, path, status, to_tag, .. } = *message;
        let response = Response { time: arrival.time, frame: arrival.frame, status, to_tag };
        // Servers answer from other ports and addresses, so the hop only decides between equal keys.
        let closeness = |known: &Transaction| {
            let (client, server) = (known.path.src, known.path.dst);
            (
                client.host == path.dst.host,
                server.host == path.src.host,
                server == path.src,
                known.last.is_none(),
                client == path.dst,
            )
        };
        let best = self.with_key(message.transaction).max_by_key(|(_, known)| closeness(known));
        let Some((index, _)) = best else {
            shared.counts.orphan_responses += 1;
            if self.orphans.len() < WAITING_RESPONSES {
                let first = Orphans { server: path.src.host, responses: Vec::new() };
                let waiting = &mut self.orphans.entry(message.transaction).or_insert(first).responses;
                waiting.extend((waiting.len() < 8).then_some((response, message.variant)));
            }
            return (attempts.open.find_dialog(message), false);
        };
        let repeated = self.respond(index, response, (message.variant, message.clue), attempts, shared);
        (self.open[index].place, repeated)
    }

    /// True for a retransmission.
    fn respond(
        &mut self,
        index: u32,
        response: Response,
        (variant, nonce): (u32, u64),
        attempts: &mut Attempts,
        shared: &mut Shared,
    ) -> bool {
        let known = &mut self.open[index];
        let response = Response { time: response.time.max(known.start), ..response };
        known.last_message = known.last_message.max(response.time);
        if known.responses.contains(&variant) {
            known.response_retransmissions += 1;
            shared.counts.response_retransmissions += 1;
            if let Some(place) = known.place {
                attempts.add_repeated_response(place, known.role, response);
            }
            return true;
        }
        known.responses.copy_within(..5, 1);
        known.responses[0] = variant;
        known.first_response.get_or_insert(response.time);
        known.rang |= response.status > 100;
        if response.status >= 200 {
            known.final_frame = if known.last.is_none() { response.frame } else { known.final_frame };
            known.last.get_or_insert((response.time, response.status));
        }
        if let Some(place) = known.place {
            let too_late = known.timed_out(response.time, shared.timing);
            attempts.add_response(place, known.role, response, nonce, too_late);
        }
        false
    }

    pub fn add_error(&mut self, error: TransportError) {
        self.errors.add(error);
    }

    pub fn expire(&mut self, now: Nanos, attempts: &mut Attempts, shared: &mut Shared) {
        let stale =
            self.orphans.extract_if(|_, orphans| (now - orphans.responses[0].0.time).abs() >= CLOCK_SKEW);
        stale.for_each(|(_, orphans)| orphans.give_up(shared));
        while let Some(due) = self.timers.due(now) {
            for (position, &index) in due.iter().enumerate() {
                self.prefetch_for_closing(&due[position..], attempts);
                match self.open[index].forgotten_at(shared.timing) {
                    later if later > now => self.timers.set(later.min(now + shared.timing.timeout), index),
                    _ => {
                        let transaction = self.open.remove(index);
                        self.unlink(index, &transaction);
                        close(&transaction, &self.errors, now, attempts, shared);
                    }
                }
            }
        }
        self.errors.expire(now, shared.timing);
    }

    /// Gives what it closed, as `Tracker::close_all` does.
    pub fn close_all(
        &mut self,
        end: Nanos,
        attempts: &mut Attempts,
        shared: &mut Shared,
        after_each: &mut impl FnMut(&mut Tables),
    ) -> Self {
        let closed = std::mem::take(self);
        closed.orphans.values().for_each(|orphans| orphans.give_up(shared));
        let mut coming = closed.open.iter().skip(STEP).map(|(_, next)| next.place);
        for (_, transaction) in closed.open.iter() {
            coming.next().flatten().iter().for_each(|place| attempts.open.prefetch(place.attempt));
            close(transaction, &closed.errors, end, attempts, shared);
            after_each(&mut shared.tables);
        }
        drop(coming);
        closed
    }

    /// For those that come after the first of `due`.
    #[inline(always)]
    fn prefetch_for_closing(&self, due: &[u32], attempts: &Attempts) {
        if let Some(&later) = due.get(2 * STEP) {
            self.open.prefetch(later);
        }
        if let Some(next) = due.get(STEP).map(|&next| &self.open[next]) {
            self.newest.prefetch(next.key);
            next.place.iter().for_each(|place| attempts.open.prefetch(place.attempt));
        }
    }

    fn unlink(&mut self, index: u32, gone: &Transaction) {
        if self.newest.remove(gone.key, index) {
            if let Some(older) = gone.older {
                // The key's only entry has just gone, so no slot can have it.
                self.newest.insert(gone.key, older, |_| false);
            }
            return;
        }
        let mut next = self.newest_with(gone.key);
        while let Some(newer) = next.map(|index| &mut self.open[index]) {
            if newer.older == Some(index) {
                newer.older = gone.older;
                return;
            }
            next = newer.older;
        }
    }
}

fn close(
    transaction: &Transaction,
    errors: &Errors,
    now: Nanos,
    attempts: &mut Attempts,
    shared: &mut Shared,
) {
    let Transaction { key, path, start, last, last_message, first_response, role, .. } = *transaction;
    let unanswered = last.is_none().then_some(Unanswered { key, path, start, last_message, first_response });
    let hidden = unanswered.as_ref().is_some_and(|request| errors.may_hide_response(request, shared.timing));
    let unreachable =
        unanswered.filter(|_| !hidden).and_then(|request| errors.ending(&request, shared.timing));
    let watched = shared.watched_until(last_message, now);
    // A transport error stops the timers (§17.1.4). A BYE's runs on, since RFC 6076 §4.5.2 needs it.
    let timed_out = !hidden
        && transaction.timed_out(watched, shared.timing)
        && (unreachable.is_none() || role == Role::Bye);
    let abandoned =
        !hidden && last.is_none() && !transaction.rang && watched - start >= shared.timing.timeout;
    let ending = Ending { start, timed_out, abandoned, unreachable, hidden };
    shared.counts.transport_errors += u64::from(unreachable.is_some() && first_response.is_none());
    shared.counts.timeouts += u64::from(timed_out);
    shared.counts.transactions += 1;
    shared.counts.answered_transactions += u64::from(transaction.first_response.is_some());
    shared.tables.transactions.push(TransactionRow {
        key: transaction.place.and_then(|place| attempts.close_transaction(place, role, &ending, now)),
        call_id: transaction.call_id.as_deref(),
        method: transaction.method,
        cseq: transaction.cseq,
        src: path.src.host,
        src_port: path.src.port,
        dst: path.dst.host,
        dst_port: path.dst.port,
        transport: transaction.transport as u8,
        start,
        frame: transaction.frame,
        first_response_ms: transaction.first_response.map(|time| millis(time - start)),
        final_response_ms: last.map(|(time, _)| millis(time - start)),
        final_frame: last.map(|_| transaction.final_frame),
        final_status: last.map(|(_, status)| status),
        retransmissions: transaction.retransmissions,
        response_retransmissions: transaction.response_retransmissions,
        timed_out,
    });
}
