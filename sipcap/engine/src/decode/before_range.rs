//! Packets before `--from`. A TLS record can be opened only after its handshake and every record since, so
//! TCP is followed through them. They count for nothing else.

use super::Decoder;
use crate::bytes::be16;
use crate::capture::Packet;
use crate::error::Error;
use crate::limits::TUNNEL_DEPTH;
use crate::net::connections::Connections;
use crate::net::framing::{Sealed, Sink};
use crate::net::ip::{self, Ip, TCP, UDP};
use crate::net::tcp::Segment;
use crate::net::{Arrival, Path, Transport, link, tunnel};
use crate::sip::message::Message;
use crate::time::{Nanos, SECOND};

impl Decoder {
    /// Takes a packet that is outside the time range.
    #[inline(never)]
    pub(super) fn add_before_range(&mut self, packet: &Packet) -> Result<(), Error> {
        if self.options.from.is_some()
            && self.counts.first_time.is_none()
            && let Some(ip) = tcp_inside(packet)
            && self.filter.as_mut().map_or(Ok(true), |filter| filter.accepts(packet))?
            && !self.late_copies.as_mut().is_some_and(|late| late.is_copy(&ip, packet.time))
        {
            self.follow_early(&ip, packet.time);
        }
        Ok(())
    }

    fn follow_early(&mut self, ip: &Ip, time: Nanos) -> Option<()> {
        let segment = Segment::parse(ip.payload)?;
        let path = self.output.path((ip.src, be16(ip.payload, 0)?), (ip.dst, be16(ip.payload, 2)?)).ok()?;
        let connections = self.output.connections.as_deref_mut()?;
        let frame = self.counts.packets;
        let arrival = Arrival { time, spread: 0, first_frame: frame, frame };
        self.last.connection = Some(path);
        // The first packet in the range then brings a sweep, which begins it.
        self.last_sweep = time - 2 * SECOND;
        let swept = connections.before_range.get_or_insert(time);
        if (time - *swept).abs() > SECOND {
            *swept = time;
            self.tcp.expire(Some(time), &mut Unheard(Some(connections)));
            connections.expire(time, false);
        }
        self.tcp.add(path, &segment, ip.missing, arrival, &mut Unheard(Some(connections)));
        if segment.opens() || segment.accepts() || segment.ends() {
            connections.follow(path, &segment, arrival);
        }
        Some(())
    }

    pub(super) fn begin_range(&mut self) {
        if let Some(connections) = &mut self.output.connections
            && connections.before_range.take().is_some()
        {
            connections.unread_packets = 0;
            self.tcp.keep_only_tls(&mut Unheard(None));
        }
    }
}

fn tcp_inside<'a>(packet: &Packet<'a>) -> Option<Ip<'a>> {
    let mut typed = link::open(packet.link, packet.data)?;
    let mut cut = (packet.wire_length as usize).saturating_sub(packet.data.len());
    for _ in 0..TUNNEL_DEPTH {
        let ip = ip::parse(link::peel(typed)??, cut).filter(|ip| ip.fragment.is_none())?;
        cut = ip.missing;
        typed = match ip.protocol {
            TCP => return Some(ip),
            UDP => tunnel::over_udp(be16(ip.payload, 0)?, be16(ip.payload, 2)?, ip.payload.get(8..)?)?,
            4 | 41 => (link::IPV4, ip.payload),
            47 => tunnel::gre(ip.payload)?,
            97 => (link::BRIDGED, ip.payload.get(2..)?),
            137 => (link::MPLS, ip.payload),
            _ => return None,
        };
    }
    None
}

/// Passes TLS on to its connections, and drops all else.
struct Unheard<'a>(Option<&'a mut Connections>);

impl Sink for Unheard<'_> {
    fn sealed(&mut self, part: Sealed, path: Path) {
        if let Some(connections) = &mut self.0 {
            connections.add(part, path, &mut Unheard(None));
        }
    }

    fn expects_rtp(&self) -> bool {
        false
    }

    fn message(&mut self, _: &Message, _: Transport, _: Path, _: Arrival) {}
    fn hep(&mut self, _: &[u8], _: Path, _: Arrival) {}
    fn rtp(&mut self, _: &[u8], _: Path, _: Arrival) {}
    fn skipped(&mut self, _: usize) {}
    fn too_long(&mut self) {}
    fn unread(&mut self, _: Path, _: Nanos) {}
}
