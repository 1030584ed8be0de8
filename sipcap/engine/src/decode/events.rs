//! What the decoder tells the tracker. Text that is only compared has become a digest.

use std::borrow::Cow;
use std::ops::Range;

use crate::cache::{claim_after, wipe};
use crate::codes::coded_enum;
use crate::net::connections::Finished;
use crate::net::handshakes::FailedConnection;
use crate::net::{Arrival, Endpoint, Path, Transport};
use crate::rtp::formats::Formats;
use crate::rtp::rtcp::Report;
use crate::rtp::source::Sample;
use crate::time::Nanos;

/// An index into the decoder's list of methods, which starts with the standard ones.
pub type Method = u16;

pub const INVITE: Method = 0;
pub const ACK: Method = 1;
pub const BYE: Method = 2;
pub const CANCEL: Method = 3;
pub const REGISTER: Method = 4;
pub const PRACK: Method = 5;
pub const UPDATE: Method = 6;
pub const REFER: Method = 11;

/// A part of a batch's text.
#[derive(Clone, Copy, Default)]
pub struct Text {
    start: u32,
    end: u32,
}

#[cfg_attr(test, derive(Clone))]
pub struct Sip {
    pub arrival: Arrival,
    pub path: Path,
    pub transport: Transport,
    /// A response has its request's.
    pub method: Method,
    /// Zero in a request.
    pub status: u16,
    pub cseq: u32,
    /// Equal for a request, its copies and its responses (RFC 3261 §17.1.3, §17.2.3).
    pub transaction: u64,
    /// What else a retransmission must repeat.
    pub variant: u32,
    pub call_id: u64,
    pub call_id_text: Text,
    pub from_tag: u64,
    pub to_tag: u64,
    /// The port in the top Via.
    pub listening_port: u16,
    /// Which agent reported it; zero for the wire.
    pub witness: u16,
    /// What a later request under another Call-ID may repeat: the nonce of a challenge, or the number that a
    /// REFER names. In a request that opens, the nonce that its credentials answer.
    pub clue: u64,
    pub reason: Text,
    /// Indexes into the batch's lists.
    pub opening: Option<u32>,
    pub media: Range<u32>,
}

/// What only an initial INVITE or a REGISTER is read for.
#[cfg_attr(test, derive(Default))]
pub struct Opening {
    pub branch: u64,
    /// The branch in the second Via: the request that a proxy forwards.
    pub forwarded_branch: u64,
    pub caller: Text,
    /// The To user of an INVITE; the address of record of a REGISTER.
    pub callee: Text,
    pub from: u64,
    pub caller_user: u64,
    /// The last digits of each number, which survive most rewriting.
    pub caller_number: u64,
    pub callee_number: u64,
    /// The callee is a telephone number, not a name that every call of a generator shares.
    pub numeric: bool,
    pub numeric_caller: bool,
    pub is_recording: bool,
    pub session_ids: [u64; 2],
    pub other_call_id: u64,
    pub charging_id: u64,
    pub binding: Binding,
}

coded_enum! {
    /// What a REGISTER asks for (RFC 3261 §10.2).
    #[derive(Default)]
    Binding {
        #[default]
        Add = "new",
        Remove = "remove",
        Query = "query",
    }
}

#[derive(Clone, Copy)]
pub struct Medium {
    /// Where its author receives.
    pub endpoint: Option<Endpoint>,
    pub is_audio: bool,
    pub two_way: bool,
    /// An index into all the batches' `new_formats` so far.
    pub formats: u32,
}

#[derive(Clone, Copy)]
pub struct Rtp {
    pub path: Path,
    pub frame: u64,
    pub sample: Sample,
}

/// What a transport error is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    /// ICMP quotes the request with this `transaction`.
    Request(u64),
    /// ICMP quotes too little to tell which.
    Datagram,
    /// The receiver reset the connection, or closed it.
    Reset,
    Closed,
    /// No error: TLS that came back, at some time in so long a while before, could not be read.
    Unread(Nanos),
}

