//! A map that forgets what is older than a window of capture time.

use std::collections::VecDeque;

use crate::cache::prefetch;
use crate::time::Nanos;

const GENERATION_ENTRIES: usize = 1 << 20;

/// The number of a chain's latest entry, above a 16-bit filter in which each of its keys has set one bit. Nearly
/// every key is new, and the filter tells that without reading an entry. So there can be few enough chains to stay
/// in the processor's cache.
#[derive(Clone, Copy, Default)]
struct Chain(u64);

impl Chain {
    #[inline(always)]
    fn bit_of(key: u64) -> u64 {
        1 << (key >> 60)
    }

    #[inline(always)]
    fn latest(self) -> usize {
        (self.0 >> u16::BITS) as usize
    }

    #[inline(always)]
    fn may_have(self, key: u64) -> bool {
        self.0 & Self::bit_of(key) != 0
    }

    #[inline(always)]
    fn with(self, key: u64, number: usize, first_number: usize) -> Self {
        let bits = if self.latest() < first_number { 0 } else { self.0 as u16 };
        Self((number as u64) << u16::BITS | u64::from(bits) | Self::bit_of(key))
    }
}

struct Entry<T> {
    key: u64,
    time: Nanos,
    /// The number of the entry before it in its chain.
    earlier: usize,
    value: T,
}

/// Keys are digests. Entries are numbered as they come, and chained by their keys' last bits. A chain ends at a
/// number that has been forgotten, so forgetting touches no chain.
pub struct Recent<T> {
    pub window: Nanos,
    /// Two generations, the older first.
    entries: VecDeque<Entry<T>>,
    first_number: usize,
    older: usize,
    generation_start: Nanos,
    chains: Vec<Chain>,
}

impl<T> Recent<T> {
    pub fn new(window: Nanos) -> Self {
        Self {
            window,
            entries: VecDeque::new(),
            first_number: 1,
            older: 0,
            generation_start: 0,
            chains: vec![Chain::default()],
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, key: u64) {
        prefetch(&self.chains[self.chain(key)]);
    }

    #[inline]
    pub fn get(&mut self, key: u64, now: Nanos) -> Option<&mut T> {
        let place = self.recent_place(key, now)?;
        Some(&mut self.entries[place].value)
    }

    /// The value under a key; if there was none, `value` is now there.
    #[inline(always)]
    pub fn get_or_insert(&mut self, key: u64, now: Nanos, value: T) -> Option<&mut T> {
        self.age(now);
        let Some(place) = self.recent_place(key, now) else {
            self.push(key, now, value);
            return None;
        };
        Some(&mut self.entries[place].value)
    }

    pub fn insert(&mut self, key: u64, now: Nanos, value: T) {
        self.age(now);
        match self.place(key).filter(|&place| place >= self.older) {
            Some(place) => (self.entries[place].time, self.entries[place].value) = (now, value),
            None => self.push(key, now, value),
        }
    }

    #[inline(always)]
    fn chain(&self, key: u64) -> usize {
        key as usize & (self.chains.len() - 1)
    }

    /// Of the key's latest entry.
    #[inline(always)]
    fn place(&self, key: u64) -> Option<usize> {
        let mut number = Some(self.chains[self.chain(key)]).filter(|chain| chain.may_have(key))?.latest();
        loop {
            let place = number.checked_sub(self.first_number)?;
            if self.entries[place].key == key {
                return Some(place);
            }
            number = self.entries[place].earlier;
        }
    }

    #[inline(always)]
    fn recent_place(&self, key: u64, now: Nanos) -> Option<usize> {
        self.place(key).filter(|&place| (now - self.entries[place].time).abs() <= self.window)
    }

    #[inline(always)]
    fn push(&mut self, key: u64, time: Nanos, value: T) {
        if self.entries.len() >= self.chains.len() {
            self.add_chains();
        }
        let earlier = self.link(key, self.entries.len());
        self.entries.push_back(Entry { key, time, earlier, value });
    }

    /// Makes this place the latest of the key's chain, and gives the number that was.
    #[inline(always)]
    fn link(&mut self, key: u64, place: usize) -> usize {
        let chain = self.chain(key);
        let longer = self.chains[chain].with(key, self.first_number + place, self.first_number);
        std::mem::replace(&mut self.chains[chain], longer).latest()
    }

    #[cold]
    fn add_chains(&mut self) {
        self.chains = vec![Chain::default(); 2 * self.chains.len()];
        for place in 0..self.entries.len() {
            self.entries[place].earlier = self.link(self.entries[place].key, place);
        }
    }

    #[inline(always)]
    fn age(&mut self, now: Nanos) {
        let newer = self.entries.len() - self.older;
        if (now - self.generation_start).abs() > self.window || newer > GENERATION_ENTRIES {
            self.entries.drain(..self.older);
            self.first_number += self.older;
            (self.older, self.generation_start) = (newer, now);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    const WINDOW: Nanos = 100;

    proptest! {
        /// Six keys share each chain, however many chains there are, and two share each bit.
        #[test]
        fn agrees_with_a_map_that_forgets_nothing(
            uses in prop::collection::vec((0..60u64, 0..9i64, 0..3u8), 0..600),
        ) {
            let (mut recent, mut all, mut now) = (Recent::new(WINDOW), BTreeMap::new(), 0);
            for (value, (number, pause, method)) in uses.into_iter().enumerate() {
                let key = (number % 6) << 59 | (number / 6);
                now += pause;
                let expected = all.get(&key).filter(|(then, _)| now - then <= WINDOW).map(|&(_, value)| value);
                match method {
                    0 => prop_assert_eq!(recent.get(key, now).copied(), expected),
                    1 => prop_assert_eq!(recent.get_or_insert(key, now, value).copied(), expected),
                    _ => recent.insert(key, now, value),
                }
                if method == 2 || (method == 1 && expected.is_none()) {
                    all.insert(key, (now, value));
                }
            }
        }
    }

    #[test]
    fn it_holds_two_windows_at_the_most() {
        let mut recent = Recent::new(WINDOW);
        (0..100 * WINDOW).for_each(|now| recent.insert(now as u64, now, ()));
        assert!(recent.entries.len() as Nanos <= 2 * (WINDOW + 1));
    }

    #[test]
    fn the_window_reaches_back_in_time_too() {
        let mut recent = Recent::new(WINDOW);
        recent.insert(7, 10 * WINDOW, "first");
        assert_eq!(recent.get_or_insert(7, 9 * WINDOW, "unused").copied(), Some("first"));
        assert_eq!(recent.get_or_insert(7, 9 * WINDOW - 1, "second"), None);
        assert_eq!(recent.get(7, 9 * WINDOW).copied(), Some("second"));
    }

    #[test]
    fn it_holds_two_generations_at_the_most_while_time_stands_still() {
        let (mut recent, count) = (Recent::new(WINDOW), 3 * GENERATION_ENTRIES as u64);
        (0..count).for_each(|number| recent.insert(crate::hash::digest(number), 0, ()));
        assert!(recent.entries.len() <= 2 * (GENERATION_ENTRIES + 1));
        assert!(recent.get(crate::hash::digest(count - GENERATION_ENTRIES as u64), 0).is_some());
    }
}
