//! What tells a sender that its request will not get through (RFC 3261 §18.4): ICMP errors and TCP's ends.

use super::events::{Event, Subject, TransportError};
use super::messages::transaction_of;
use super::{Decoder, Skip};
use crate::bytes::be16;
use crate::net::ip::{self, ICMP_V6, Ip, SCTP, TCP, UDP};
use crate::net::tcp::Segment;
use crate::net::{Arrival, Path};
use crate::seam::Topic;
use crate::sip::message;
use crate::sip::start_line::StartLine;

impl Decoder {
    /// The message that an error quotes was not sent again, so it is not counted.
    pub(super) fn icmp(&mut self, ip: &Ip, arrival: Arrival) -> Option<()> {
        let is_fatal = match (ip.protocol == ICMP_V6, ip.payload) {
            (false, [3, 4, ..]) => false, // only asks for smaller packets
            (false, [3 | 12, ..]) | (true, [1 | 4, ..]) => true,
            _ => false,
        };
        let quoted = ip::parse(ip.payload.get(8..).filter(|_| is_fatal)?, 0)?;
        if quoted.fragment.is_some_and(|part| part.offset > 0) {
            return None;
        }
        let (src, dst) = ((quoted.src, be16(quoted.payload, 0)?), (quoted.dst, be16(quoted.payload, 2)?));
        let path = self.output.path(src, dst).ok()?;
        let subject = match (quoted.protocol, quoted.payload.get(8..)) {
            (TCP, _) => {
                self.notes.used(Topic::Handshake.on(path), arrival.time);
                self.handshakes.refuse(path);
                self.output.connections.as_mut()?.refuse(path, arrival.time);
                return None;
            }
            // RFC 792 asks for no more than the UDP header.
            (UDP, Some([])) | (SCTP, _) => Subject::Datagram,
            (UDP, Some(text @ [b'A'..=b'Z', ..])) => match message::parse(text, true) {
                Some(message) if matches!(message.start, StartLine::Response { .. }) => return None,
                Some(message) => transaction_of(&message).map_or(Subject::Datagram, Subject::Request),
                None => Subject::Datagram,
            },
            _ => return None,
        };
        self.output.batch.events.push(Event::Error(TransportError { path, time: arrival.time, subject }));
        Some(())
    }

    #[inline]
    pub(super) fn follow_connection(
        &mut self,
        path: Path,
        segment: &Segment,
        arrival: Arrival,
    ) -> Result<(), Skip> {
        let (stamp, translations) = (self.output.stamp, &mut self.output.translations);
        if segment.opens()
            && translations.allowed
            && translations.is_second_sighting(segment.sequence.into(), path, stamp, arrival.time)
        {
            return Err(Skip::Copy);
        }
        self.handshakes.add(path, segment, arrival);
        if segment.ends() && self.tcp.carries_sip(path.reversed()) {
            let subject = if segment.resets() { Subject::Reset } else { Subject::Closed };
            let error = TransportError { path: path.reversed(), time: arrival.time, subject };
            self.output.batch.events.push(Event::Error(error));
        }
        Ok(())
    }
}
