//! Turns parsed SIP messages into events, and counts them.

use std::collections::BTreeMap;

use super::events::{
    ACK, BYE, Batch, Binding, CANCEL, Event, INVITE, Medium, Method, Opening, PRACK, REGISTER, Sip, Text,
    UPDATE,
};
use crate::bytes::{leading_number, split_once, text};
use crate::hash::{Map, digest, digest_text};
use crate::limits::{FORMAT_LISTS, NAMES};
use crate::net::{Arrival, Endpoint, Hosts, Path, Transport};
use crate::rtp::formats::Format;
use crate::sip::fields::{self, NameAddress, Via};
use crate::sip::message::{Headers, Message};
use crate::sip::sdp;
use crate::sip::start_line::{METHODS, StartLine};

/// Trunk and country prefixes change between legs; this many last digits seldom do.
const KEPT_DIGITS: usize = 7;
const REMEMBERED_AGENTS: usize = 10_000;

pub struct MessageReader {
    pub methods: Vec<String>,
    /// By method.
    pub requests: Vec<u64>,
    responses: Box<[u64; 700]>,
    pub malformed: u64,
    /// How each endpoint names itself.
    pub agents: Map<Endpoint, String>,
    formats: Map<u64, u32>,
    keep_reasons: bool,
}

impl MessageReader {
    pub fn new(keep_reasons: bool) -> Self {
        Self {
            methods: METHODS.map(String::from).into(),
            requests: vec![0; NAMES + 1],
            responses: Box::new([0; 700]),
            malformed: 0,
            agents: Map::default(),
            formats: Map::default(),
            keep_reasons,
        }
    }

    pub fn responses(&self) -> BTreeMap<u16, u64> {
        (0..).zip(self.responses.iter().copied()).filter(|&(_, count)| count > 0).collect()
    }

    /// False where the message lacks what would identify it.
    pub fn read(
        &mut self,
        message: &Message,
        (transport, path, arrival): (Transport, Path, Arrival),
        hosts: &mut Hosts,
        batch: &mut Batch,
    ) -> bool {
        let headers = &message.headers;
        let Some((cseq, cseq_method)) = fields::cseq(headers.cseq).filter(|_| !headers.call_id.is_empty())
        else {
            self.malformed += u64::from(!message.partial || message.headers_ended);
            return false;
        };
        // A short body is malformed (RFC 3261 §18.3). Anonymised captures are full of them, so it is still read.
        let length = message.content_length.map_or(message.body.len(), |length| length as usize);
        self.malformed += u64::from(length > message.body.len() && !message.partial);

        let (via, below) = Via::top(headers.via);
        let [from_tag, to_tag] =
            [digest_text(NameAddress::tag_of(headers.from)), digest_text(NameAddress::tag_of(headers.to))];
        let (method, status, variant, reason) = match message.start {
            StartLine::Request { method, uri } => {
                let variant = if via.has_cookie() { 0 } else { digest((uri, to_tag)) };
                (self.method(method), 0, variant, &[][..])
            }
            StartLine::Response { status, reason } => {
                (self.method(cseq_method), status, digest((status, to_tag, headers.rseq)) | 1, reason)
            }
        };
        match status {
            0 => self.requests[usize::from(method)] += 1,
            _ => self.responses[usize::from(status)] += 1,
        }
        // A proxy passes other parties' Server headers on, so only what it must have made itself counts.
        let own =
            matches!(status, 100 | 407 | 503) || (below.is_empty() && (status == 0 || method == REGISTER));
        if own && !headers.agent.is_empty() && self.agents.len() < REMEMBERED_AGENTS {
            self.agents
                .entry(path.src)
                .or_insert_with(|| text(&headers.agent[..headers.agent.len().min(200)]).into());
        }

        let (call_id, branch) = (digest_text(headers.call_id), digest_text(via.branch));
        let old_style = if via.has_cookie() { 0 } else { from_tag };
        // A generator that gives up on a call may send these without the To tag that it never learnt.
        let needs_dialog = matches!(method, ACK | BYE | CANCEL | PRACK | UPDATE);
        let opens = status == 0 && (method == REGISTER || (to_tag == 0 && !needs_dialog));
        let opening = opens.then(|| {
            let opening = opening(headers, method, [branch, digest_text(Via::parse(below).branch)], batch);
            batch.openings.push(opening);
            batch.openings.len() as u32 - 1
        });
        let first_medium = batch.media.len() as u32;
        if length > 0 && status < 300 && matches!(method, INVITE | ACK | PRACK | UPDATE) {
            self.read_media(message, length, hosts, batch);
        }
        let event = Sip {
            arrival,
            path,
            transport,
            method,
            status,
            cseq,
            transaction: digest((branch, digest_text(via.sent_by), call_id, old_style, cseq, method)),
            variant: variant as u32,
            call_id,
            // A response has its request's Call-ID, unless it is to be listed or to name a call in progress.
            call_id_text: match status == 0 || self.keep_reasons || length > 0 {
                true => batch.keep_text(&[headers.call_id]),
                false => Text::default(),
            },
            from_tag,
            to_tag,
            listening_port: if status == 0 { via.port() } else { 0 },
            reason: if self.keep_reasons { batch.keep_text(&[reason]) } else { Text::default() },
            opening,
            media: first_medium..batch.media.len() as u32,
        };
        batch.events.push(Event::Sip(batch.messages.len() as u32));
        batch.messages.push(event);
        true
    }

