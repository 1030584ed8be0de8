//! A map for the largest tables, whose keys are digests already.
//!
//! A key's place is known without reading anything, and it lies there beside its value. So `prefetch` can ask for
//! what a later look-up or insertion needs, which the standard map, with its two arrays, does not allow.

use crate::cache::prefetch;

const FIRST_SIZE: usize = 64;
/// Not zero: the kernel would map a new table's pages once for reading, and again for writing.
const EMPTY: u64 = u64::MAX;

/// Linear probing, at most half full.
pub struct DigestMap<V> {
    entries: Vec<(u64, V)>,
    len: usize,
}

impl<V: Copy + Default> Default for DigestMap<V> {
    fn default() -> Self {
        Self::with_size(FIRST_SIZE)
    }
}

impl<V: Copy + Default> DigestMap<V> {
    fn with_size(size: usize) -> Self {
        Self { entries: vec![(EMPTY, V::default()); size], len: 0 }
    }

    #[inline(always)]
    fn wrapped(&self, place: usize) -> usize {
        place & (self.entries.len() - 1)
    }

    /// The key as it is kept, and where it is or would go.
    #[inline(always)]
    fn locate(&self, key: u64) -> (u64, usize) {
        let key = key.min(EMPTY - 1);
        let mut place = self.wrapped(key as usize);
        while self.entries[place].0 != key && self.entries[place].0 != EMPTY {
            place = self.wrapped(place + 1);
        }
        (key, place)
    }

    /// With the entry after its place, which a search or a removal reads too.
    #[inline(always)]
    pub fn prefetch(&self, key: u64) {
        for place in [key as usize, (key as usize).wrapping_add(1)] {
            prefetch(&self.entries[self.wrapped(place)].0);
        }
    }

    #[inline(always)]
    pub fn get(&self, key: u64) -> Option<V> {
        let (found, value) = self.entries[self.locate(key).1];
        (found != EMPTY).then_some(value)
    }

    /// Gives the value that it replaces.
    #[inline]
    pub fn insert(&mut self, key: u64, value: V) -> Option<V> {
        if 2 * self.len >= self.entries.len() {
            self.grow();
        }
        let (key, place) = self.locate(key);
        let (found, earlier) = std::mem::replace(&mut self.entries[place], (key, value));
        self.len += usize::from(found == EMPTY);
        (found != EMPTY).then_some(earlier)
    }

    pub fn remove(&mut self, key: u64) -> Option<V> {
        let mut hole = self.locate(key).1;
        let (found, value) = self.entries[hole];
        if found == EMPTY {
            return None;
        }
        // Entries that had to pass the hole move back into it (Knuth's Algorithm 6.4R).
        let mut next = self.wrapped(hole + 1);
        while self.entries[next].0 != EMPTY {
            let behind = |place: usize| self.wrapped(next.wrapping_sub(place));
            if behind(self.entries[next].0 as usize) >= behind(hole) {
                (self.entries[hole], hole) = (self.entries[next], next);
            }
            next = self.wrapped(next + 1);
        }
        self.entries[hole].0 = EMPTY;
        self.len -= 1;
        Some(value)
    }

    #[cold]
    fn grow(&mut self) {
        let smaller = std::mem::replace(self, Self::with_size(2 * self.entries.len()));
        for (key, value) in smaller.entries.into_iter().filter(|&(key, _)| key != EMPTY) {
            self.insert(key, value);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        /// Keys crowd around the table's end, where probing wraps.
        #[test]
        fn agrees_with_the_standard_map(changes in prop::collection::vec((0..40u64, 0..8u64, any::<Option<u8>>()), 0..600)) {
            let key = |high: u64, low: u64| (high + 1) << 32 | (1020 + low);
            let (mut map, mut standard) = (DigestMap::default(), BTreeMap::new());
            for (high, low, value) in changes {
                let key = key(high, low);
                match value {
                    Some(value) => prop_assert_eq!(map.insert(key, value), standard.insert(key, value)),
                    None => prop_assert_eq!(map.remove(key), standard.remove(&key)),
                }
            }
            for key in (0..320).map(|number| key(number / 8, number % 8)) {
                prop_assert_eq!(map.get(key), standard.get(&key).copied());
            }
        }
    }
}
