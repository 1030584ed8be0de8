//! Turns parsed SIP messages into events, and counts them.

use std::collections::BTreeMap;

use super::events::{
    ACK, BYE, Batch, Binding, CANCEL, Event, INVITE, Method, Opening, PRACK, REFER, REGISTER, Sip, Text,
    UPDATE,
};
use super::media::MediaReader;
use crate::bytes::{leading_number, split_once, text};
use crate::cache::push_claiming;
use crate::hash::{Map, digest, digest_text};
use crate::limits::NAMES;
use crate::net::{Arrival, Endpoint, Hosts, Path, Transport};
use crate::sip::fields::{self, NameAddress, Via};
use crate::sip::headers::{Header, Headers};
use crate::sip::message::Message;
use crate::sip::start_line::{METHODS, StartLine};

/// Trunk and country prefixes change between legs; this many last digits seldom do.
const KEPT_DIGITS: usize = 7;
pub const REMEMBERED_AGENTS: usize = 10_000;

pub struct MessageReader {
    pub methods: Vec<String>,
    /// By method.
    pub requests: Vec<u64>,
    responses: Box<[u64; 700]>,
    pub malformed: u64,
    /// How each endpoint names itself, and how many did so before it.
    pub agents: Map<Endpoint, (usize, String)>,
    pub media: MediaReader,
    keep_reasons: bool,
    kept_headers: Vec<String>,
    /// All that were read.
    pub count: u64,
}

impl MessageReader {
    pub fn new(keep_reasons: bool, kept_headers: &[String]) -> Self {
        Self {
            methods: METHODS.map(String::from).into(),
            requests: vec![0; NAMES + 1],
            responses: Box::new([0; 700]),
            malformed: 0,
            agents: Map::default(),
            media: MediaReader::default(),
            keep_reasons,
            kept_headers: kept_headers.into(),
            count: 0,
        }
    }

    pub fn restart_counts(&mut self) {
        self.requests.fill(0);
        self.responses.fill(0);
        self.malformed = 0;
    }

    pub fn responses(&self) -> BTreeMap<u16, u64> {
        (0..).zip(self.responses.iter().copied()).filter(|&(_, count)| count > 0).collect()
    }

    /// False where the message lacks what would identify it. Passing its arguments would stall the processor.
    #[inline(always)]
    pub fn read(
        &mut self,
        message: &Message,
        (transport, path, arrival, witness): (Transport, Path, Arrival, u16),
        hosts: &mut Hosts,
        batch: &mut Batch,
    ) -> bool {
        let headers = &message.headers;
        let Some((cseq, cseq_method)) =
            fields::cseq(headers[Header::CSeq]).filter(|_| !headers[Header::CallId].is_empty())
        else {
            self.malformed += u64::from(!message.partial || message.headers_ended);
            return false;
        };
        // A short body is malformed (RFC 3261 §18.3). Anonymised captures are full of them, so it is still read.
        let length = message.content_length.map_or(message.body.len(), |length| length as usize);
        self.malformed += u64::from(length > message.body.len() && !message.partial);

        let (via, below) = Via::top(headers.vias());
        let [from_tag, to_tag] = [
            digest_text(NameAddress::tag_of(headers[Header::From])),
            digest_text(NameAddress::tag_of(headers[Header::To])),
        ];
        let (method, status, variant, reason) = match message.start {
            StartLine::Request { method, uri } => {
                let variant =
                    if via.has_cookie() { 0 } else { digest((uri, to_tag, digest_text(via.sent_by()))) };
                (self.method(method), 0, variant, &[][..])
            }
            StartLine::Response { status, reason } => (
                self.method(cseq_method),
                status,
                digest((status, to_tag, headers[Header::RSeq])) | 1,
                reason,
            ),
        };
        self.count += 1;
        match status {
            0 => self.requests[usize::from(method)] += 1,
            _ => self.responses[usize::from(status)] += 1,
        }
        // A proxy passes other parties' Server headers on, so only what it must have made itself counts.
        let own =
            matches!(status, 100 | 407 | 503) || (below.is_empty() && (status == 0 || method == REGISTER));
        if own && !headers[Header::Agent].is_empty() && self.agents.len() < REMEMBERED_AGENTS {
            let earlier = self.agents.len();
            self.agents.entry(path.src).or_insert_with(|| {
                (earlier, text(&headers[Header::Agent][..headers[Header::Agent].len().min(200)]).into())
            });
        }

        let (call_id, branch) = (digest_text(headers[Header::CallId]), digest_text(via.branch));
        // A generator that gives up on a call may send these without the To tag that it never learnt.
        let needs_dialog = matches!(method, ACK | BYE | CANCEL | PRACK | UPDATE);
        let opens = status == 0 && (method == REGISTER || (to_tag == 0 && !needs_dialog));
        let opening = opens.then(|| {
            let opening = opening(headers, method, [branch, digest_text(Via::first(below).0.branch)], batch);
            for (number, name) in (0..).zip(&self.kept_headers) {
                let value = message.header(name).map(|value| batch.keep_text(&[&value]));
                batch.headers.extend(value.map(|value| (batch.openings.len() as u32, number, value)));
            }
            push_claiming(&mut batch.openings, opening);
            batch.openings.len() as u32 - 1
        });
        let first_medium = batch.media.len() as u32;
        if length > 0 && status < 300 && matches!(method, INVITE | ACK | PRACK | UPDATE) {
            self.media.read(message, (length, path.src.host), hosts, batch);
        }
        let clue = match (status, method) {
            (0, REFER) if !opens => number(NameAddress::parse(headers[Header::ReferTo]).user_and_host().0),
            _ if headers[Header::Authentication].is_empty() => 0,
            _ => digest_text(fields::nonce(headers[Header::Authentication])),
        };
        // A delay runs from the first bit of a request to the last of its response (RFC 6076 §4).
        let time = arrival.time - if status == 0 { arrival.spread } else { 0 };
        let event = Sip {
            arrival: Arrival { time, ..arrival },
            witness,
            clue,
            path,
            transport,
            method,
            status,
            cseq,
            transaction: transaction(&via, [branch, call_id, from_tag], cseq, method),
            variant: variant as u32,
            call_id,
            // A response has its request's Call-ID, unless it is to be listed or to name a call in progress.
            call_id_text: match status == 0 || self.keep_reasons || length > 0 {
                true => batch.keep_text(&[headers[Header::CallId]]),
                false => Text::default(),
            },
            from_tag,
            to_tag,
            listening_port: if status == 0 { via.port() } else { 0 },
            reason: if self.keep_reasons { batch.keep_text(&[reason]) } else { Text::default() },
            opening,
            media: first_medium..batch.media.len() as u32,
        };
        push_claiming(&mut batch.events, Event::Sip(batch.messages.len() as u32));
        push_claiming(&mut batch.messages, event);
        true
    }

