//! Puts each direction of a TCP connection back in order, and hands it to a framer.

use std::collections::BTreeMap;

use super::framing::{Framer, Kind, Sink};
use super::{Arrival, Path};
use crate::bytes::{be16, be32};
use crate::hash::Map;
use crate::limits::{FLOWS, STREAM_BYTES, TCP_HOLE_BYTES};
use crate::seam::{Notes, TIMER_SLACK, Topic, digest_all};
use crate::time::{Nanos, SECOND};

/// How long a hole may wait for TCP to fill it.
const PATIENCE: Nanos = 5 * SECOND;
const IDLE: Nanos = 300 * SECOND;
/// A second tap's copy of a SYN can come this long after the first data; a later one opens a new connection.
const LATE_SYN: Nanos = SECOND / 100;
/// Sequence numbers this far ahead belong to a new connection on the same ports.
const OTHER_CONNECTION: i64 = TCP_HOLE_BYTES as i64;
/// No queue or second tap holds a segment back for this long.
const REORDERING: Nanos = SECOND;
/// How much is kept from the start of a flow joined midway, in case earlier bytes are yet to come.
const OPENING_BYTES: usize = 128 << 10;
/// Counted for each waiting segment, so that tiny ones are bounded too.
const OVERHEAD: usize = 96;

const FIN: u8 = 0x01;
const SYN: u8 = 0x02;
const RST: u8 = 0x04;
const ACK: u8 = 0x10;

pub struct Segment<'a> {
    pub sequence: u32,
    acknowledged: u32,
    flags: u8,
    window: u16,
    pub payload: &'a [u8],
}

impl<'a> Segment<'a> {
    pub fn parse(packet: &'a [u8]) -> Option<Self> {
        let header_length = Some(usize::from(packet.get(12)? >> 4) * 4).filter(|&length| length >= 20)?;
        Some(Self {
            sequence: be32(packet, 4)?,
            acknowledged: be32(packet, 8)?,
            flags: *packet.get(13)?,
            window: be16(packet, 14)?,
            payload: packet.get(header_length..)?,
        })
    }

    pub fn opens(&self) -> bool {
        self.flags & (SYN | ACK | RST) == SYN
    }

    pub fn accepts(&self) -> bool {
        self.flags & (SYN | ACK | RST) == SYN | ACK
    }

    pub fn resets(&self) -> bool {
        self.flags & RST != 0
    }

    pub fn ends(&self) -> bool {
        self.flags & (FIN | RST) != 0
    }

    /// The sender can take no more. FIN, SYN and RST carry a zero window without meaning that.
    pub fn closes_window(&self) -> bool {
        self.window == 0 && self.flags & 0x17 == ACK
    }
}

struct Waiting {
    data: Vec<u8>,
    missing: usize,
    arrival: Arrival,
}

#[derive(Default)]
struct Flow {
    /// The sequence number of offset 0.
    origin: u32,
    /// The lowest offset seen, and the next one wanted.
    lowest: i64,
    next: i64,
    waiting: BTreeMap<i64, Waiting>,
    waiting_bytes: usize,
    /// Every segment so far, while the flow was joined midway and has given no message.
    opening: Option<Vec<(i64, Waiting)>>,
    opening_bytes: usize,
    framer: Framer,
    /// What its latest segment acknowledged.
    acknowledged: Option<u32>,
    last_time: Nanos,
    hole_since: Nanos,
    /// Of TLS: how far the receiver has acknowledged, and since when that is more than the capture has.
    received: i64,
    ahead_since: Nanos,
}

#[derive(Default)]
pub struct Tcp {
    flows: Map<Path, Flow>,
    bytes: usize,
    flows_with_holes: usize,
    pub has_tls: bool,
    pub over_limit: u64,
}

