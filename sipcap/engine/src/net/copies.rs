//! A mirror port's second copies: the same packet again within moments, perhaps after a router.
//!
//! A sender's own repeat differs in its IPv4 id. Without ids (IPv6, or stacks that send a constant one) an
//! overloaded device answering a queue of retransmissions also sends equal packets back to back. There a
//! repeat is a copy only if its TTL changed, or if the path is one where copies are the rule.

use crate::hash::Map;
use crate::time::{MILLISECOND, Nanos};

const LONGEST_WINDOW: Nanos = 100 * MILLISECOND;
const GENERATION_PACKETS: usize = 1 << 20;
const PATH_SLOTS: usize = 4096;
/// Half of the packets are repeats on a path that is mirrored twice.
const MIRRORED_SHARE: f32 = 0.25;

/// How long after a packet its copy can come: well before the first SIP retransmission.
pub fn window(t1: Nanos) -> Nanos {
    LONGEST_WINDOW.min(t1 / 2)
}

#[derive(Clone, Copy)]
struct PathHabits {
    repeat_share: f32,
    last_id: u16,
    constant_id: bool,
}

pub struct Copies {
    window: Nanos,
    /// Two generations, so that forgetting costs nothing for each packet.
    recent: Map<u64, (Nanos, u8)>,
    older: Map<u64, (Nanos, u8)>,
    generation_start: Nanos,
    paths: Vec<PathHabits>,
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
            window: window(t1),
            recent: Map::default(),
            older: Map::default(),
            generation_start: 0,
            paths: vec![PathHabits { repeat_share: 0.5, last_id: 0, constant_id: false }; PATH_SLOTS],
        }
    }

    pub fn is_copy(&mut self, Sighting { path, content, id, ttl, time }: Sighting) -> bool {
        if (time - self.generation_start).abs() > self.window || self.recent.len() > GENERATION_PACKETS {
            std::mem::swap(&mut self.recent, &mut self.older);
            self.recent.clear();
            self.generation_start = time;
        }
        let earlier = self.recent.insert(content, (time, ttl)).or_else(|| self.older.get(&content).copied());
        let earlier = earlier.filter(|(then, _)| (time - then).abs() <= self.window);
        let habits = &mut self.paths[path as usize % PATH_SLOTS];
        habits.repeat_share += (f32::from(earlier.is_some()) - habits.repeat_share) / 64.0;
        let Some((_, earlier_ttl)) = earlier else {
            (habits.constant_id, habits.last_id) = (id == habits.last_id, id);
            return false;
        };
        !habits.constant_id || earlier_ttl != ttl || habits.repeat_share > MIRRORED_SHARE
    }
}