    #[inline(always)]
    fn method(&mut self, name: &[u8]) -> Method {
        match name {
            b"INVITE" => INVITE,
            b"ACK" => ACK,
            b"BYE" => BYE,
            b"REGISTER" => REGISTER,
            _ => self.rarer_method(name),
        }
    }

    #[inline(never)]
    fn rarer_method(&mut self, name: &[u8]) -> Method {
        let known = self.methods.iter().position(|known| known.as_bytes().eq_ignore_ascii_case(name));
        let index = known.unwrap_or_else(|| {
            match self.methods.len() {
                ..NAMES if name.is_ascii() && name.len() <= 64 => self.methods.push(text(name).into()),
                _ => return self.other_method(),
            }
            self.methods.len() - 1
        });
        index as Method
    }

    fn other_method(&mut self) -> usize {
        self.methods.iter().position(|name| name == "(other)").unwrap_or_else(|| {
            self.methods.push("(other)".into());
            self.methods.len() - 1
        })
    }
}

/// The Via's host is left out, since a server may spell it otherwise (RFC 3261 §17.1.3).
#[inline(always)]
fn transaction(via: &Via, [branch, call_id, from_tag]: [u64; 3], cseq: u32, method: Method) -> u64 {
    digest((branch, call_id, if via.has_cookie() { 0 } else { from_tag }, cseq, method))
}

/// Of a request that may be cut short; None if too short to tell.
pub fn transaction_of(request: &Message) -> Option<u64> {
    let headers = &request.headers;
    let (cseq, method) = fields::cseq(headers[Header::CSeq])?;
    let method = METHODS.iter().position(|known| known.as_bytes() == method)? as Method;
    let via = Via::top(headers.vias()).0;
    let ids =
        [via.branch, headers[Header::CallId], NameAddress::tag_of(headers[Header::From])].map(digest_text);
    (ids[0] != 0 && ids[1] != 0).then(|| transaction(&via, ids, cseq, method))
}

fn is_number(user: &[u8]) -> bool {
    user.iter().filter(|byte| byte.is_ascii_digit()).count() >= user.len().max(5) - 1
}

fn number(user: &[u8]) -> u64 {
    last_digits(user, is_number(user))
}

fn last_digits(user: &[u8], is_number: bool) -> u64 {
    digest_text(if is_number { &user[user.len().saturating_sub(KEPT_DIGITS)..] } else { user })
}

fn opening(
    headers: &Headers,
    method: Method,
    [branch, forwarded_branch]: [u64; 2],
    batch: &mut Batch,
) -> Opening {
    let [(caller, caller_host), (callee, callee_host)] =
        [headers[Header::From], headers[Header::To]].map(|value| NameAddress::parse(value).user_and_host());
    let (numeric_caller, numeric) = (is_number(caller), is_number(callee));
    let expires =
        || match fields::parameter(NameAddress::parse(headers[Header::Contact]).parameters, b"expires") {
            [] => headers[Header::Expires],
            own => own,
        };
    Opening {
        branch,
        forwarded_branch,
        caller: batch.keep_text(&[if caller.is_empty() { caller_host } else { caller }]),
        callee: match callee {
            [] => batch.keep_text(&[callee_host]),
            _ if method == REGISTER && !callee_host.is_empty() => {
                batch.keep_text(&[callee, b"@", callee_host])
            }
            _ => batch.keep_text(&[callee]),
        },
        from: digest((caller, caller_host, if method == REGISTER { callee } else { &[] })),
        caller_user: digest_text(if method == REGISTER { callee } else { caller }),
        caller_number: last_digits(caller, numeric_caller),
        callee_number: last_digits(callee, numeric),
        numeric,
        numeric_caller,
        is_recording: method == INVITE
            && fields::is_recording(headers[Header::Require], headers[Header::Contact]),
        session_ids: fields::session_ids(headers[Header::SessionId]).map(digest_text),
        other_call_id: digest_text(split_once(headers[Header::OtherCallId], b';').0.trim_ascii()),
        charging_id: digest_text(fields::charging_id(headers[Header::ChargingVector])),
        binding: match (method == REGISTER).then(expires).and_then(leading_number) {
            _ if headers[Header::Contact].is_empty() => Binding::Query,
            Some(0) => Binding::Remove,
            _ => Binding::Add,
        },
    }
}
