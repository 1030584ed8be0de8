//! A map that forgets what is older than a window of capture time.

use std::collections::hash_map::Entry;

use crate::hash::Map;
use crate::time::Nanos;

const GENERATION_ENTRIES: usize = 1 << 20;

/// Two generations, so that forgetting costs nothing for each entry.
pub struct Recent<T> {
    pub window: Nanos,
    newer: Map<u64, (Nanos, T)>,
    older: Map<u64, (Nanos, T)>,
    generation_start: Nanos,
}

impl<T> Recent<T> {
    pub fn new(window: Nanos) -> Self {
        Self { window, newer: Map::default(), older: Map::default(), generation_start: 0 }
    }

    #[inline]
    pub fn get(&mut self, key: u64, now: Nanos) -> Option<&mut T> {
        let (then, value) = self.newer.get_mut(&key).or_else(|| self.older.get_mut(&key))?;
        ((now - *then).abs() <= self.window).then_some(value)
    }

    /// The value under a key; if there was none, `value` is now there.
    #[inline(always)]
    pub fn get_or_insert(&mut self, key: u64, now: Nanos, value: T) -> Option<&mut T> {
        self.age(now);
        let is_recent = |then: Nanos| (now - then).abs() <= self.window;
        match self.newer.entry(key) {
            Entry::Occupied(known) if is_recent(known.get().0) => Some(&mut known.into_mut().1),
            Entry::Occupied(mut stale) => {
                stale.insert((now, value));
                None
            }
            Entry::Vacant(place) => {
                let known = self.older.get_mut(&key).filter(|(then, _)| is_recent(*then));
                if known.is_none() {
                    place.insert((now, value));
                }
                known.map(|(_, value)| value)
            }
        }
    }

    pub fn insert(&mut self, key: u64, now: Nanos, value: T) {
        self.age(now);
        self.newer.insert(key, (now, value));
    }

    #[inline]
    fn age(&mut self, now: Nanos) {
        if (now - self.generation_start).abs() > self.window || self.newer.len() > GENERATION_ENTRIES {
            std::mem::swap(&mut self.newer, &mut self.older);
            self.newer.clear();
            self.generation_start = now;
        }
    }
}
