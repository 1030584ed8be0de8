//! The text of a call's messages on each side of a stateful proxy.

use std::io::{Result, Write};
use std::net::{Ipv4Addr, SocketAddrV4};

use crate::load::scramble;
use crate::wire::Path;

const CALLER: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 1);
const PROXY: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 2);
const CALLEE: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 3);
const ALLOW: &str = "Allow: INVITE, ACK, CANCEL, BYE, OPTIONS\r\n";
const PORTS_PER_MEDIA_HOST: u32 = 20_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Hop {
    CallerSide,
    CalleeSide,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Message {
    Invite,
    Trying,
    Ringing,
    Answer,
    Ack,
    Bye,
    ByeOk,
}

impl Hop {
    /// The path of this hop's requests.
    pub fn path(self, tcp: bool) -> Path {
        let (from, to) = match self {
            Hop::CallerSide => (CALLER, PROXY),
            Hop::CalleeSide => (PROXY, CALLEE),
        };
        (
            SocketAddrV4::new(from, if tcp { 41_000 } else { 5060 }),
            SocketAddrV4::new(to, 5060),
        )
    }
}

impl Message {
    /// The method and number in CSeq.
    fn cseq(self) -> (&'static str, u32) {
        match self {
            Message::Ack => ("ACK", 1),
            Message::Bye | Message::ByeOk => ("BYE", 2),
            _ => ("INVITE", 1),
        }
    }

    pub fn status(self) -> Option<&'static str> {
        match self {
            Message::Trying => Some("100 Trying"),
            Message::Ringing => Some("180 Ringing"),
            Message::Answer | Message::ByeOk => Some("200 OK"),
            Message::Invite | Message::Ack | Message::Bye => None,
        }
    }
}

/// Where a party takes RTP. Calls spread over media hosts, so no two that overlap share a port.
pub fn media_address(call: u32, callee: bool) -> SocketAddrV4 {
    let host = (call / PORTS_PER_MEDIA_HOST % 250) as u8 + 1;
    let port = 10_000 + 2 * (call % PORTS_PER_MEDIA_HOST) as u16;
    SocketAddrV4::new(Ipv4Addr::new(10, 0, 1 + u8::from(callee), host), port)
}

pub fn write(out: &mut Vec<u8>, call: u32, message: Message, hop: Hop, tcp: bool) -> Result<()> {
    let (method, cseq) = message.cseq();
    let transport = if tcp { "TCP" } else { "UDP" };
    let token = scramble(call.into());
    let (from, to) = (2_000_000 + call % 1_000_000, 7_000_000 + token % 1_000_000);
    let transaction = method[..1].to_ascii_lowercase();

    match message.status() {
        Some(status) => write!(out, "SIP/2.0 {status}\r\n")?,
        None if message == Message::Invite && hop == Hop::CallerSide => {
            write!(out, "INVITE sip:{to}@{PROXY} SIP/2.0\r\n")?
        }
        None => write!(out, "{method} sip:{to}@{CALLEE} SIP/2.0\r\n")?,
    }
    if hop == Hop::CalleeSide {
        write!(
            out,
            "Via: SIP/2.0/{transport} {PROXY};branch=z9hG4bK{token:016x}.{transaction}\r\n"
        )?;
    }
    write!(
        out,
        "Via: SIP/2.0/{transport} {CALLER}:5060;branch=z9hG4bK-{call}-{transaction}\r\n"
    )?;
    match (message, hop) {
        (Message::Invite, Hop::CalleeSide) | (Message::Ringing | Message::Answer, _) => {
            write!(out, "Record-Route: <sip:{PROXY};lr>\r\n")?
        }
        (Message::Ack | Message::Bye, Hop::CallerSide) => {
            write!(out, "Route: <sip:{PROXY};lr>\r\n")?
        }
        _ => {}
    }
    if message.status().is_none() {
        write!(
            out,
            "Max-Forwards: {}\r\n",
            if hop == Hop::CallerSide { 70 } else { 69 }
        )?;
    }
    write!(
        out,
        "From: \"Caller {from}\" <sip:{from}@{CALLER}:5060>;tag={:08x}\r\nTo: <sip:{to}@{PROXY}:5060>",
        token as u32
    )?;
    if !matches!(message, Message::Invite | Message::Trying) {
        write!(out, ";tag={:08x}", token >> 32)?;
    }
    write!(
        out,
        "\r\nCall-ID: {call}-{:06x}@{CALLER}\r\nCSeq: {cseq} {method}\r\n",
        token >> 40
    )?;
    match message {
        Message::Invite => write!(
            out,
            "Contact: <sip:{from}@{CALLER}>\r\nUser-Agent: bench-caller\r\n{ALLOW}"
        )?,
        Message::Ringing | Message::Answer => write!(out, "Contact: <sip:{to}@{CALLEE}>\r\n")?,
        Message::Trying => write!(out, "Server: bench-proxy\r\n")?,
        _ => {}
    }
    if !matches!(message, Message::Invite | Message::Answer) {
        return write!(out, "Content-Length: 0\r\n\r\n");
    }
    let media = media_address(call, message == Message::Answer);
    let (ip, port) = (media.ip(), media.port());
    let sdp = format!(
        "v=0\r\no=- {call} 1 IN IP4 {ip}\r\ns=-\r\nc=IN IP4 {ip}\r\nt=0 0\r\n\
         m=audio {port} RTP/AVP 8 101\r\na=rtpmap:8 PCMA/8000\r\n\
         a=rtpmap:101 telephone-event/8000\r\na=ptime:20\r\na=sendrecv\r\n"
    );
    write!(
        out,
        "Content-Type: application/sdp\r\nContent-Length: {}\r\n\r\n{sdp}",
        sdp.len()
    )
}
