//! Messages that capture agents report in HEP, and the agents' clocks.

use super::Skip;
use super::output::{Output, parse_datagram};
use super::sightings::{Sighting, WIRE, Witness};
use crate::hash::Map;
use crate::net::hep::Hep;
use crate::net::ip::{SCTP, TCP};
use crate::net::translation::Stamp;
use crate::net::{Arrival, Host, Transport};
use crate::time::{MILLISECOND, Nanos, SECOND};

/// An agent's time this far from the last one's clock is wrong.
const STRAY: Nanos = 3600 * SECOND;
/// An agent stamps a message when its program has it, which is this close to the wire on one clock.
const SAME_CLOCK: Nanos = 5 * MILLISECOND;

#[derive(Default)]
pub struct Agents {
    /// By the address that reports, and the id that it gives.
    numbers: Map<(Host, u32), Witness>,
    /// For each agent from 1: its address, and how far its clock is ahead, once that has been measured.
    pub clocks: Vec<(Host, Option<Nanos>)>,
    /// The span of the times that agents gave, which need not be the capture's own.
    pub times: Option<(Nanos, Nanos)>,
    /// The last agent's clock less the capture's.
    pub offset: Nanos,
    /// The SIP messages that count, and that came from agents.
    pub reported: u64,
}

impl Agents {
    fn witness(&mut self, host: Host, id: u32) -> Witness {
        if self.clocks.len() < usize::from(Witness::MAX) && !self.numbers.contains_key(&(host, id)) {
            self.clocks.push((host, None));
            self.numbers.insert((host, id), self.clocks.len() as Witness);
        }
        self.numbers.get(&(host, id)).copied().unwrap_or(Witness::MAX)
    }

    fn clock(&mut self, agent: Witness) -> &mut Option<Nanos> {
        &mut self.clocks[usize::from(agent) - 1].1
    }
}

impl Output {
    /// The agent's time is used: it saw the message before any queue on the way here.
    pub fn report(&mut self, hep: &Hep, reporter: Host, arrival: Arrival) -> Result<(), Skip> {
        let path = self.path(hep.src, hep.dst)?;
        let witness = self.agents.witness(reporter, hep.agent);
        let ahead = self.agents.clock(witness).unwrap_or(0);
        let expected = arrival.time + self.agents.offset;
        let is_plausible = |time: &Nanos| self.agents.times.is_none() || (time - expected).abs() < STRAY;
        let time = hep.time.map(|time| time - ahead).filter(is_plausible).unwrap_or(expected);
        let (captured, arrival) = (arrival.time, Arrival { time, spread: 0, ..arrival });
        self.sightings.expect_reports();
        if matches!(*hep.payload, [0x80..=0xbf, ..]) {
            self.media(&hep.payload, hep.payload.len(), path, 0, arrival)?;
        } else {
            let transport = match hep.protocol {
                TCP => Transport::Tcp,
                SCTP => Transport::Sctp,
                _ => Transport::Udp,
            };
            let sighting = Sighting { witness, path, transport, stamp: Stamp::default(), captured, time };
            let message = parse_datagram(&hep.payload, false)?;
            self.sample_clock(&message, captured, 0);
            self.refuse_second_sighting(&message, sighting)?;
            self.read(&message, transport, path, arrival, witness)?;
            self.agents.reported += 1;
        }
        let (first, last) = self.agents.times.unwrap_or((time, time));
        (self.agents.times, self.agents.offset) = (Some((first.min(time), last.max(time))), time - captured);
        Ok(())
    }

    /// Two witnesses saw one message. The wire's clock is the one to keep, or else the first agent's.
    pub(super) fn compare_clocks(&mut self, one: Sighting, other: Sighting) {
        let (kept, agent) = if one.witness < other.witness { (one, other) } else { (other, one) };
        if self.agents.clock(agent.witness).is_some() {
            return;
        }
        let ahead = Some(agent.time - kept.time).filter(|ahead| ahead.abs() > SAME_CLOCK).unwrap_or(0);
        *self.agents.clock(agent.witness) = Some(ahead);
        if ahead == 0 {
            return;
        }
        let waiting = self.held.messages.iter_mut().chain(&mut self.batch.messages);
        waiting.filter(|message| message.witness == agent.witness).for_each(|one| one.arrival.time -= ahead);
        let offset = if kept.witness == WIRE { 0 } else { kept.time - kept.captured };
        (self.agents.times, self.agents.offset) = (Some((kept.time, kept.time)), offset);
    }
}
