//! Tells a packet with a wrong date from a real jump in time, by what follows it.

use crate::time::{Nanos, SECOND};

/// A jump in time that is worth a look at the next packets.
pub const JUMP: Nanos = 60 * SECOND;
pub const LOOK_AHEAD: usize = 8;
/// At either end of a file time cannot come back, so only an absurd jump is a stray.
const ABSURD: Nanos = 30 * 86_400 * SECOND;

/// `following` has `LOOK_AHEAD` times, or fewer at the end of the file.
pub fn is_stray(previous: Option<Nanos>, time: Nanos, following: &[Nanos]) -> bool {
    let Some(previous) = previous else {
        let mut sorted = following.to_vec();
        sorted.sort_unstable();
        // Of just two packets, the one that opens the file is believed unless it is dated 1970.
        return (sorted.len() > 1 || time < ABSURD)
            && sorted.get(sorted.len() / 2).is_some_and(|usual| (time - usual).abs() > ABSURD);
    };
    let comes_back = |&next: &Nanos| match time - previous {
        jump if jump > JUMP => next < time - JUMP && next >= previous - JUMP,
        jump if jump < -JUMP => next >= previous - JUMP && next - previous < ABSURD,
        _ => false,
    };
    following.iter().any(comes_back) || (following.len() < 2 && (time - previous).abs() > ABSURD)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Nanos = 1_700_000_000 * SECOND;

    #[test]
    fn a_date_that_time_comes_back_from_is_a_stray() {
        assert!(is_stray(Some(NOW), 0, &[NOW + 1]));
        assert!(is_stray(Some(NOW), NOW + 600 * SECOND, &[NOW + 1, NOW + 2]));
        assert!(is_stray(None, 0, &[NOW, NOW + 1]));
    }

    #[test]
    fn a_long_silence_is_real_even_before_a_stray() {
        let later = NOW + 700 * SECOND;
        assert!(!is_stray(Some(NOW), later, &[]));
        assert!(!is_stray(Some(NOW), later, &[0, later + 1]));
    }
}