impl Tcp {
    /// Says what the connection carries, as far as is known.
    pub fn add(
        &mut self,
        path: Path,
        segment: &Segment,
        missing: usize,
        arrival: Arrival,
        sink: &mut impl Sink,
    ) -> Kind {
        if self.flows_with_holes > 0 && segment.flags & ACK != 0 {
            self.update(path.reversed(), |flow| flow.hear_ack(segment.acknowledged, path.reversed(), sink));
        }
        if self.has_tls
            && segment.flags & (ACK | SYN | RST) == ACK
            && let Some(back) = self.flows.get_mut(&path.reversed())
        {
            back.note_received(segment.acknowledged, arrival.time);
        }
        let opens = segment.flags & SYN != 0;
        let is_probe = segment.payload == [0] && !self.flows.contains_key(&path); // RFC 1122 §4.2.3.6
        if !opens && (segment.payload.len() + missing == 0 || is_probe) {
            return Kind::Unknown;
        }
        let sequence = segment.sequence.wrapping_add(opens.into());
        let known = self.flows.get(&path).map(|flow| match opens {
            true => flow.origin == sequence && (flow.next == 0 || arrival.time - flow.last_time < LATE_SYN),
            false => flow.is_continued_by(segment, arrival.time),
        });
        if known == Some(false) {
            self.close(path, sink);
            // The other direction is the old connection's too, unless it has only just begun again.
            let is_old = |back: &Flow| arrival.time - back.last_time > REORDERING;
            if segment.opens() || (!opens && self.flows.get(&path.reversed()).is_some_and(is_old)) {
                self.close(path.reversed(), sink);
            }
        }
        let over_limit = self.bytes > STREAM_BYTES || (known.is_none() && self.flows.len() >= FLOWS);
        if over_limit {
            self.over_limit += 1;
            self.close(path, sink);
            if self.flows.len() >= FLOWS {
                return Kind::Unknown;
            }
        }
        if known != Some(true) || over_limit {
            self.flows
                .insert(path, Flow { origin: sequence, opening: (!opens).then(Vec::new), ..Flow::default() });
        }
        let kind = self.update(path, |flow| {
            flow.acknowledged = (segment.flags & ACK != 0).then_some(segment.acknowledged);
            flow.add(flow.offset(sequence), segment.payload, missing, arrival, path, sink);
            flow.framer.kind()
        });
        self.has_tls |= kind == Some(Kind::Tls);
        kind.unwrap_or(Kind::Unknown)
    }

    /// The next bytes of a stream that was put in order before it was saved.
    pub fn add_in_order(&mut self, path: Path, data: &[u8], arrival: Arrival, sink: &mut impl Sink) -> Kind {
        let sequence = self.flows.get(&path).map_or(0, |flow| flow.origin.wrapping_add(flow.next as u32));
        let segment = Segment { sequence, acknowledged: 0, flags: 0, window: 0, payload: data };
        self.add(path, &segment, 0, arrival, sink)
    }

    /// Or may, inside TLS.
    pub fn carries_sip(&self, path: Path) -> bool {
        self.flows.get(&path).is_some_and(|flow| matches!(flow.framer.kind(), Kind::Messages | Kind::Tls))
    }

    pub fn awaits_message(&self, path: Path) -> bool {
        self.flows.get(&path).is_some_and(|flow| flow.framer.is_inside_message() || !flow.waiting.is_empty())
    }

    /// Gives up on old holes and idle flows; on all, without `now`.
    pub fn expire(&mut self, now: Option<Nanos>, sink: &mut impl Sink) {
        let older = |then: Nanos, limit| now.is_none_or(|now| (now - then).abs() > limit);
        let due = self.flows.iter().filter(|(_, flow)| {
            older(flow.last_time, IDLE)
                || (!flow.waiting.is_empty() && older(flow.hole_since, PATIENCE))
                || (flow.lacks_tail() && older(flow.ahead_since, PATIENCE))
        });
        let mut due: Vec<_> = due.map(|(&path, flow)| (flow.hole_since, path, flow.last_time)).collect();
        due.sort_unstable();
        for (_, path, last_time) in due {
            if older(last_time, IDLE) {
                self.close(path, sink);
            } else {
                self.update(path, |flow| flow.give_up(path, sink));
            }
        }
    }

