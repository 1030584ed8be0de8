//! Whether a jump in packet times was a step of the clock, and of what size.
//!
//! When time really passes, something shows it: timers resend, calls hang up, RTP timestamps advance, or what
//! was held up comes in a burst. After a step, the traffic goes on at its old pace, and whatever spans the
//! jump is longer than usual by just that much. Without such a witness, the jump is taken to be real.

use std::collections::BTreeSet;

use super::Jump;
use super::history::{History, Message};
use crate::decode::events::{Batch, Event, Rtp};
use crate::hash::Map;
use crate::time::{MILLISECOND, Nanos, SECOND};

/// The pace on each side is taken over this many requests and this long, at least.
const REQUESTS: usize = 24;
const SPAN: Nanos = SECOND;
/// Near either end of the traffic, this many will do.
const FEWEST_REQUESTS: usize = 8;
/// With 24 random arrivals on each side, chance gives this ratio of paces once in 4,000.
const PACE_RATIO: f64 = 3.0;
/// Of calls or resent requests, since one alone can fit by chance.
const FEWEST_WITNESSES: usize = 3;
/// The usual length of calls is taken from this many, since the few next to a jump can be alike by chance.
const USUAL_CALLS: usize = 48;
/// How often T1 doubles before Timer B ends an INVITE (RFC 3261 §17.1.1.2), and until it is T2 (§17.1.2.2).
const DOUBLINGS: u32 = 5;
const DOUBLINGS_TO_T2: u32 = 3;
/// RTP that was last seen longer before the jump than this had already stopped.
const PACKET_TIME: Nanos = 100 * MILLISECOND;
/// How many packets of a stream show its pace.
const PACKETS: usize = 8;

/// The traffic that led up to a jump.
pub struct Before<'a> {
    history: &'a History,
    jump: &'a Jump,
    /// Of the earlier steps: the history is corrected for them, and the events after the jump are not yet.
    offset: Nanos,
    /// Empty unless requests came steadily.
    messages: Vec<Message>,
    /// The last packet of each stream that was flowing.
    streams: Vec<Rtp>,
}

/// The traffic that followed it, on the history's clock.
#[derive(Default)]
pub struct After {
    messages: Vec<Message>,
    /// The Call-ID of each ACK.
    call_starts: BTreeSet<u64>,
    /// The next packets of each of `Before::streams`.
    streams: Vec<Vec<Rtp>>,
    /// Later events would add nothing.
    pub is_whole: bool,
}

/// What one kind of witness says.
enum Finding {
    Step(Nanos),
    TimePassed,
    Nothing,
}

impl Finding {
    /// One objection is enough. The first witness is the more exact.
    fn agreed(findings: [Self; 2]) -> Self {
        match findings {
            [Self::TimePassed, _] | [_, Self::TimePassed] => Self::TimePassed,
            [Self::Nothing, finding] | [finding, _] => finding,
        }
    }
}

impl<'a> Before<'a> {
    /// None if the traffic was too thin or uneven for the jump to stand out.
    pub fn of(history: &'a History, jump: &'a Jump, offset: Nanos) -> Option<Self> {
        let end = jump.from - offset;
        let mut streams: Vec<Rtp> = Vec::new();
        history.note_need_of_rtp_since(end - PACKET_TIME);
        for packet in history.rtp.iter().rev().take_while(|one| (end - one.sample.time).abs() < PACKET_TIME) {
            if !streams.iter().any(|known| is_same_stream(known, packet)) {
                streams.push(*packet);
            }
        }
        let (mut messages, mut requests, mut later) = (Vec::new(), 0, end);
        let mut earlier = history.messages.iter().rev();
        while requests < REQUESTS || end - later < SPAN {
            let Some(message) = earlier.next() else {
                history.note_need_of_messages_since(later - jump.longest_other_gap());
                break;
            };
            if jump.is_rivalled_by(later - message.time) {
                break;
            }
            messages.push(*message);
            requests += usize::from(message.is_request());
            later = message.time;
        }
        // A burst has no pace.
        if requests < FEWEST_REQUESTS || (end - later < SPAN / 2 && requests < 1000) {
            messages.clear();
        }
        messages.reverse();
        let before = Self { history, jump, offset, messages, streams };
        (!before.messages.is_empty() || !before.streams.is_empty()).then_some(before)
    }

