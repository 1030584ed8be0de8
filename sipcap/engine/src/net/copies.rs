//! A mirror port's second copies: the same packet again within moments, perhaps after a router.
//!
//! A sender's own repeat differs in its IPv4 id. Without ids (IPv6, or stacks that send a constant one) an
//! overloaded device answering a queue of retransmissions also sends equal packets back to back. There a
//! repeat is a copy only if its TTL changed, or if the path has shown nearly all its packets twice from the start.

use super::recent::Recent;
use crate::time::{MILLISECOND, Nanos};

const LONGEST_WINDOW: Nanos = 100 * MILLISECOND;
const PATH_SLOTS: usize = 4096;
/// A mirror repeats every packet but those that it drops. A sender repeats some, and only when in trouble.
const MIRRORED_PCT: u64 = 75;
/// A mirror may lose the copies of this many packets at the start.
const FIRST_COPY: u32 = 4;
/// A mirror that is set up later shows by doubling this many packets in a row.
const STREAK: u32 = 256;
/// Packets before the number of copies that a path makes of each is known.
const SETTLED: u32 = 16;

/// How long after a packet its copy can come: well before the first SIP retransmission.
pub fn window(t1: Nanos) -> Nanos {
    LONGEST_WINDOW.min(t1 / 2)
}

#[derive(Clone, Copy, Default)]
struct PathHabits {
    /// Distinct packets, those of them that came again with the same TTL, and all such repeats.
    distinct: u32,
    repeated: u32,
    repeats: u32,
    /// The ordinals of the first packet that was repeated, and of the last, and how many in a row came just twice.
    first_repeated: u32,
    last_repeated: u32,
    streak: u32,
    last_id: u16,
    constant_id: bool,
}

struct Original {
    /// Its place among its path's distinct packets.
    ordinal: u32,
    repeats: u16,
    ttl: u8,
}

pub struct Copies {
    recent: Recent<Original>,
    paths: Vec<PathHabits>,
    /// What some repeat was taken for, by all that its path had shown before. See `seam`.
    pub took_for_copy: bool,
    pub took_for_resend: bool,
}

/// `path` and `content` are digests; `content` covers the addresses and the IP id.
pub struct Sighting {
    pub path: u64,
    pub content: u64,
    pub id: u16,
    pub ttl: u8,
    pub time: Nanos,
}

impl Copies {
    pub fn new(t1: Nanos) -> Self {
        Self {
            recent: Recent::new(window(t1)),
            paths: vec![PathHabits::default(); PATH_SLOTS],
            took_for_copy: false,
            took_for_resend: false,
        }
    }

    /// Whether some path may yet count as mirrored, for what it has shown so far.
    pub fn may_be_mirror(&self) -> bool {
        self.paths
            .iter()
            .any(|one| one.streak >= STREAK || (one.repeated > 0 && one.first_repeated <= FIRST_COPY))
    }

    #[inline(always)]
    pub fn prefetch(&self, sighting: &Sighting) {
        self.recent.prefetch(sighting.content);
    }

    #[inline(always)]
    pub fn is_copy(&mut self, Sighting { path, content, id, ttl, time }: Sighting) -> bool {
        let habits = &mut self.paths[path as usize % PATH_SLOTS];
        let ordinal = habits.distinct.saturating_add(1);
        let Some(original) = self.recent.get_or_insert(content, time, Original { ordinal, repeats: 0, ttl })
        else {
            (habits.distinct, habits.constant_id, habits.last_id) = (ordinal, id == habits.last_id, id);
            return false;
        };
        if original.ttl != ttl {
            return true;
        }
        let follows = std::mem::replace(&mut habits.last_repeated, original.ordinal) == original.ordinal - 1;
        habits.streak = if follows || habits.streak >= STREAK { habits.streak.saturating_add(1) } else { 0 };
        if habits.repeated == 0 {
            habits.first_repeated = original.ordinal;
        }
        habits.repeated = habits.repeated.saturating_add(u32::from(original.repeats == 0));
        habits.repeats = habits.repeats.saturating_add(1);
        original.repeats = original.repeats.saturating_add(1);
        if id != 0 && !habits.constant_id {
            self.took_for_copy |= habits.distinct < 2;
            return true;
        }
        // Packets after this one may still have their copies to come.
        let usual = 100 * u64::from(habits.repeated) >= MIRRORED_PCT * u64::from(original.ordinal);
        let mirrored = habits.streak >= STREAK || (usual && habits.first_repeated <= FIRST_COPY);
        // A mirror shows the sender's own repeats as often as everything else.
        let sightings = (habits.repeats / habits.repeated.max(1))
            .saturating_add(1 + u32::from(habits.repeats % habits.repeated.max(1) > habits.repeated / 4 * 3));
        *(if mirrored { &mut self.took_for_copy } else { &mut self.took_for_resend }) = true;
        mirrored && (original.ordinal < SETTLED || u32::from(original.repeats) % sightings != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many packets are kept, where each in turn comes so many times without an id.
    fn kept(times: impl IntoIterator<Item = usize>) -> usize {
        let mut copies = Copies::new(500 * MILLISECOND);
        let all = (0..).zip(times).flat_map(|(content, times)| std::iter::repeat_n(content, times));
        let sighting = |content| Sighting { path: 1, content, id: 0, ttl: 64, time: content as Nanos };
        all.filter(|&content| !copies.is_copy(sighting(content))).count()
    }

    #[test]
    fn a_sender_that_starts_to_repeat_itself_is_no_mirror() {
        assert_eq!(kept([1; 10].into_iter().chain([3; 1000])), 3010);
    }

    #[test]
    fn a_mirror_doubles_the_senders_own_repeats_too() {
        assert_eq!(kept([2; 100].into_iter().chain([6])), 103);
        assert_eq!(kept([3; 100].into_iter().chain([6])), 102);
    }
}
