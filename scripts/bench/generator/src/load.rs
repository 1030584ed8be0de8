//! Plays the calls of a load test in time order, and counts what it sends.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::Result;

use crate::sip::Hop::{CalleeSide, CallerSide};
use crate::sip::Message::{Ack, Answer, Bye, ByeOk, Invite, Ringing, Trying};
use crate::sip::{self, Hop, Message};
use crate::wire::Capture;

const SECOND_US: u64 = 1_000_000;
const T1_US: u64 = 500_000;
const PACKET_TIME_US: u64 = 20_000;
const SAMPLES_PER_PACKET: u32 = 160;
const PACKETS_PER_LOSS: u64 = 2000;
/// Under overload the proxy ignores this many calls in ten.
const IGNORED_IN_TEN: u32 = 7;
const CALLS_PER_SPLIT_SEGMENT: u32 = 10;

#[derive(Default)]
pub struct Plan {
    pub calls: u32,
    pub rate: u64,
    pub hold_s: u64,
    pub media: bool,
    pub tcp: bool,
    pub overload: bool,
}

/// One message of a call, and the time since the one before it.
struct Cue {
    wait_us: u64,
    message: Message,
    hop: Hop,
    resent: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Sip { cue: u8 },
    Rtp { from_callee: bool, index: u32 },
}

#[derive(Default)]
struct Counts {
    messages: u64,
    retransmissions: u64,
    answered: u64,
    timeouts: u64,
    streams: u64,
    rtp_packets: u64,
    lost: u64,
}

/// SplitMix64's finaliser: noise that depends only on its input, so every run writes the same file.
pub fn scramble(seed: u64) -> u64 {
    let mut x = seed.wrapping_add(0x9e37_79b9_7f4a_7c15);
    x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

fn sent(wait_us: u64, message: Message, hop: Hop) -> Cue {
    Cue {
        wait_us,
        message,
        hop,
        resent: false,
    }
}

fn resent(wait_us: u64, message: Message) -> Cue {
    Cue {
        wait_us,
        message,
        hop: CallerSide,
        resent: true,
    }
}

/// The 13 messages of a proxied call. An overloaded proxy reacts only after the caller has resent.
fn answered_call(plan: &Plan) -> Vec<Cue> {
    let mut cues = vec![sent(0, Invite, CallerSide)];
    if plan.overload {
        cues.extend([resent(T1_US, Invite), resent(2 * T1_US, Invite)]);
    }
    cues.extend([
        sent(150, Trying, CallerSide),
        sent(100, Invite, CalleeSide),
        sent(900, Ringing, CalleeSide),
        sent(120, Ringing, CallerSide),
        sent(20_000, Answer, CalleeSide),
        sent(120, Answer, CallerSide),
        sent(300, Ack, CallerSide),
        sent(100, Ack, CalleeSide),
        sent(plan.hold_s * SECOND_US + PACKET_TIME_US, Bye, CallerSide),
    ]);
    if plan.overload {
        cues.push(resent(T1_US, Bye));
    }
    cues.extend([
        sent(120, Bye, CalleeSide),
        sent(400, ByeOk, CalleeSide),
        sent(100, ByeOk, CallerSide),
    ]);
    cues
}

/// An INVITE sent seven times before Timer B fires (RFC 3261 section 17.1.1.2).
fn ignored_call() -> Vec<Cue> {
    let copies = (0..6).map(|doublings| resent(T1_US << doublings, Invite));
    std::iter::once(sent(0, Invite, CallerSide))
        .chain(copies)
        .collect()
}

struct Player<'a> {
    plan: &'a Plan,
    capture: Capture,
    due: BinaryHeap<Reverse<(u64, u32, Event)>>,
    counts: Counts,
    payload: Vec<u8>,
}