    pub fn gather<'b>(&self, events: impl Iterator<Item = (&'b Event, &'b Batch)>) -> After {
        let mut after = After { streams: vec![Vec::new(); self.streams.len()], ..After::default() };
        let span = self.messages.first().map_or(0, |first| self.jump.from - self.offset - first.time);
        let end = self.jump.to + span.max(SPAN);
        for (event, batch) in events {
            match event {
                Event::Rtp(packet) if packet.sample.time <= end => {
                    let place = self.streams.iter().position(|known| is_same_stream(known, packet));
                    if let Some(next) = place.map(|at| &mut after.streams[at]).filter(|n| n.len() < PACKETS) {
                        next.push(*packet);
                    }
                }
                Event::Sip(index) if batch.messages[*index as usize].arrival.time <= end => {
                    let sip = &batch.messages[*index as usize];
                    match Message::of(sip) {
                        _ if sip.arrival.frame < self.jump.frame => {}
                        Some(one) => after.messages.push(Message { time: one.time - self.offset, ..one }),
                        None => after.call_starts.extend([sip.call_id]),
                    }
                }
                Event::Rtcp(..) | Event::Error(_) | Event::Connection(_) | Event::Finished(_) => {}
                _ => return After { is_whole: true, ..after },
            }
        }
        after
    }

    /// The size of the step, if it was one. `t1` is RFC 3261's.
    pub fn step(&self, after: &After, t1: Nanos) -> Option<Nanos> {
        let keeps_pace = self.keeps_pace(after);
        // The senders' own clocks are believed first, since under overload no delay or length is usual.
        let by_timers = if keeps_pace { self.by_timers(after, t1) } else { Finding::Nothing };
        let finding = match Finding::agreed([self.by_rtp(after), by_timers]) {
            Finding::Nothing if keeps_pace => {
                Finding::agreed([self.by_transactions(after), self.by_calls(after)])
            }
            finding => finding,
        };
        // The two packets keep their order.
        if let Finding::Step(size) = finding { Some(size.min(self.jump.size())) } else { None }
    }

    /// Whether something that took `excess` longer than usual did so by the length of the jump.
    fn finding(&self, excess: Nanos) -> Finding {
        if self.jump.is_rivalled_by(excess - self.jump.size()) {
            Finding::TimePassed
        } else {
            Finding::Step(excess)
        }
    }

    fn keeps_pace(&self, after: &After) -> bool {
        let pace = |messages: &[Message]| {
            let requests = messages.iter().filter(|one| one.is_request()).count();
            let span = messages.last()?.time - messages.first()?.time;
            (requests >= FEWEST_REQUESTS).then_some(requests as f64 / span as f64)
        };
        let ratio = pace(&self.messages).zip(pace(&after.messages)).map(|(old, new)| new / old);
        ratio.is_some_and(|ratio| (1.0 / PACE_RATIO..PACE_RATIO).contains(&ratio))
    }

    /// A stream goes on with its next sequence number and timestamp, and does not hurry to catch up.
    fn by_rtp(&self, after: &After) -> Finding {
        let mut excesses = Vec::new();
        for (last, next) in self.streams.iter().zip(&after.streams) {
            let [first, .., end] = &next[..] else { continue };
            let ticks = |a: &Rtp, b: &Rtp| b.sample.header.timestamp.wrapping_sub(a.sample.header.timestamp);
            let elapsed = end.sample.time - first.sample.time;
            if next.len() < PACKETS || ticks(first, end) == 0 {
                continue;
            }
            // No clock rate of RTP is above 90 kHz, and 192 kHz leaves room for jitter.
            let tick = elapsed as f64 / f64::from(ticks(first, end));
            let hurries = tick < SECOND as f64 / 192e3 || elapsed < 5 * MILLISECOND * PACKETS as Nanos;
            let follows = first.sample.header.sequence == last.sample.header.sequence.wrapping_add(1);
            let usual = (f64::from(ticks(last, first)) * tick) as Nanos;
            let is_witness = follows && !hurries && (0..PACKET_TIME).contains(&usual);
            let gap = first.sample.time - self.offset - last.sample.time;
            excesses.push(if is_witness { gap - usual } else { 0 });
        }
        // One stream alone may be a sender that paused.
        match median(&mut excesses) {
            Some(excess) if excesses.len() > 1 => self.finding(excess),
            _ => Finding::Nothing,
        }
    }

    /// Requests are sent again after T1 or a doubling of it (RFC 3261 §17.1), plus the jump.
    fn by_timers(&self, after: &After, t1: Nanos) -> Finding {
        let requests = after.messages.iter().rev().filter(|one| one.is_request() && one.over_udp);
        let mut next: Map<u64, Nanos> = requests.map(|one| (one.transaction, one.time)).collect();
        // Where most requests are answered, any that are resent are soon resent.
        let responses = self.messages.iter().filter(|one| !one.is_request()).count();
        let longest = t1 << if 3 * responses < self.messages.len() { DOUBLINGS } else { DOUBLINGS_TO_T2 };
        let since = self.jump.from - self.offset - longest - t1 / 8;
        self.history.note_need_of_messages_since(since);
        let earlier = self.history.messages.iter().rev().filter(|one| one.is_request() && one.time >= since);
        let waits: Vec<_> =
            earlier.filter_map(|one| Some(next.remove(&one.transaction)? - one.time)).collect();
        let timer_near =
            |wait: Nanos| (0..=DOUBLINGS).map(|n| t1 << n).find(|timer| (wait - timer).abs() < t1 / 8);
        let on_time = waits.iter().filter(|&&wait| timer_near(wait).is_some()).count();
        let mut excesses: Vec<_> =
            waits.iter().filter_map(|wait| Some(wait - timer_near(wait - self.jump.size())?)).collect();
        let is_most = |count: usize| count >= FEWEST_WITNESSES && 3 * count > 2 * waits.len();
        match (is_most(on_time), is_most(excesses.len())) {
            (true, false) => Finding::TimePassed,
            (false, true) => median(&mut excesses).map_or(Finding::Nothing, Finding::Step),
            _ => Finding::Nothing,
        }
    }

    /// Requests that were waiting are answered in the usual time plus the jump, and none was sent again.
    fn by_transactions(&self, after: &After) -> Finding {
        let (mut waiting, mut delays) = (Map::<u64, Message>::default(), Vec::new());
        for message in &self.messages {
            if message.is_request() {
                waiting.entry(message.transaction).or_insert(*message);
            } else if let Some(request) = waiting.remove(&message.transaction) {
                delays.push((message.time - request.time, request.is_bye));
            }
        }
        // A DUT that freezes also silences a generator that waits for it. Only over UDP would that one resend.
        let is_open_loop = after.messages.first().is_some_and(Message::is_request);
        let usual = [false, true].map(|is_bye| {
            median(&mut delays.iter().filter(|one| one.1 == is_bye).map(|one| one.0).collect::<Vec<_>>())
        });
        let mut excesses = Vec::new();
        for message in &after.messages {
            let Some(request) = waiting.remove(&message.transaction) else { continue };
            let would_resend = request.over_udp && self.jump.size() > SECOND;
            if message.is_request() {
                excesses.push(0);
            } else if is_open_loop || would_resend || self.jump.size() < 0 {
                let delay = message.time - request.time;
                excesses.extend(usual[usize::from(request.is_bye)].map(|usual| delay - usual));
            }
        }
        median(&mut excesses).map_or(Finding::Nothing, |excess| self.finding(excess))
    }

    /// Calls that span the jump last the usual time plus the jump.
    fn by_calls(&self, after: &After) -> Finding {
        let spans_it = |one: &&Message| one.is_bye && !after.call_starts.contains(&one.call_id);
        let later: Map<_, _> =
            after.messages.iter().rev().filter(spans_it).map(|one| (one.call_id, one.time)).collect();
        if later.len() < FEWEST_WITNESSES {
            return Finding::Nothing;
        }
        let [mut usual, mut spanning] = [self.latest_byes(), later].map(|byes| self.call_lengths(byes));
        let (Some(old), Some(new)) = (median(&mut usual), median(&mut spanning)) else {
            return Finding::Nothing;
        };
        // Calls of random length say nothing about a jump that is short beside them.
        let spread = usual[usual.len() * 3 / 4] - usual[usual.len() / 4];
        if usual.len().min(spanning.len()) < FEWEST_WITNESSES || self.jump.is_rivalled_by(spread) {
            return Finding::Nothing;
        }
        match self.finding(new - old) {
            // Nor do they give its size, which is then the whole of the jump.
            Finding::Step(_) if spread > PACKET_TIME => Finding::Step(self.jump.size()),
            finding => finding,
        }
    }

    /// By Call-ID, the times of the BYEs that show how long calls usually last.
    fn latest_byes(&self) -> Map<u64, Nanos> {
        let mut byes = Map::default();
        for (age, message) in self.history.messages.iter().rev().enumerate() {
            if age >= self.messages.len() && byes.len() >= USUAL_CALLS {
                return byes;
            }
            byes.extend(message.is_bye.then_some((message.call_id, message.time)));
        }
        // More of them could lie any distance back.
        self.history.note_need_of_messages_since(Nanos::MIN);
        byes
    }

    /// Of those calls whose start is known.
    fn call_lengths(&self, mut byes: Map<u64, Nanos>) -> Vec<Nanos> {
        let (mut starts, mut lengths) = (self.history.call_starts.iter().rev(), Vec::new());
        while let Some((call_id, start)) = starts.next().filter(|_| !byes.is_empty()) {
            lengths.extend(byes.remove(call_id).map(|end| end - start));
        }
        byes.into_values().for_each(|time| self.history.note_need_of_start_of_call(time));
        lengths
    }
}

fn is_same_stream(one: &Rtp, other: &Rtp) -> bool {
    one.sample.header.ssrc == other.sample.header.ssrc && one.path == other.path
}

/// Sorts them.
fn median(values: &mut [Nanos]) -> Option<Nanos> {
    values.sort_unstable();
    values.get(values.len().checked_sub(1)? / 2).copied()
}