    fn method(&mut self, name: &[u8]) -> Method {
        let known = METHODS.iter().position(|known| known.as_bytes() == name);
        let known = known
            .or_else(|| self.methods.iter().position(|known| known.as_bytes().eq_ignore_ascii_case(name)));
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

    fn read_media(&mut self, message: &Message, length: usize, hosts: &mut Hosts, batch: &mut Batch) {
        let body = match message.body.get(..length) {
            Some(whole) => whole,
            // Half a line could give half a port or clock rate.
            None if message.partial => &message.body[..memchr::memrchr(b'\n', message.body).unwrap_or(0)],
            None => message.body,
        };
        sdp::each_medium(body, |medium| {
            let known = self.formats.len();
            // Past the limit, static payload types still have their meaning.
            let key = if known < FORMAT_LISTS || self.formats.contains_key(&medium.rtpmaps) {
                medium.rtpmaps
            } else {
                0
            };
            let formats = *self.formats.entry(key).or_insert_with(|| {
                let maps = sdp::rtpmaps(if key == 0 { &[] } else { medium.lines }).take(128);
                let formats = maps.map(|(number, name, clock)| {
                    Format::mapped(number, &text(&name[..name.len().min(64)]), clock)
                });
                batch.new_formats.push(formats.collect());
                known as u32
            });
            let host = medium.address.filter(|_| medium.port != 0).and_then(|address| hosts.number(address));
            batch.media.push(Medium {
                endpoint: host.map(|host| Endpoint { host, port: medium.port }),
                is_audio: medium.is_audio,
                two_way: medium.two_way,
                formats,
            });
        });
    }
}

fn opening(
    headers: &Headers,
    method: Method,

    [branch, forwarded_branch]: [u64; 2],
    batch: &mut Batch,
) -> Opening {
    let [(caller, caller_host), (callee, callee_host)] =
        [headers.from, headers.to].map(|value| NameAddress::parse(value).user_and_host());
    let is_number =
        |user: &[u8]| user.iter().filter(|byte| byte.is_ascii_digit()).count() >= user.len().max(5) - 1;
    let number = |user: &[u8]| match is_number(user) {
        true => digest_text(&user[user.len().saturating_sub(KEPT_DIGITS)..]),
        false => digest_text(user),
    };
    let expires = || match fields::parameter(NameAddress::parse(headers.contact).parameters, b"expires") {
        [] => headers.expires,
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
        caller_number: number(caller),
        callee_number: number(callee),
        numeric: is_number(callee),
        session_ids: fields::session_ids(headers.session_id).map(digest_text),
        other_call_id: digest_text(split_once(headers.other_call_id, b';').0.trim_ascii()),
        charging_id: digest_text(fields::charging_id(headers.charging_vector)),
        binding: match (method == REGISTER).then(expires).and_then(leading_number) {
            _ if headers.contact.is_empty() => Binding::Query,
            Some(0) => Binding::Remove,
            _ => Binding::Add,
        },
    }
}
