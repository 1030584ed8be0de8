//! The way down from a link layer, through any tunnels, to a payload.

use super::media::IPSEC_PORT;
use super::output::{parse_datagram, read_datagram};
use super::{Decoder, Skip};
use crate::bytes::be16;
use crate::hash::{digest, digest_text};
use crate::limits::TUNNEL_DEPTH;
use crate::net::copies::Sighting;
use crate::net::framing::{Kind, Sink};
use crate::net::ip::{self, ICMP, ICMP_V6, Ip, SCTP, TCP, UDP};
use crate::net::link::{self, Typed};
use crate::net::tcp::Segment;
use crate::net::translation::Stamp;
use crate::net::{Arrival, Endpoint, Path, Transport, exported, hep, tunnel};
use crate::seam::Topic;
use crate::sip::message::Message;
use crate::time::Nanos;

#[derive(Clone, Copy)]
pub struct Context {
    pub arrival: Arrival,
    /// Bytes that the snap length took from the end.
    pub cut: usize,
    pub depth: u8,
}

type Outcome = Result<(), Skip>;

impl Decoder {
    #[inline(always)]
    pub(super) fn typed(&mut self, typed: Typed, context: Context) -> Outcome {
        let packet = link::peel(typed).ok_or(Skip::BadHeader)?.ok_or(Skip::NotIp)?;
        // Not `ok_or`: moving so large a value into a Result stalls the processor on every packet.
        let Some(ip) = &ip::parse(packet, context.cut) else { return Err(Skip::BadHeader) };
        if let Some(late) = &mut self.late_copies
            && late.is_copy(ip, context.arrival.time)
        {
            return Err(Skip::Copy);
        }
        self.network(ip, context)
    }

    #[inline(always)]
    fn network(&mut self, ip: &Ip, context: Context) -> Outcome {
        if context.depth >= TUNNEL_DEPTH {
            return Err(Skip::OverLimit);
        }
        let context = Context { cut: ip.missing, depth: context.depth + 1, ..context };
        match ip.protocol {
            _ if ip.fragment.is_some() => self.fragment(ip, context),
            UDP => self.udp(ip, context),
            _ => self.other_transport(ip, context),
        }
    }

    #[inline(never)]
    fn fragment(&mut self, ip: &Ip, context: Context) -> Outcome {
        let fragment = ip.fragment.ok_or(Skip::BadHeader)?;
        let path = self.path(ip, 0, 0)?;
        self.refuse_copy(ip, path, (fragment.id, fragment.offset), ip.payload, context)?;
        self.last.is_fragment = true;
        let Some(whole) = self.fragments.add(ip, fragment, context.arrival, &mut self.last.frames) else {
            return Ok(());
        };
        let ip = Ip { fragment: None, payload: &whole.data, missing: whole.missing, ..*ip };
        self.network(
            &ip.past_extensions().ok_or(Skip::BadHeader)?,
            Context { arrival: whole.arrival, ..context },
        )
    }

    #[inline(never)]
    fn other_transport(&mut self, ip: &Ip, context: Context) -> Outcome {
        match ip.protocol {
            TCP => self.tcp(ip, context),
            SCTP => self.sctp(ip, context),
            4 | 41 => self.tunnelled((link::IPV4, ip.payload), context),
            47 => self.tunnelled(tunnel::gre(ip.payload).ok_or(Skip::BadHeader)?, context),
            50 => self.esp(ip, ip.payload, context),
            51 => self.unwrapped(ip.past_extensions().ok_or(Skip::BadHeader)?, context),
            97 => self.tunnelled((link::BRIDGED, ip.payload.get(2..).ok_or(Skip::BadHeader)?), context), // EtherIP
            137 => self.tunnelled((link::MPLS, ip.payload), context),
            ICMP | ICMP_V6 => {
                self.icmp(ip, context.arrival);
                Err(Skip::OtherProtocol)
            }
            _ => Err(Skip::OtherProtocol),
        }
    }

    fn esp(&mut self, ip: &Ip, packet: &[u8], context: Context) -> Outcome {
        let (protocol, payload) = tunnel::esp_in_clear(packet).ok_or(Skip::Encrypted)?;
        self.unwrapped(Ip { protocol, payload, ..*ip }, context)
    }

