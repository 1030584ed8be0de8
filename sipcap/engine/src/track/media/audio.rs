//! Whether a call's audio flowed, on each stretch of its path and to its end.

use super::session::Session;
use super::stream::Stream;
use crate::time::{MILLISECOND, Nanos};
use crate::track::slots::Slots;

/// Early media may still be on its way for this long after the answer.
const EARLY_MEDIA_TAIL: Nanos = 200 * MILLISECOND;
/// Deeper stretches share the last place.
const STRETCHES: usize = 8;

#[derive(Default)]
pub struct Audio {
    pub expected: bool,
    pub hops: u8,
    pub forward: u8,
    pub backward: u8,
    /// For how long the caller sent on after the far end's audio had stopped.
    pub far_silence: Option<Nanos>,
}

/// The latest of the streams that run one way on one stretch.
#[derive(Clone, Copy)]
struct Stretch {
    last_packet: Nanos,
    /// A silence up to this long may be the sender's choice.
    may_pause: Nanos,
}

impl Audio {
    /// `end` is how long the capture was watched.
    pub fn of(call: &Session, open: &Slots<Stream>, end: Nanos) -> Self {
        let described = |from_caller| {
            let own = call.descriptions.iter().filter(|one| {
                one.medium.is_audio && one.from_caller == from_caller && one.medium.endpoint.is_some()
            });
            own.fold(0u32, |depths, one| depths | 1 << usize::from(one.depth).min(STRETCHES - 1)).count_ones()
                as u8
        };
        let hops = described(true).min(described(false));
        let audio = Self { expected: hops > 0 && call.negotiation.two_way()[1], hops, ..Self::default() };
        if call.streams.is_empty() {
            audio
        } else {
            audio.with_streams(call, open, call.ended.unwrap_or(end))
        }
    }

    fn with_streams(self, call: &Session, open: &Slots<Stream>, end: Nanos) -> Self {
        let answered =
            call.answered.filter(|answered| self.expected && end - answered > 2 * EARLY_MEDIA_TAIL);
        let mut stretches = [[None::<Stretch>; STRETCHES]; 2];
        for stream in call.streams.iter().map(|&slot| &open[slot]) {
            let (source, last_packet) = (&stream.source, stream.source.last_time);
            let only_early =
                answered.is_some_and(|time| stream.start < time && last_packet <= time + EARLY_MEDIA_TAIL);
            let Some(claim) = stream.claim.filter(|claim| claim.is_audio && !only_early) else { continue };
            let may_pause = if source.after_comfort_noise { Nanos::MAX } else { 2 * source.longest_pause };
            let known =
                &mut stretches[usize::from(claim.forward)][usize::from(claim.depth).min(STRETCHES - 1)];
            if known.is_none_or(|known| known.last_packet < last_packet) {
                *known = Some(Stretch { last_packet, may_pause });
            }
        }
        let [backward, forward] = stretches.map(|stretches| stretches.into_iter().flatten());
        // Where each direction's audio starts: at the caller, and as far from it as the capture shows.
        let sources = forward.clone().next().zip(backward.clone().next_back()).filter(|_| answered.is_some());
        let far_silence = sources.and_then(|(near, far)| {
            Some(near.last_packet.min(end) - far.last_packet).filter(|&silence| silence > far.may_pause)
        });
        Self { forward: forward.count() as u8, backward: backward.count() as u8, far_silence, ..self }
    }
}
