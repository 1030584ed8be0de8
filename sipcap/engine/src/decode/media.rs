//! Turns a message's SDP into the media of its event.

use smallvec::SmallVec;

use super::events::{Batch, Medium};
use crate::bytes::text;
use crate::cache::claim_after;
use crate::hash::{Map, digest_text};
use crate::limits::{FORMAT_LISTS, OPEN_STREAMS};
use crate::net::{Endpoint, Host, Hosts};
use crate::rtp::formats::{Format, Formats};
use crate::sip::message::Message;
use crate::sip::sdp;

/// RFC 3948.
pub const IPSEC_PORT: u16 = 4500;
const RECENT_BODIES: usize = 256;

/// A body's digest, and what it describes.
type Body = (u64, SmallVec<[Medium; 2]>);

pub struct MediaReader {
    /// Each list's index, and its `low_types`.
    formats: Map<u64, (u32, u32)>,
    /// Media ports whose RTP could be taken for something else: IPsec's port, or a port with payload types
    /// from 64 to 95, which look like RTCP when marked. Bit n stands for type 64 + n.
    pub unusual: Map<Endpoint, u32>,
    /// Some SDP has offered it.
    pub over_tcp: bool,
    /// By digest. A proxy passes a body on as it came, and a generator may put the same one in every call.
    recent: Vec<Body>,
}

impl Default for MediaReader {
    fn default() -> Self {
        let recent = vec![Body::default(); RECENT_BODIES];
        Self { formats: Map::default(), unusual: Map::default(), over_tcp: false, recent }
    }
}

impl MediaReader {
    /// `length` is the one that the message gives its body.
    #[inline(never)]
    pub fn read(
        &mut self,
        message: &Message,
        (length, sender): (usize, Host),
        hosts: &mut Hosts,
        batch: &mut Batch,
    ) {
        let body = match message.body.get(..length) {
            Some(whole) => whole,
            // Half a line could give half a port or clock rate.
            None if message.partial => &message.body[..memchr::memrchr(b'\n', message.body).unwrap_or(0)],
            None => message.body,
        };
        claim_after(&batch.media);
        let digest = digest_text(body);
        let (place, first) = (digest as usize % RECENT_BODIES, batch.media.len());
        if self.recent[place].0 == digest {
            return batch.media.extend_from_slice(&self.recent[place].1);
        }
        let mut is_usual = true;
        sdp::each_medium(body, |medium| is_usual &= self.add(medium, sender, hosts, batch));
        if is_usual {
            self.recent[place] = (digest, SmallVec::from_slice(&batch.media[first..]));
        }
    }

    /// False for an unusual one, which tells something of each host that sends it.
    fn add(&mut self, medium: sdp::Media, sender: Host, hosts: &mut Hosts, batch: &mut Batch) -> bool {
        self.over_tcp |= medium.over_tcp;
        let (formats, low_types) = self.formats_of(&medium, batch);
        let host = medium.address.filter(|_| medium.port != 0).and_then(|address| hosts.number(address));
        let is_usual = low_types == 0 && medium.port != IPSEC_PORT;
        if !is_usual && self.unusual.len() < OPEN_STREAMS {
            // Behind NAT, media comes from where the signalling does.
            for host in host.into_iter().chain([sender]) {
                *self.unusual.entry(Endpoint { host, port: medium.port }).or_default() |= low_types;
            }
        }
        batch.media.push(Medium {
            endpoint: host.map(|host| Endpoint { host, port: medium.port }),
            is_audio: medium.is_audio,
            two_way: medium.two_way,
            formats,
        });
        is_usual
    }

    fn formats_of(&mut self, medium: &sdp::Media, batch: &mut Batch) -> (u32, u32) {
        let known = self.formats.len();
        // Past the limit, static payload types still have their meaning.
        let key = if medium.is_audio { medium.rtpmaps } else { !medium.rtpmaps };
        let key = if known < FORMAT_LISTS || self.formats.contains_key(&key) { key } else { 0 };
        *self.formats.entry(key).or_insert_with(|| {
            let maps = sdp::rtpmaps(if key == 0 { &[] } else { medium.lines }).take(128);
            let formats = maps.map(|(number, name, clock)| {
                Format::mapped(number, &text(&name[..name.len().min(64)]), clock, medium.is_audio)
            });
            let formats: Formats = formats.collect();
            let low = formats.iter().filter(|format| (64..96).contains(&format.payload_type));
            let low_types = low.fold(0, |all, format| all | 1 << (format.payload_type - 64));
            batch.new_formats.push(formats);
            (known as u32, low_types)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sip::message;

    /// The ports of the media that these bodies give, each sent by another host.
    fn read_all(reader: &mut MediaReader, ports: impl IntoIterator<Item = u16>) -> Vec<u16> {
        let (mut hosts, mut batch) = (Hosts::default(), Batch::default());
        for (sender, port) in (1..).zip(ports) {
            let text =
                format!("SIP/2.0 200 OK\r\n\r\nv=0\r\nc=IN IP4 192.0.2.1\r\nm=audio {port} RTP/AVP 0\r\n");
            let message = message::parse(text.as_bytes(), false).unwrap();
            reader.read(&message, (message.body.len(), sender), &mut hosts, &mut batch);
        }
        batch.media.iter().map(|medium| medium.endpoint.unwrap().port).collect()
    }

    #[test]
    fn bodies_keep_their_own_media_when_they_come_again() {
        let ports: Vec<u16> = (5000..6000).flat_map(|port| [port, port - 7, port]).collect();
        assert_eq!(read_all(&mut MediaReader::default(), ports.clone()), ports);
    }

    #[test]
    fn an_unusual_port_is_noted_for_every_host_that_passes_its_body_on() {
        let mut reader = MediaReader::default();
        read_all(&mut reader, [IPSEC_PORT; 2]);
        assert!([1, 2].iter().all(|&host| reader.unusual.contains_key(&Endpoint { host, port: IPSEC_PORT })));
    }
}
