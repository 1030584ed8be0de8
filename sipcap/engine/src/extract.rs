//! Picks calls' packets out of a capture, by what a first pass found.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::capture::{OwnedPacket, Sources};
use crate::decode::events::Event;
use crate::decode::{Decoder, Options};
use crate::error::Error;
use crate::net::fragments::PATIENCE;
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
        if !(self.first_frame..=self.last_frame).contains(&frame) {
            return false;
        }
        let real = |path| decoder.output.translations.real(path);
        let Some(ssrc) = self.ssrc else {
            return [self.first_frame, self.last_frame].contains(&frame)
                || decoder.last.connection.map(real) == Some(self.path);
        };
        let [src, dst] =
            [self.path.src, self.path.dst].map(|end| Endpoint { port: end.port.wrapping_add(1), ..end });
        decoder.output.batch.events.iter().any(|event| match event {
            Event::Rtp(packet) => {
                (real(packet.path) == self.path || frame == self.first_frame)
                    && packet.sample.header.ssrc == ssrc
            }
            Event::Rtcp(path, ..) => [self.path, Path { src, dst }].contains(&real(*path)),
            _ => false,
        })
    }
}

/// By frame number.
pub fn extract(
    sources: Sources,
    options: &Options,
    wanted: &[Wanted],
) -> Result<BTreeMap<u64, OwnedPacket>, Error> {
    // Only what spans a frame is asked about it, since a registration can have many thousand messages.
    let (mut coming, mut current) = (wanted.iter().collect::<Vec<_>>(), Vec::<&Wanted>::new());
    coming.sort_by_key(|one| Reverse(one.first_frame));
    let last = wanted.iter().map(|one| one.last_frame).max().unwrap_or(0);
    // Whose a fragment is shows only when its datagram is whole.
    let (mut picked, mut fragments) = (BTreeMap::new(), BTreeMap::<u64, OwnedPacket>::new());
    Decoder::new(options)?.run(sources, |decoder, packet| {
        let frame = decoder.counts.packets;
        current.retain(|one| one.last_frame >= frame);
        current.extend(std::iter::from_fn(|| coming.pop_if(|one| one.first_frame <= frame)));
        if current.iter().any(|one| one.includes(frame, decoder)) {
            picked.extend(decoder.last.frames.iter().filter_map(|part| fragments.remove_entry(part)));
            picked.insert(frame, packet.into_owned());
        } else if decoder.last.is_fragment {
            fragments.insert(frame, packet.into_owned());
            while fragments
                .first_key_value()
                .is_some_and(|(_, oldest)| packet.time - oldest.time > 2 * PATIENCE)
            {
                fragments.pop_first();
            }
        }
        decoder.output.batch.clear();
        frame < last
    })?;
    Ok(picked)
}