    /// A flow that holds no SIP matters to the later part only once it carries more. See `seam`.
    pub fn note_flows(&self, notes: &mut Notes) {
        let held = |flow: &Flow| (flow.waiting_bytes, flow.framer.held_bytes());
        for (&path, flow) in &self.flows {
            let (name, next) = (Topic::Flow.on(path), flow.origin.wrapping_add(flow.next as u32));
            let state = (next, flow.acknowledged, flow.last_time, flow.framer.kind() as u8, held(flow));
            notes.state(name, state, flow.last_time + IDLE + TIMER_SLACK);
        }
        let holding = self.flows.values().filter(|flow| {
            flow.waiting_bytes > 0 || (flow.framer.kind() != Kind::Unknown && flow.framer.held_bytes() > 0)
        });
        notes.seal(Topic::Flow.of(()), digest_all(holding.map(|flow| (held(flow), flow.last_time))));
    }

    /// Whether a segment has bytes from before the first that were seen of its flow.
    pub fn precedes_flow(&self, path: Path, segment: &Segment) -> bool {
        self.flows.get(&path).is_some_and(|flow| flow.offset(segment.sequence) < flow.lowest - 1)
    }

    pub fn keep_only_tls(&mut self, sink: &mut impl Sink) {
        let others = self.flows.iter().filter(|(_, flow)| flow.framer.kind() != Kind::Tls);
        for path in others.map(|(&path, _)| path).collect::<Vec<_>>() {
            self.close(path, sink);
        }
    }

    fn close(&mut self, path: Path, sink: &mut impl Sink) {
        self.update(path, |flow| {
            flow.give_up(path, sink);
            flow.framer.gap(0, path, sink);
        });
        self.bytes -= self.flows.remove(&path).map_or(0, |flow| flow.held_bytes());
    }

    /// Changes a flow, and keeps the totals true.
    fn update<T>(&mut self, path: Path, change: impl FnOnce(&mut Flow) -> T) -> Option<T> {
        let flow = self.flows.get_mut(&path)?;
        self.bytes -= flow.held_bytes();
        self.flows_with_holes -= usize::from(!flow.waiting.is_empty());
        let result = change(flow);
        self.bytes += flow.held_bytes();
        self.flows_with_holes += usize::from(!flow.waiting.is_empty());
        Some(result)
    }
}

impl Flow {
    fn held_bytes(&self) -> usize {
        self.waiting_bytes + self.opening_bytes + self.framer.held_bytes()
    }

    fn offset(&self, sequence: u32) -> i64 {
        self.next + i64::from(sequence.wrapping_sub(self.origin).wrapping_sub(self.next as u32) as i32)
    }

    /// False for a segment of a new connection on the same ports, whose SYN the capture lacks.
    fn is_continued_by(&self, segment: &Segment, now: Nanos) -> bool {
        let offset = self.offset(segment.sequence);
        if offset == self.next {
            return true;
        }
        // Within one connection acknowledgements only rise, also in segments that are sent again.
        let rise = self.acknowledged.filter(|_| segment.flags & ACK != 0);
        let rise = rise.map_or(0, |last| i64::from(segment.acknowledged.wrapping_sub(last) as i32));
        let after_pause = now - self.last_time > REORDERING;
        let goes_back = rise < 0 || (offset < self.lowest - 1 && self.opening.is_none());
        (self.lowest - OPENING_BYTES as i64..self.next + OTHER_CONNECTION).contains(&offset)
            && rise.abs() < 8 * OTHER_CONNECTION
            && !(after_pause && goes_back)
    }

