//! One RTP source's counts and timing.

use super::formats::Role;
use super::packet::Header;
use super::sequence::{Order, Sequence};
use crate::cache::prefetch;
use crate::time::{MILLISECOND, Nanos, SECOND};

/// Arrivals are remembered for this many sequence numbers: 1.28 s of 20 ms packets.
const REMEMBERED: usize = 64;
/// Without IP ids, a later repeat may be another call that plays the same file.
pub const NAMELESS_COPY: Nanos = 5 * MILLISECOND;
/// A number seen again after this long is a file played again, not a duplicate.
const REPLAY: Nanos = SECOND;
/// No network gains this much time between two packets, so the sender moved its timestamps.
const TIMESTAMP_JUMP: f64 = SECOND as f64;
/// On hold, a gap longer than any packet interval is the sender's own silence.
const SILENCE: Nanos = 100 * MILLISECOND;
/// With more packets lost than this, a gap is an outage whatever the sender did meanwhile.
const LOST_IN_A_PAUSE: i16 = 3;
/// RFC 3551 §4.2's default interval between packets, assumed until a stream has shown its own.
const DEFAULT_INTERVAL: Nanos = 20 * MILLISECOND;
/// A sender that steadily leaves more than this between packets is pausing: DTX, text or slow video.
const LONGEST_INTERVAL: Nanos = 60 * MILLISECOND;

#[derive(Clone, Copy)]
pub struct Sample {
    pub header: Header,
    pub time: Nanos,
    pub ip_id: u16,
}

/// What the packet's payload type means. A clock of 0 is unknown.
#[derive(Clone, Copy)]
pub struct Meaning {
    pub clock_hz: u32,
    pub role: Role,
    pub is_audio: bool,
}

#[derive(Clone, Copy, Default)]
struct Remembered {
    /// Microseconds, wrapping. Zero means nothing.
    micros: u32,
    sequence: u16,
    ip_id: u16,
}

#[derive(Clone, Copy, Default)]
pub struct Mean {
    sum: f64,
    count: u32,
}

impl Mean {
    pub fn add(&mut self, value: f64) {
        self.sum += value;
        self.count += 1;
    }

    pub fn value(self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / f64::from(self.count))
    }
}

/// Figures over some stretch of a stream. Times are in nanoseconds.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub packets: u32,
    pub max_delta: Option<Nanos>,
    pub jitter: Mean,
    pub transit: Mean,
}

impl Tally {
    pub fn absorb(&mut self, part: Self) {
        self.packets += part.packets;
        self.max_delta = self.max_delta.max(part.max_delta);
        for (whole, part) in [(&mut self.jitter, part.jitter), (&mut self.transit, part.transit)] {
            whole.sum += part.sum;
            whole.count += part.count;
        }
    }
}

/// Kept in this order, so that the long list of arrivals does not part the rest.
#[repr(C)]
pub struct Source {
    pub sequence: Sequence,
    /// Since the owner last took it.
    pub tally: Tally,
    pub last_time: Nanos,
    pub max_gap: Option<Nanos>,
    /// The longest gap that was the sender's own choice, holds aside.
    pub longest_pause: Nanos,
    pub max_jitter: f64,
    pub distinct: u32,
    pub on_hold: bool,
    /// An offer or answer has passed since the last packet.
    renegotiated: bool,
    /// A hold has ended, and its silence may not have.
    pub resuming: bool,
    constant_ip_id: bool,
    last_ip_id: u16,
    pub after_comfort_noise: bool,
    after_marker: bool,
    /// The shortest step in timestamps that came twice running, and the latest step. Zero is none.
    interval_ticks: u32,
    last_ticks: u32,
    jitter: f64,
    /// Arrival, timestamp and clock of the last packet that counted for jitter.
    reference: Option<(Nanos, u32, u32)>,
    jumped_to: Option<u16>,
    last_event: Option<u32>,
    copies: u32,
    pub duplicates: u32,
    pub reordered: u32,
    pub restarts: u32,
    pub events: u32,
    arrivals: [Remembered; REMEMBERED],
}