#[derive(Clone, Copy)]
pub struct TransportError {
    /// Of the requests that it concerns.
    pub path: Path,
    pub time: Nanos,
    pub subject: Subject,
}

#[derive(Clone, Copy)]
pub enum Event {
    /// An index into the batch's messages.
    Sip(u32),
    Rtp(Rtp),
    Rtcp(Path, Nanos, Report),
    Error(TransportError),
    Connection(FailedConnection),
    /// An index into the batch's connections.
    Finished(u32),
}

#[derive(Default)]
pub struct Batch {
    pub events: Vec<Event>,
    pub messages: Vec<Sip>,
    pub openings: Vec<Opening>,
    pub media: Vec<Medium>,
    pub connections: Vec<Finished>,
    pub new_formats: Vec<Formats>,
    /// The headers that the user asked for: the index of an opening, that of the name, and the value.
    pub headers: Vec<(u32, u8, Text)>,
    /// The last packets of files after which nothing was being captured.
    pub recording_ends: Vec<Nanos>,
    pub ends_lead_in: bool,
    text: Vec<u8>,
}

impl Batch {
    pub fn is_full(&self) -> bool {
        self.events.len() >= 4096 || self.messages.len() >= 1024 || self.text.len() >= 1 << 20
    }

    pub fn clear(&mut self) {
        self.events.clear();
        self.messages.clear();
        self.openings.clear();
        self.media.clear();
        self.new_formats.clear();
        self.headers.clear();
        self.recording_ends.clear();
        self.connections.clear();
        self.text.clear();
        self.ends_lead_in = false;
    }

    /// `clear`, for a batch that goes back to another thread to be filled.
    pub fn wipe(&mut self) {
        wipe(&mut self.events);
        wipe(&mut self.messages);
        wipe(&mut self.openings);
        wipe(&mut self.media);
        wipe(&mut self.text);
        self.clear();
    }

    pub fn add_finished(&mut self, connections: impl Iterator<Item = Finished>) {
        for connection in connections {
            self.events.push(Event::Finished(self.connections.len() as u32));
            self.connections.push(connection);
        }
    }

    pub fn rename_paths(&mut self, real: impl Fn(Path) -> Path) {
        for event in &mut self.events {
            let path = match event {
                Event::Sip(index) => &mut self.messages[*index as usize].path,
                Event::Rtp(Rtp { path, .. })
                | Event::Rtcp(path, ..)
                | Event::Error(TransportError { path, .. })
                | Event::Connection(FailedConnection { path, .. }) => path,
                Event::Finished(index) => &mut self.connections[*index as usize].path,
            };
            *path = real(*path);
        }
    }

    pub fn keep_text(&mut self, parts: &[&[u8]]) -> Text {
        let start = self.text.len() as u32;
        claim_after(&self.text);
        parts.iter().for_each(|part| self.text.extend_from_slice(part));
        Text { start, end: self.text.len() as u32 }
    }

    pub fn text(&self, text: Text) -> Cow<'_, str> {
        crate::bytes::text(self.bytes(text))
    }

    pub fn bytes(&self, text: Text) -> &[u8] {
        &self.text[text.start as usize..text.end as usize]
    }

    /// Of a run of this batch's events. Messages are in the order of their events.
    pub fn messages_among(&self, events: &[Event]) -> &[Sip] {
        if self.messages.is_empty() {
            return &[];
        }
        let index = |event: &Event| if let Event::Sip(index) = *event { Some(index as usize) } else { None };
        let Some(first) = events.iter().find_map(index) else { return &[] };
        &self.messages[first..=events.iter().rev().find_map(index).unwrap_or(first)]
    }

    pub fn media_of(&self, message: &Sip) -> &[Medium] {
        &self.media[message.media.start as usize..message.media.end as usize]
    }
}