    #[inline(always)]
    fn udp(&mut self, ip: &Ip, context: Context) -> Outcome {
        let ([s0, s1, d0, d1, l0, l1, _, _], rest) = ip.payload.split_first_chunk().ok_or(Skip::BadHeader)?;
        let (src_port, dst_port) = (u16::from_be_bytes([*s0, *s1]), u16::from_be_bytes([*d0, *d1]));
        let on_wire = rest.len() + ip.missing;
        let length =
            usize::from(u16::from_be_bytes([*l0, *l1])).checked_sub(8).map_or(on_wire, |n| n.min(on_wire));
        let payload = &rest[..length.min(rest.len())];
        if (src_port == IPSEC_PORT || dst_port == IPSEC_PORT)
            && self.is_esp(ip, src_port, dst_port, payload)?
        {
            return self.esp(ip, payload, context);
        }
        if let Some(inner) = tunnel::over_udp(src_port, dst_port, payload) {
            return self.tunnelled(inner, context);
        }
        if matches!(payload, [0x80..=0xbf, ..]) {
            let path = self.path(ip, src_port, dst_port)?;
            if self.output.translations.active {
                self.refuse_translated_media(ip, path.src, path.dst, payload, context.arrival.time)?;
            }
            return self.output.media(payload, length, path, ip.id, context.arrival);
        }
        // Made again here, since a path that both branches shared would be kept in memory for RTP too.
        let path = self.path(ip, src_port, dst_port)?;
        self.signalling(ip, path, payload, length > payload.len(), context)
    }

    /// Out of line and without a `Path`, for the reason given at `Output::media`.
    #[inline(never)]
    fn refuse_translated_media(
        &mut self,
        ip: &Ip,
        src: Endpoint,
        dst: Endpoint,
        data: &[u8],
        time: Nanos,
    ) -> Outcome {
        let stamp = Stamp { id: ip.id, ttl: ip.ttl };
        if self.output.is_translated_media(data, Path { src, dst }, stamp, time) {
            Err(Skip::Copy)
        } else {
            Ok(())
        }
    }

    #[inline(never)]
    fn signalling(&mut self, ip: &Ip, path: Path, payload: &[u8], cut: bool, context: Context) -> Outcome {
        let report = match payload {
            [1 | 2, ..] => hep::version_1_or_2(payload, context.arrival.time),
            _ if hep::length(payload).is_some() => Some(hep::version_3(payload).ok_or(Skip::BadHeader)?),
            _ => None,
        };
        if let Some(report) = report {
            self.refuse_copy(ip, path, (0, 0), payload, context)?;
            return self.output.report(&report, path.src.host, context.arrival);
        }
        // Streaming the capture pushes the recent packets out of the cache. They come back during the parse.
        let sighting = self.sighting(ip, path, (0, 0), payload, context);
        self.copies.prefetch(&sighting);
        let message = &mut Message::blank();
        read_datagram(payload, cut, message)?;
        if self.copies.is_copy(sighting) {
            // A copy in another file tells of that file's clock.
            self.output.sample_clock(message, context.arrival.time, ip.id);
            return Err(Skip::Copy);
        }
        self.output.stamp = Stamp { id: ip.id, ttl: ip.ttl };
        self.output.sip(message, Transport::Udp, path, context.arrival)
    }

    #[inline(never)]
    pub(super) fn exported(&mut self, record: &[u8], context: Context) -> Outcome {
        let pdu = exported::parse(record).ok_or(Skip::BadHeader)?;
        if let Some(packet) = pdu.packet() {
            return self.tunnelled(packet, context);
        }
        let (path, arrival) = (self.output.path(pdu.src, pdu.dst)?, context.arrival);
        self.output.stamp = Stamp::default();
        match pdu.payload {
            // A decrypted TLS record can hold several messages, or part of one.
            stream if pdu.transport == Transport::Tcp => {
                let kind = self.tcp.add_in_order(path, stream, arrival, &mut self.output);
                if kind == Kind::Unknown && !self.tcp.awaits_message(path) {
                    Err(Skip::NotSipOrRtp)
                } else {
                    Ok(())
                }
            }
            media @ [0x80..=0xbf, ..] => {
                self.output.media(media, media.len() + context.cut, path, 0, arrival)
            }
            text => self.output.sip(&parse_datagram(text, context.cut > 0)?, pdu.transport, path, arrival),
        }
    }

    /// The ways back in are kept out of line, so that a plain packet's whole path is one function.
    #[inline(never)]
    fn tunnelled(&mut self, inner: Typed, context: Context) -> Outcome {
        self.typed(inner, context)
    }

    #[inline(never)]
    fn unwrapped(&mut self, ip: Ip, context: Context) -> Outcome {
        self.network(&ip, context)
    }

