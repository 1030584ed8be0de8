//! The record of a call's media.

use std::ops::{Index, IndexMut};

use smallvec::SmallVec;

use super::negotiation::Negotiation;
use crate::cache::prefetch;
use crate::decode::events::Medium;
use crate::net::{Endpoint, Path};
use crate::rtp::formats::{Format, Formats};
use crate::time::Nanos;
use crate::track::shared::AttemptRef;

/// One party's medium, as first seen in a call.
pub struct Description {
    pub medium: Medium,
    /// Its port at the address that the SDP came from, where that is another: the party may be behind NAT.
    pub signalled: Option<Endpoint>,
    pub from_caller: bool,
    /// Of the leg that carried it.
    pub depth: u8,
}

/// A stream's place in a call.
#[derive(Clone, Copy)]
pub struct Claim {
    pub call: AttemptRef,
    pub depth: u8,
    pub forward: bool,
    pub is_audio: bool,
    /// Both ends are in this call's SDP.
    pub certain: bool,
    /// The call is not over, and has no such stream yet.
    pub vacant: bool,
}

#[derive(Default)]
pub struct Session {
    key: u32,
    pub descriptions: SmallVec<[Description; 2]>,
    /// Slots of open streams.
    pub streams: Vec<u32>,
    pub answered: Option<Nanos>,
    /// When a BYE or a refusal passed.
    pub ended: Option<Nanos>,
    pub negotiation: Negotiation,
}

impl Session {
    /// The description of an endpoint, and whether SDP names it outright.
    pub fn described(&self, endpoint: Endpoint) -> Option<(&Description, bool)> {
        let all = || self.descriptions.iter();
        let named = all().find(|one| one.medium.endpoint == Some(endpoint)).map(|one| (one, true));
        named.or_else(|| all().find(|one| one.signalled == Some(endpoint)).map(|one| (one, false)))
    }
}

/// In the slots of their calls.
#[derive(Default)]
pub struct Sessions {
    slots: Vec<Option<Session>>,
    /// What descriptions' `formats` are indexes into.
    pub formats: Vec<Formats>,
}

impl Index<AttemptRef> for Sessions {
    type Output = Session;
    fn index(&self, call: AttemptRef) -> &Session {
        self.get(call).expect("a session outlives its streams")
    }
}

impl IndexMut<AttemptRef> for Sessions {
    fn index_mut(&mut self, call: AttemptRef) -> &mut Session {
        self.get_mut(call).expect("a session outlives its streams")
    }
}

impl Sessions {
    /// None for a call that has had no SDP, or has been closed.
    pub fn get(&self, call: AttemptRef) -> Option<&Session> {
        self.slots.get(call.slot as usize)?.as_ref().filter(|session| session.key == call.key)
    }

    #[inline(always)]
    pub fn prefetch(&self, slot: u32) {
        self.slots.get(slot as usize).into_iter().for_each(prefetch);
    }

    pub fn get_mut(&mut self, call: AttemptRef) -> Option<&mut Session> {
        self.slots.get_mut(call.slot as usize)?.as_mut().filter(|session| session.key == call.key)
    }

    pub fn open(&mut self, call: AttemptRef) -> &mut Session {
        let slot = call.slot as usize;
        if slot >= self.slots.len() {
            self.slots.resize_with(slot + 1, || None);
        }
        self.slots[slot].get_or_insert_with(|| Session { key: call.key, ..Session::default() })
    }

    pub fn close(&mut self, call: AttemptRef) -> Option<Session> {
        self.slots.get_mut(call.slot as usize)?.take()
    }

    /// The receiver's SDP numbers the payload types (RFC 3264 §5.1); any of the call's will do without it.
    pub fn format_of(&self, payload_type: u8, path: Path, claim: Option<Claim>) -> Option<Format> {
        let call = claim.and_then(|claim| self.get(claim.call));
        let descriptions = || call.into_iter().flat_map(|call| call.descriptions.iter().rev());
        let at =
            |end| descriptions().filter(move |one| [one.medium.endpoint, one.signalled].contains(&Some(end)));
        let mut formats = at(path.dst)
            .chain(at(path.src))
            .chain(descriptions())
            .flat_map(|one| self.formats[one.medium.formats as usize].iter());
        formats
            .find(|format| format.payload_type == payload_type)
            .cloned()
            .or_else(|| Format::standard(payload_type))
    }
}
