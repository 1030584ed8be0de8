//! Picks one call's packets out of a capture, by what a first pass found.

use crate::capture::{OwnedPacket, Sources};
use crate::decode::events::Event;
use crate::decode::{Decoder, Options};
use crate::error::Error;
use crate::net::{Endpoint, Path};

/// The frames of a SIP message, or of an RTP stream. Hosts are numbered as in the first pass, which the same
/// sources and options repeat exactly.
pub struct Wanted {
    pub first_frame: u64,
    pub last_frame: u64,
    pub path: Path,
    pub ssrc: Option<u32>,
}

impl Wanted {
    fn includes(&self, frame: u64, decoder: &Decoder) -> bool {
        let Some(path) = decoder.last_path.filter(|_| (self.first_frame..=self.last_frame).contains(&frame))
        else {
            return [self.first_frame, self.last_frame].contains(&frame);
        };
        let moved = |path: Path, port: fn(u16) -> u16| {
            let [src, dst] = [path.src, path.dst].map(|end| Endpoint { port: port(end.port), ..end });
            Path { src, dst }
        };
        let Some(ssrc) = self.ssrc else {
            let is_fragment = path == moved(self.path, |_| 0);
            return is_fragment || path == self.path || [self.first_frame, self.last_frame].contains(&frame);
        };
        decoder.output.batch.events.iter().any(|event| match event {
            Event::Rtp(packet) => packet.path == self.path && packet.sample.header.ssrc == ssrc,
            Event::Rtcp(path, ..) => {
                [self.path, moved(self.path, |port| port.wrapping_add(1))].contains(path)
            }
            Event::Sip(_) => false,
        })
    }
}

pub fn extract(sources: Sources, options: &Options, wanted: &[Wanted]) -> Result<Vec<OwnedPacket>, Error> {
    let first = wanted.iter().map(|one| one.first_frame).min().unwrap_or(0);
    let last = wanted.iter().map(|one| one.last_frame).max().unwrap_or(0);
    let mut packets = Vec::new();
    Decoder::new(options)?.run(sources, |decoder, packet| {
        let frame = decoder.counts.packets;
        if frame >= first && wanted.iter().any(|one| one.includes(frame, decoder)) {
            packets.push(packet.into_owned());
        }
        decoder.output.batch.clear();
        frame < last
    })?;
    Ok(packets)
}