impl Source {
    pub fn new() -> Self {
        Self {
            sequence: Sequence::default(),
            tally: Tally::default(),
            last_time: 0,
            max_gap: None,
            longest_pause: 0,
            max_jitter: 0.0,
            distinct: 0,
            duplicates: 0,
            reordered: 0,
            restarts: 0,
            events: 0,
            on_hold: false,
            renegotiated: false,
            resuming: false,
            copies: 0,
            constant_ip_id: true,
            last_ip_id: 0,
            after_comfort_noise: false,
            after_marker: false,
            interval_ticks: 0,
            last_ticks: 0,
            jitter: 0.0,
            reference: None,
            last_event: None,
            jumped_to: None,
            arrivals: [Remembered::default(); REMEMBERED],
        }
    }

    /// Some field in each part of memory that the next packet will need.
    #[inline]
    pub fn prefetch(&self, sequence: u16) {
        prefetch(&self.sequence);
        prefetch(&self.last_time);
        prefetch(&self.jitter);
        prefetch(&self.arrivals[usize::from(sequence) % REMEMBERED].micros);
    }

    /// How long before `time` this sequence number arrived, if it is still remembered.
    pub fn age_of(&self, sequence: u16, time: Nanos) -> Option<Nanos> {
        let remembered = self.arrivals[usize::from(sequence) % REMEMBERED];
        let micros = ((time / 1_000) as u32).wrapping_sub(remembered.micros) as i32;
        (remembered.micros != 0 && remembered.sequence == sequence).then(|| Nanos::from(micros) * 1_000)
    }

    /// Whether this is a mirror port's second copy; `net::copies` has the reasoning.
    pub fn take_copy(&mut self, sample: &Sample, window: Nanos) -> bool {
        let sequence = sample.header.sequence;
        let window =
            if self.constant_ip_id && sample.ip_id <= 1 { window.min(NAMELESS_COPY) } else { window };
        let same = self.age_of(sequence, sample.time).is_some_and(|age| age.abs() <= window)
            && self.arrivals[usize::from(sequence) % REMEMBERED].ip_id == sample.ip_id;
        let copy = same && (!self.constant_ip_id || self.copies + 2 > self.distinct / 4);
        self.copies += u32::from(copy);
        copy
    }

    pub fn add(&mut self, sample: &Sample, meaning: Meaning) {
        let Sample { header, time, ip_id } = *sample;
        let expected = self.sequence.expected_next();
        self.tally.packets += 1;
        if self.distinct == 0 {
            self.sequence.restart(header.sequence);
        } else if !self.place(sample, meaning) {
            self.duplicates += 1;
            return;
        } else {
            self.constant_ip_id = ip_id == self.last_ip_id;
            self.time_gap(sample, meaning, header.sequence.wrapping_sub(expected));
        }
        self.distinct += 1;
        (self.last_time, self.last_ip_id, self.renegotiated) = (time, ip_id, false);
        (self.after_comfort_noise, self.after_marker) = (meaning.role == Role::ComfortNoise, header.marker);
        self.arrivals[usize::from(header.sequence) % REMEMBERED] =
            Remembered { micros: ((time / 1_000) as u32).max(1), sequence: header.sequence, ip_id };
        if meaning.role == Role::TelephoneEvent {
            // An event's packets share one timestamp (RFC 4733 §2.5.1.2), so they say nothing of jitter.
            self.events += u32::from(self.last_event.replace(header.timestamp) != Some(header.timestamp));
        } else if meaning.clock_hz > 0 {
            self.update_jitter(sample, meaning.clock_hz);
        }
    }