    fn add(
        &mut self,
        offset: i64,
        data: &[u8],
        missing: usize,
        arrival: Arrival,
        path: Path,
        sink: &mut impl Sink,
    ) {
        self.last_time = arrival.time;
        let copy = || Waiting { data: data.to_vec(), missing, arrival };
        if offset < self.lowest && data.len() > 1 {
            self.go_back(offset, data, arrival, path, sink);
        }
        if let Some(opening) = &mut self.opening {
            opening.push((offset, copy()));
            self.opening_bytes += data.len() + OVERHEAD;
        }
        if offset > self.next {
            if self.waiting.is_empty() {
                self.hole_since = arrival.time;
            }
            self.hold(offset, copy());
        } else {
            self.deliver(offset, data, missing, arrival, path, sink);
        }
        self.skip_holes(if self.waiting_bytes > TCP_HOLE_BYTES { i64::MAX } else { self.next }, path, sink);
        if self.framer.kind() != Kind::Unknown || self.opening_bytes > OPENING_BYTES {
            (self.opening, self.opening_bytes) = (None, 0);
        }
    }

    /// Bytes from before the first that were seen: the flow was joined while it was out of order.
    fn go_back(&mut self, offset: i64, data: &[u8], arrival: Arrival, path: Path, sink: &mut impl Sink) {
        if let Some(opening) = self.opening.take() {
            (self.next, self.framer, self.hole_since) = (offset, Framer::default(), arrival.time);
            for (offset, segment) in &opening {
                self.hold(*offset, Waiting { data: segment.data.clone(), ..*segment });
            }
            self.opening = Some(opening);
        } else {
            let unseen = data.len().min((self.lowest - offset) as usize);
            Framer::default().feed(&data[..unseen], arrival, path, sink);
        }
        self.lowest = offset;
    }

    fn hold(&mut self, offset: i64, segment: Waiting) {
        if self.waiting.get(&offset).is_none_or(|held| held.data.len() < segment.data.len()) {
            self.waiting_bytes += segment.data.len() + OVERHEAD;
            self.waiting_bytes -=
                self.waiting.insert(offset, segment).map_or(0, |old| old.data.len() + OVERHEAD);
        }
    }

    fn deliver(
        &mut self,
        offset: i64,
        data: &[u8],
        missing: usize,
        arrival: Arrival,
        path: Path,
        sink: &mut impl Sink,
    ) {
        let end = offset + (data.len() + missing) as i64;
        if end <= self.next {
            return;
        }
        self.framer.feed(data.get((self.next - offset) as usize..).unwrap_or(&[]), arrival, path, sink);
        if missing > 0 {
            self.framer.cut(missing, path, sink);
        }
        self.next = end;
    }

    /// Delivers what waits at or before offset `limit`, and whatever then follows without a hole.
    fn skip_holes(&mut self, limit: i64, path: Path, sink: &mut impl Sink) {
        while let Some(first) =
            self.waiting.first_entry().filter(|first| *first.key() <= limit.max(self.next))
        {
            let (offset, segment) = first.remove_entry();
            self.waiting_bytes -= segment.data.len() + OVERHEAD;
            self.hole_since = self.last_time;
            if offset > self.next {
                self.framer.gap((offset - self.next) as usize, path, sink);
                self.next = offset;
            }
            self.deliver(offset, &segment.data, segment.missing, segment.arrival, path, sink);
        }
    }

    fn note_received(&mut self, acknowledged: u32, now: Nanos) {
        let offset = self.offset(acknowledged);
        if self.framer.kind() == Kind::Tls && offset > self.received && offset - self.next < OTHER_CONNECTION
        {
            if !self.lacks_tail() {
                self.ahead_since = now;
            }
            self.received = offset;
        }
    }

    /// A lost segment with none after it leaves no hole. A FIN takes a sequence number too.
    fn lacks_tail(&self) -> bool {
        self.received > self.next + 1
    }

    fn give_up(&mut self, path: Path, sink: &mut impl Sink) {
        self.skip_holes(i64::MAX, path, sink);
        if self.lacks_tail() {
            self.framer.gap((self.received - self.next) as usize, path, sink);
            self.next = self.received;
        }
    }

    /// What the receiver has and the capture lacks will not be sent again.
    fn hear_ack(&mut self, acknowledged: u32, path: Path, sink: &mut impl Sink) {
        let offset = self.offset(acknowledged);
        if offset - self.next < TCP_HOLE_BYTES as i64 {
            self.skip_holes(offset, path, sink);
        }
    }
}