impl Player<'_> {
    fn schedule(&mut self, time_us: u64, call: u32, event: Event) {
        self.due.push(Reverse((time_us, call, event)));
    }

    fn schedule_call(&mut self, call: u32) {
        if call < self.plan.calls {
            let slot_us = 1000 + u64::from(call) * SECOND_US / self.plan.rate;
            let late_us = scramble(call.into()) % (SECOND_US / self.plan.rate / 4 + 1);
            self.schedule(slot_us + late_us, call, Event::Sip { cue: 0 });
        }
    }

    fn play_sip(&mut self, now: u64, call: u32, cues: &[Cue], index: u8) -> Result<()> {
        let cue = &cues[usize::from(index)];
        self.send_sip(now, call, cue)?;
        if index == 0 {
            self.schedule_call(call + 1);
        }
        let noise = scramble(u64::from(call) << 8 | u64::from(index));
        match cues.get(usize::from(index) + 1) {
            Some(next) => self.schedule(
                now + next.wait_us + noise % 200,
                call,
                Event::Sip { cue: index + 1 },
            ),
            None if cue.message == ByeOk => self.counts.answered += 1,
            None => self.counts.timeouts += 1,
        }
        if self.plan.media && cue.message == Ack && cue.hop == CalleeSide {
            for (from_callee, noise) in [(false, noise), (true, noise >> 32)] {
                self.counts.streams += 1;
                self.schedule(
                    now + 1 + noise % PACKET_TIME_US,
                    call,
                    Event::Rtp {
                        from_callee,
                        index: 0,
                    },
                );
            }
        }
        Ok(())
    }

    fn send_sip(&mut self, now: u64, call: u32, cue: &Cue) -> Result<()> {
        self.counts.messages += 1;
        self.counts.retransmissions += u64::from(cue.resent);
        self.payload.clear();
        sip::write(&mut self.payload, call, cue.message, cue.hop, self.plan.tcp)?;
        let (client, server) = cue.hop.path(self.plan.tcp);
        let path = if cue.message.status().is_some() {
            (server, client)
        } else {
            (client, server)
        };
        if !self.plan.tcp {
            return self.capture.udp(now, path, &self.payload);
        }
        // Some messages span two segments, so that a reader has to reassemble.
        let split = cue.message == Invite && call.is_multiple_of(CALLS_PER_SPLIT_SEGMENT);
        let size = if split {
            self.payload.len() / 2 + 1
        } else {
            self.payload.len()
        };
        self.payload
            .chunks(size)
            .try_for_each(|part| self.capture.tcp(now, path, part))
    }

    fn play_rtp(&mut self, now: u64, call: u32, from_callee: bool, index: u32) -> Result<()> {
        let stream = scramble(!(u64::from(call) << 1 | u64::from(from_callee)));
        let noise = |index: u32| scramble(stream.wrapping_add(index.into()));
        let total = (self.plan.hold_s * SECOND_US / PACKET_TIME_US) as u32;
        if index + 1 < total {
            // Each packet is up to 0.5 ms late on a steady clock.
            let next = now - noise(index) % 500 + PACKET_TIME_US + noise(index + 1) % 500;
            self.schedule(
                next,
                call,
                Event::Rtp {
                    from_callee,
                    index: index + 1,
                },
            );
        }
        // A loss at either end of a stream could not be seen on the wire.
        if index > 10 && index + 10 < total && (noise(index) >> 32).is_multiple_of(PACKETS_PER_LOSS)
        {
            self.counts.lost += 1;
            return Ok(());
        }
        self.counts.rtp_packets += 1;
        self.payload.clear();
        self.payload
            .extend([0x80, if index == 0 { 0x88 } else { 0x08 }]);
        self.payload.extend(
            ((stream >> 48) as u16)
                .wrapping_add(index as u16)
                .to_be_bytes(),
        );
        let timestamp =
            ((stream >> 24) as u32).wrapping_add(index.wrapping_mul(SAMPLES_PER_PACKET));
        self.payload.extend(timestamp.to_be_bytes());
        self.payload.extend((stream as u32).to_be_bytes());
        // Every call plays one clip, as load generators do, so the file compresses as theirs do.
        for word in 0..SAMPLES_PER_PACKET / 8 {
            self.payload
                .extend(scramble(u64::from(index % 350) << 8 | u64::from(word)).to_le_bytes());
        }
        let path = (
            sip::media_address(call, from_callee),
            sip::media_address(call, !from_callee),
        );
        self.capture.udp(now, path, &self.payload)
    }
}

/// Writes the whole test and returns its counts.
pub fn run(plan: &Plan, mut capture: Capture) -> Result<Vec<(&'static str, u64)>> {
    if plan.tcp {
        capture.tcp_handshake(0, CallerSide.path(true))?;
        capture.tcp_handshake(200, CalleeSide.path(true))?;
    }
    let (answered, ignored) = (answered_call(plan), ignored_call());
    let mut player = Player {
        plan,
        capture,
        due: BinaryHeap::new(),
        counts: Counts::default(),
        payload: Vec::new(),
    };
    player.schedule_call(0);
    while let Some(Reverse((now, call, event))) = player.due.pop() {
        match event {
            Event::Sip { cue } => {
                let is_ignored = plan.overload && call % 10 < IGNORED_IN_TEN;
                player.play_sip(
                    now,
                    call,
                    if is_ignored { &ignored } else { &answered },
                    cue,
                )?
            }
            Event::Rtp { from_callee, index } => player.play_rtp(now, call, from_callee, index)?,
        }
    }
    let counts = player.counts;
    Ok(vec![
        ("capture.packets", player.capture.finish()?),
        ("sip.messages", counts.messages),
        ("sip.retransmissions", counts.retransmissions),
        ("sip.timeouts", counts.timeouts),
        ("calls.attempts", plan.calls.into()),
        ("calls.outcomes.answered", counts.answered),
        ("calls.outcomes.timeout", counts.timeouts),
        ("media.streams", counts.streams),
        ("media.packets", counts.rtp_packets),
        ("media.lost", counts.lost),
    ])
}
