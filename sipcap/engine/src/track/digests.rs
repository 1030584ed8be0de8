//! An index for the largest tables, from keys that are digests already to the slots of their values.
//!
//! A key's place is known without reading anything, so `prefetch` can ask for what a later look-up or insertion
//! needs, which the standard map, with its two arrays, does not allow. Look-ups land anywhere, and are slow once the
//! index has more pages than the processor keeps translations for. So an entry has only half of its key, and the
//! caller says whether a slot is the one with the whole key.

use crate::cache::prefetch;

const FIRST_SIZE: usize = 64;

#[derive(Clone, Copy, PartialEq)]
struct Entry {
    half_key: u32,
    slot: u32,
}

/// Not zero: the kernel would map a new table's pages once for reading, and again for writing.
const EMPTY: Entry = Entry { half_key: u32::MAX, slot: u32::MAX };

/// Linear probing, at most half full.
pub struct DigestIndex {
    entries: Vec<Entry>,
    len: usize,
}

impl Default for DigestIndex {
    fn default() -> Self {
        Self { entries: vec![EMPTY; FIRST_SIZE], len: 0 }
    }
}

impl DigestIndex {
    #[inline(always)]
    fn wrapped(&self, place: usize) -> usize {
        place & (self.entries.len() - 1)
    }

    /// Where the key is, or would go.
    #[inline(always)]
    fn locate(&self, half_key: u32, has_key: impl Fn(u32) -> bool) -> usize {
        let mut place = self.wrapped(half_key as usize);
        loop {
            let entry = self.entries[place];
            if entry == EMPTY || (entry.half_key == half_key && has_key(entry.slot)) {
                return place;
            }
            place = self.wrapped(place + 1);
        }
    }

    /// With the entries after its place, which a search or a removal reads too.
    #[inline(always)]
    pub fn prefetch(&self, key: u64) {
        for place in [key as usize, (key as usize).wrapping_add(3)] {
            prefetch(&self.entries[self.wrapped(place)].half_key);
        }
    }

    #[inline(always)]
    pub fn get(&self, key: u64, has_key: impl Fn(u32) -> bool) -> Option<u32> {
        let entry = self.entries[self.locate(key as u32, has_key)];
        (entry != EMPTY).then_some(entry.slot)
    }

    /// Good enough to prefetch by, and reads no slot.
    #[inline(always)]
    pub fn likely_slot(&self, key: u64) -> Option<u32> {
        self.get(key, |_| true)
    }

    /// Gives the slot that it replaces.
    #[inline(always)]
    pub fn insert(&mut self, key: u64, slot: u32, has_key: impl Fn(u32) -> bool) -> Option<u32> {
        if 2 * self.len >= self.entries.len() {
            self.grow();
        }
        let place = self.locate(key as u32, has_key);
        let earlier = std::mem::replace(&mut self.entries[place], Entry { half_key: key as u32, slot });
        self.len += usize::from(earlier == EMPTY);
        (earlier != EMPTY).then_some(earlier.slot)
    }

    /// False, and no change, unless the key leads to this slot.
    pub fn remove(&mut self, key: u64, slot: u32) -> bool {
        let mut hole = self.locate(key as u32, |found| found == slot);
        if self.entries[hole] == EMPTY {
            return false;
        }
        // Entries that had to pass the hole move back into it (Knuth's Algorithm 6.4R).
        let mut next = self.wrapped(hole + 1);
        while self.entries[next] != EMPTY {
            let behind = |place: usize| self.wrapped(next.wrapping_sub(place));
            if behind(self.entries[next].half_key as usize) >= behind(hole) {
                (self.entries[hole], hole) = (self.entries[next], next);
            }
            next = self.wrapped(next + 1);
        }
        self.entries[hole] = EMPTY;
        self.len -= 1;
        true
    }

    #[cold]
    fn grow(&mut self) {
        let larger = vec![EMPTY; 2 * self.entries.len()];
        for entry in std::mem::replace(&mut self.entries, larger).into_iter().filter(|&one| one != EMPTY) {
            let place = self.locate(entry.half_key, |_| false);
            self.entries[place] = entry;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    /// Forty keys share each half, and they crowd around the table's end, where probing wraps.
    fn key(number: u32) -> u64 {
        u64::from(number / 8) << 32 | u64::from((number % 8).wrapping_sub(4))
    }

    proptest! {
        /// Each key has three slots that may hold it.
        #[test]
        fn agrees_with_the_standard_map(changes in prop::collection::vec((0..960u32, any::<bool>()), 0..900)) {
            let (mut index, mut standard) = (DigestIndex::default(), BTreeMap::new());
            for (slot, inserts) in changes {
                let wanted = key(slot / 3);
                if inserts {
                    let replaced = index.insert(wanted, slot, |other| key(other / 3) == wanted);
                    prop_assert_eq!(replaced, standard.insert(wanted, slot));
                } else {
                    let is_there = standard.get(&wanted) == Some(&slot);
                    prop_assert_eq!(index.remove(wanted, slot), is_there);
                    standard.retain(|_, &mut other| other != slot);
                }
            }
            for wanted in (0..320).map(key) {
                prop_assert_eq!(index.get(wanted, |slot| key(slot / 3) == wanted), standard.get(&wanted).copied());
            }
        }
    }
}