    /// Counts the sequence number; false for a duplicate.
    fn place(&mut self, sample: &Sample, meaning: Meaning) -> bool {
        let number = sample.header.sequence;
        let jumped_to = self.jumped_to.take();
        let order = match self.sequence.classify(number) {
            Order::Ahead(1) => Order::Ahead(1),
            _ if jumped_to.is_some_and(|first| (1..=3).contains(&number.wrapping_sub(first))) => {
                self.sequence.restart(jumped_to.unwrap_or(number));
                (self.restarts, self.reference) = (self.restarts + 1, None);
                Order::Ahead(1)
            }
            Order::Duplicate if self.age_of(number, sample.time).is_none_or(|age| age > REPLAY) => {
                Order::Jump
            }
            // New bases after a re-INVITE can land anywhere, also just ahead of the old ones.
            Order::Ahead(_) | Order::Late if self.renegotiated && self.timestamp_is_new(sample, meaning) => {
                Order::Jump
            }
            order => order,
        };
        match order {
            Order::Ahead(_) => self.sequence.receive(number),
            Order::Late => {
                self.sequence.receive(number);
                self.reordered += 1;
            }
            Order::Duplicate => {
                self.jumped_to = jumped_to;
                return false;
            }
            Order::Jump => self.jumped_to = Some(number),
        }
        true
    }

    /// `missing` is how many sequence numbers the packet skips.
    fn time_gap(&mut self, sample: &Sample, meaning: Meaning, missing: u16) {
        let gap = (sample.time - self.last_time).max(0);
        self.max_gap = self.max_gap.max(Some(gap));
        let is_usual =
            |(_, timestamp, _)| sample.header.timestamp.wrapping_sub(timestamp) == self.interval_ticks;
        let may_be_silence = sample.header.marker | self.on_hold | self.resuming | self.after_comfort_noise;
        if may_be_silence || meaning.role != Role::Media || !self.reference.is_none_or(is_usual) {
            self.time_unusual_gap(gap, sample, meaning, missing);
        } else {
            self.tally.max_delta = self.tally.max_delta.max(Some(gap));
        }
    }

    #[inline(never)]
    fn time_unusual_gap(&mut self, gap: Nanos, sample: &Sample, meaning: Meaning, missing: u16) {
        // In audio the marker starts a talkspurt, unless every packet has it. In video it ends a frame.
        let always_marked = self.after_marker && self.distinct > 1 && meaning.clock_hz > 0;
        // Timestamps run on through a silence (RFC 3550 §5.1), so where they show none there was none.
        let ticks = self.reference.map(|(_, timestamp, _)| sample.header.timestamp.wrapping_sub(timestamp));
        let is_continuous = self.interval_ticks > 0 && ticks == Some(self.interval_ticks);
        let starts_talking = sample.header.marker && meaning.is_audio && !always_marked && !is_continuous;
        if (self.on_hold || self.resuming) && gap > SILENCE {
            self.reference = None;
        } else if starts_talking || meaning.role == Role::ComfortNoise || self.after_comfort_noise {
            self.longest_pause = self.longest_pause.max(gap);
        } else {
            let delta = self.without_pause(gap, sample, meaning, missing).unwrap_or(gap);
            self.tally.max_delta = self.tally.max_delta.max(Some(delta));
            self.longest_pause = self.longest_pause.max(gap - delta);
        }
        self.resuming = false;
    }

    /// A gap, less what the timestamps show that the sender chose to leave (RFC 3551 §4.1).
    fn without_pause(
        &mut self,
        gap: Nanos,
        sample: &Sample,
        meaning: Meaning,
        missing: u16,
    ) -> Option<Nanos> {
        let (lateness, sent_gap) =
            self.difference(sample, meaning.clock_hz).filter(|_| meaning.role == Role::Media)?;
        let ticks = sample.header.timestamp.wrapping_sub(self.reference?.1);
        let steady = missing == 0 && std::mem::replace(&mut self.last_ticks, ticks) == ticks;
        let is_interval = sent_gap > 0.0 && sent_gap <= LONGEST_INTERVAL as f64;
        if steady && is_interval && (self.interval_ticks == 0 || ticks < self.interval_ticks) {
            self.interval_ticks = ticks;
        }
        let interval = match self.interval_ticks {
            0 if is_interval && sent_gap <= 2.0 * DEFAULT_INTERVAL as f64 => return None,
            0 => DEFAULT_INTERVAL,
            ticks => Nanos::from(ticks) * SECOND / Nanos::from(meaning.clock_hz),
        };
        // Lost packets leave a gap that the sender did not choose. A late one has no place in the order.
        let due = interval.saturating_mul(
            1 + Nanos::from(Some((missing as i16).max(0)).filter(|&lost| lost <= LOST_IN_A_PAUSE)?),
        );
        Some((lateness as Nanos).saturating_add(due).max(interval).min(gap))
    }

