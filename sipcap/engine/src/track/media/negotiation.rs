//! Which media the parties have agreed to send both ways (RFC 3264), on each hop of a call.

use crate::decode::events::Medium;

/// Deeper hops share the last place.
const HOPS: usize = 4;
/// A party's two-way lines as bits, by their order among the audio lines and among the others.
type Lines = u32;
const AUDIO: Lines = 0xffff;

#[derive(Clone, Copy)]
struct Hop {
    /// The callee's, and the caller's.
    latest: [Lines; 2],
    agreed: [Lines; 2],
}

pub struct Negotiation([Hop; HOPS]);

impl Default for Negotiation {
    fn default() -> Self {
        Self([Hop { latest: [Lines::MAX; 2], agreed: [Lines::MAX; 2] }; HOPS])
    }
}

impl Negotiation {
    fn hop(&mut self, depth: u8) -> &mut Hop {
        &mut self.0[usize::from(depth).min(HOPS - 1)]
    }

    /// An offer counts at once, since its sender may stop sending at once.
    pub fn describe(&mut self, depth: u8, from_caller: bool, media: &[Medium]) {
        // The next bit for a line without audio, and for one with it. Each is zero once its half is full.
        let (mut lines, mut next) = (0, [1u16; 2]);
        for medium in media {
            let bit = &mut next[usize::from(medium.is_audio)];
            if medium.two_way {
                lines |= Lines::from(*bit) << if medium.is_audio { 0 } else { 16 };
            }
            *bit <<= 1;
        }
        self.hop(depth).latest[usize::from(from_caller)] = lines;
    }

    pub fn accept(&mut self, depth: u8) {
        let hop = self.hop(depth);
        hop.agreed = hop.latest;
    }

    /// A refused offer leaves the session as it was (RFC 3261 §14.1).
    pub fn refuse(&mut self, depth: u8) {
        let hop = self.hop(depth);
        hop.latest = hop.agreed;
    }

    /// Whether the other media, and audio, have a line that is two-way on every hop.
    pub fn two_way(&self) -> [bool; 2] {
        [!AUDIO, AUDIO].map(|kind| self.0.iter().all(|hop| hop.latest[0] & hop.latest[1] & kind != 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn audio(two_way: bool) -> Medium {
        Medium { endpoint: None, is_audio: true, two_way, formats: 0 }
    }

    fn answered(offer: &[Medium], answer: &[Medium]) -> Negotiation {
        let mut negotiation = Negotiation::default();
        negotiation.describe(0, true, offer);
        negotiation.describe(0, false, answer);
        negotiation.accept(0);
        negotiation
    }

    #[test]
    fn a_refused_hold_changes_nothing() {
        let mut negotiation = answered(&[audio(true)], &[audio(true)]);
        negotiation.describe(0, true, &[audio(false)]);
        assert!(!negotiation.two_way()[1]);
        negotiation.refuse(0);
        assert!(negotiation.two_way()[1]);
    }

    #[test]
    fn both_parties_must_keep_the_same_line() {
        assert!(answered(&[audio(true); 2], &[audio(false), audio(true)]).two_way()[1]);
        assert!(!answered(&[audio(true), audio(false)], &[audio(false), audio(true)]).two_way()[1]);
    }

    #[test]
    fn lines_are_matched_within_their_kind() {
        let video = |two_way| Medium { is_audio: false, ..audio(two_way) };
        assert_eq!(
            answered(&[video(true), audio(true)], &[audio(true), video(false)]).two_way(),
            [false, true]
        );
        assert_eq!(
            answered(&[video(true), audio(true)], &[audio(false), video(true)]).two_way(),
            [true, false]
        );
    }

    #[test]
    fn a_seventeenth_audio_line_counts_for_no_other() {
        let mut media = [audio(false); 17];
        media[16] = audio(true);
        assert_eq!(answered(&media, &media).two_way(), [false, false]);
        media[15] = audio(true);
        assert_eq!(answered(&media, &media).two_way(), [false, true]);
    }
}
