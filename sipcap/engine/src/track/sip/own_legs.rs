//! INVITEs that a device sends of its own accord, and that are therefore no caller's attempts.

use std::collections::HashSet;

use foldhash::fast::FixedState;

use super::attempt::OpenAttempts;
use super::leg::LinkedBy;
use super::linking::Link;
use crate::decode::events::{Opening, Sip};
use crate::hash::Map;
use crate::limits::HOSTS;
use crate::net::Endpoint;
use crate::time::Nanos;
use crate::track::shared::{Place, Timing};

#[derive(Default)]
pub struct OwnLegs {
    /// Where calls have been sent; with port 0, the host alone.
    servers: HashSet<Endpoint, FixedState>,
    last_server: Option<Endpoint>,
    /// By the number referred to: the legs on which a REFER went, its receiver, and when. Oldest first.
    referrals: Map<u64, Vec<(Place, Endpoint, Nanos)>>,
}

impl OwnLegs {
    pub fn add_caller(&mut self, invite: &Sip) {
        let server = invite.path.dst;
        if self.last_server.replace(server) != Some(server) && self.servers.len() < HOSTS {
            self.servers.extend([server, Endpoint { port: 0, ..server }]);
        }
    }

    /// A recording session is an attempt only where a generator sends it, to test the recorder.
    pub fn comes_from_server(&self, invite: &Sip) -> bool {
        let (sender, to_other_host) = (invite.path.src, invite.path.src.host != invite.path.dst.host);
        let ports = [sender.port, invite.listening_port].into_iter().chain(to_other_host.then_some(0));
        ports.map(|port| Endpoint { port, ..sender }).any(|endpoint| self.servers.contains(&endpoint))
    }

    pub fn add_referral(&mut self, place: Place, refer: &Sip) {
        self.referrals.entry(refer.clue).or_default().push((place, refer.path.dst, refer.arrival.time));
    }

    /// The call that a B2BUA transfers with this INVITE (RFC 3515). A caller that does so makes a new attempt.
    pub fn transfer(&mut self, invite: &Sip, opening: &Opening, open: &OpenAttempts) -> Option<Link> {
        if self.referrals.is_empty() {
            return None;
        }
        let waiting = self.referrals.get_mut(&opening.callee_number)?;
        let (position, link) = waiting.iter().enumerate().find_map(|(position, &(place, receiver, _))| {
            let call = open.get(place.attempt).filter(|call| !call.legs[0].sent(invite))?;
            let parent =
                call.legs.iter().rposition(|leg| leg.receiver.host == receiver.host && leg.is_answered())?;
            let from_receiver = receiver.host == invite.path.src.host && !call.legs[0].is_sender(receiver, 0);
            let link = Link {
                attempt: place.attempt,
                parent: Some(parent as u8),
                by: LinkedBy::Refer,
                by_order: false,
            };
            from_receiver.then_some((position, link))
        })?;
        waiting.remove(position);
        Some(link)
    }

    pub fn server_count(&self) -> usize {
        self.servers.len()
    }

    pub fn referring(&self) -> impl Iterator<Item = Place> {
        self.referrals.values().flatten().map(|&(place, ..)| place)
    }

    pub fn expire(&mut self, now: Nanos, timing: Timing) {
        self.referrals.retain(|_, waiting| {
            waiting.retain(|&(.., time)| (now - time).abs() < timing.timeout);
            !waiting.is_empty()
        });
    }
}