    /// New SDP may change the interval between packets.
    pub fn renegotiate(&mut self) {
        (self.renegotiated, self.interval_ticks) = (true, 0);
    }

    /// RFC 3550's D, and the part of it that the timestamps give, in nanoseconds.
    fn difference(&self, sample: &Sample, clock_hz: u32) -> Option<(f64, f64)> {
        let (time, timestamp, _) = self.reference.filter(|reference| reference.2 == clock_hz)?;
        let ticks = sample.header.timestamp.wrapping_sub(timestamp) as i32;
        let sent_gap = f64::from(ticks) * SECOND as f64 / f64::from(clock_hz);
        Some(((sample.time - time) as f64 - sent_gap, sent_gap))
    }

    fn timestamp_is_new(&self, sample: &Sample, meaning: Meaning) -> bool {
        self.difference(sample, meaning.clock_hz)
            .is_some_and(|(difference, _)| difference.abs() > TIMESTAMP_JUMP)
    }

    /// RFC 3550 A.8.
    fn update_jitter(&mut self, sample: &Sample, clock_hz: u32) {
        if self.jumped_to.is_some() {
            return;
        }
        if let Some((difference, sent_gap)) = self.difference(sample, clock_hz)
            && difference > -TIMESTAMP_JUMP
            && sent_gap > -TIMESTAMP_JUMP
        {
            self.jitter += (difference.abs() - self.jitter) / 16.0;
            self.max_jitter = self.max_jitter.max(self.jitter);
            self.tally.jitter.add(self.jitter);
        }
        self.reference = Some((sample.time, sample.header.timestamp, clock_hz));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The maximum packet delay in ms, of packets given as arrival in ms, sequence number and ms by timestamp.
    fn max_delta(is_audio: bool, marker: bool, packets: &[(i64, u16, u32)]) -> Option<i64> {
        let mut source = Source::new();
        for &(ms, sequence, sent) in packets {
            let header = Header {
                marker,
                payload_type: 96,
                sequence,
                timestamp: 8 * sent,
                ssrc: 1,
                event_sized: false,
            };
            let sample = Sample { header, time: SECOND + ms * MILLISECOND, ip_id: sequence };
            source.add(&sample, Meaning { clock_hz: 8000, role: Role::Media, is_audio });
        }
        source.tally.max_delta.map(|delta| delta / MILLISECOND)
    }

    #[test]
    fn a_pause_in_the_timestamps_is_no_delay_but_lateness_after_it_is() {
        assert_eq!(max_delta(true, false, &[(0, 1, 0), (160, 2, 160), (320, 3, 320)]), Some(20));
        assert_eq!(max_delta(true, false, &[(0, 1, 0), (20, 2, 20), (40, 3, 40), (300, 4, 200)]), Some(120));
    }

    #[test]
    fn loss_is_no_pause() {
        assert_eq!(max_delta(true, false, &[(0, 1, 0), (30, 2, 30), (60, 3, 60), (210, 8, 210)]), Some(150));
    }

    #[test]
    fn a_marker_on_every_packet_hides_nothing() {
        for is_audio in [true, false] {
            assert_eq!(
                max_delta(is_audio, true, &[(0, 1, 0), (40, 2, 40), (80, 3, 80), (580, 4, 120)]),
                Some(500)
            );
        }
    }
}
