//! Values under small numbers that are used again. Unlike the `slab` crate's, a slot can be prefetched
//! without being read, and so can those that are to be filled next.

use std::ops::{Index, IndexMut};

use crate::cache::{STEP, prefetch};

pub struct Slots<T> {
    values: Vec<Option<T>>,
    /// The last is filled first.
    vacant: Vec<u32>,
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self { values: Vec::new(), vacant: Vec::new() }
    }
}

impl<T> Index<u32> for Slots<T> {
    type Output = T;
    #[inline(always)]
    fn index(&self, slot: u32) -> &T {
        self.get(slot).expect("the slot is filled")
    }
}

impl<T> IndexMut<u32> for Slots<T> {
    #[inline(always)]
    fn index_mut(&mut self, slot: u32) -> &mut T {
        self.values[slot as usize].as_mut().expect("the slot is filled")
    }
}

impl<T> Slots<T> {
    pub fn len(&self) -> usize {
        self.values.len() - self.vacant.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn get(&self, slot: u32) -> Option<&T> {
        self.values.get(slot as usize)?.as_ref()
    }

    #[inline(always)]
    pub fn prefetch(&self, slot: u32) {
        if let Some(value) = self.values.get(slot as usize) {
            prefetch(value);
        }
    }

    /// The slot that `insert` will fill.
    pub fn next_slot(&self) -> u32 {
        self.vacant.last().copied().unwrap_or(self.values.len() as u32)
    }

    #[inline(always)]
    pub fn insert(&mut self, value: T) -> u32 {
        if let Some(&[later, ..]) = self.vacant.last_chunk::<STEP>() {
            self.prefetch(later);
        }
        let slot = self.vacant.pop().unwrap_or_else(|| self.add_slot());
        self.values[slot as usize] = Some(value);
        slot
    }

    #[inline(never)]
    fn add_slot(&mut self) -> u32 {
        self.values.push(None);
        self.values.len() as u32 - 1
    }

    #[inline(always)]
    pub fn remove(&mut self, slot: u32) -> T {
        self.vacant.push(slot);
        self.values[slot as usize].take().expect("the slot is filled")
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        (0..).zip(&self.values).filter_map(|(slot, value)| Some((slot, value.as_ref()?)))
    }
}
