//! Tells a packet with a wrong date from a real jump in time, by what follows it.

use crate::time::{Nanos, SECOND};

/// A jump in time that is worth a look at the next packets.
pub const JUMP: Nanos = 60 * SECOND;
pub const LOOK_AHEAD: usize = 8;
/// At either end of a file time cannot come back, so only an absurd jump is a stray.
const ABSURD: Nanos = 30 * 86_400 * SECOND;

/// 1980 to 2100. Outside it a clock was never set, or its seconds were garbled.
const REAL_DATES: std::ops::Range<Nanos> = 315_532_800 * SECOND..4_102_444_800 * SECOND;

/// `following` has `LOOK_AHEAD` times, or fewer at the end of the file.
pub fn is_stray(previous: Option<Nanos>, time: Nanos, following: &[Nanos]) -> bool {
    let is_real = |time| REAL_DATES.contains(&time);
    if !is_real(time) && previous.map_or(following.iter().copied().any(is_real), is_real) {
        return previous.is_none_or(|previous| (time - previous).abs() > ABSURD);
    }
    let Some(previous) = previous else {
        let alone = |&next: &Nanos| is_real(next) && (time - next).abs() > ABSURD;
        return following.len() > 1 && following.iter().all(alone);
    };
    let comes_back = |&next: &Nanos| {
        (-JUMP..ABSURD).contains(&(next - previous))
            && (time - next).abs() > JUMP
            && (time < previous || next < time)
    };
    following.iter().any(comes_back) || (following.is_empty() && (time - previous).abs() > ABSURD)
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