    fn tcp(&mut self, ip: &Ip, context: Context) -> Outcome {
        let segment = Segment::parse(ip.payload).ok_or(Skip::BadHeader)?;
        let path = self.path_by_ports(ip)?;
        let has_data = !segment.payload.is_empty();
        self.output.stamp = Stamp { id: ip.id, ttl: ip.ttl };
        self.output.now = context.arrival.time;
        self.follow_connection(path, &segment, context.arrival)?;
        if self.notes.on {
            self.note_segment(path, &segment, context.arrival);
        }
        if has_data {
            // A connection has the same bytes at the same sequence numbers, so a few will do.
            let (place, head) = ((segment.sequence, segment.payload.len()), segment.payload.len().min(16));
            self.refuse_copy(ip, path, place, &segment.payload[..head], context)?;
        }
        if segment.closes_window() && self.tcp.carries_sip(path.reversed()) {
            self.output.closed_windows.insert((context.arrival.time / crate::time::SECOND, path.src));
        }
        let kind = self.tcp.add(path, &segment, ip.missing, context.arrival, &mut self.output);
        if (segment.opens() || segment.accepts() || segment.ends())
            && let Some(connections) = &mut self.output.connections
        {
            connections.follow(path, &segment, context.arrival);
        }
        match kind {
            // The first parts of a flow's first message are not known to be SIP yet.
            Kind::Unknown if has_data && !self.tcp.awaits_message(path) => Err(Skip::NotSipOrRtp),
            _ => Ok(()),
        }
    }

    fn sctp(&mut self, ip: &Ip, context: Context) -> Outcome {
        self.notes.misfit = Some(Topic::Sctp);
        let path = self.path_by_ports(ip)?;
        self.refuse_copy(ip, path, (0, 0), ip.payload, context)?;
        self.output.stamp = Stamp { id: ip.id, ttl: ip.ttl };
        let mut outcome = Ok(());
        for (data, arrival) in self.sctp.add(path, ip.payload, context.arrival) {
            match parse_datagram(&data, ip.missing > 0) {
                Ok(message) => self.output.message(&message, Transport::Sctp, path, arrival),
                Err(reason) => outcome = Err(reason),
            }
        }
        outcome
    }

    #[inline(always)]
    fn path_by_ports(&mut self, ip: &Ip) -> Result<Path, Skip> {
        let (src_port, dst_port) = be16(ip.payload, 0).zip(be16(ip.payload, 2)).ok_or(Skip::BadHeader)?;
        let path = self.path(ip, src_port, dst_port)?;
        self.last.connection = Some(path);
        Ok(path)
    }

    #[inline(always)]
    fn path(&mut self, ip: &Ip, src_port: u16, dst_port: u16) -> Result<Path, Skip> {
        self.output.path((ip.src, src_port), (ip.dst, dst_port))
    }

    fn refuse_copy(
        &mut self,
        ip: &Ip,
        path: Path,
        place: (u32, usize),
        data: &[u8],
        context: Context,
    ) -> Outcome {
        let sighting = self.sighting(ip, path, place, data, context);
        if self.copies.is_copy(sighting) { Err(Skip::Copy) } else { Ok(()) }
    }

    /// Checksums and TTL are left out of the comparison, since they differ between two copies.
    #[inline(always)]
    fn sighting(&self, ip: &Ip, path: Path, place: (u32, usize), data: &[u8], context: Context) -> Sighting {
        // By addresses, since each part of a capture numbers hosts in its own way.
        let addresses = [path.src.host, path.dst.host].map(|host| self.output.hosts.raw_address(host));
        let path =
            digest((addresses[0], addresses[1], u32::from(path.src.port) << 16 | u32::from(path.dst.port)));
        let content = digest((path, ip.id, place)) ^ digest_text(data);
        Sighting { path, content, id: ip.id, ttl: ip.ttl, time: context.arrival.time }
    }

    /// RFC 3948 §2.1. Its port can also be an ordinary media or SIP port.
    #[inline(never)]
    fn is_esp(&mut self, ip: &Ip, src_port: u16, dst_port: u16, payload: &[u8]) -> Result<bool, Skip> {
        let path = self.path(ip, src_port, dst_port)?;
        let signalled =
            [path.src, path.dst].iter().any(|end| self.output.messages.media.unusual.contains_key(end));
        let rtp = match *payload {
            [0x80..=0xbf, ..] if signalled => true,
            [0x80, second, ..] => src_port != dst_port && !(35..96).contains(&(second & 0x7f)),
            _ => false,
        };
        Ok(payload.len() > 8
            && !payload.starts_with(&[0; 4])
            && !rtp
            && parse_datagram(payload, true).is_err())
    }
}
