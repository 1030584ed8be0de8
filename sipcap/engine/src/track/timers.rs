//! Reminders by the second. Whoever is reminded checks for itself whether its time is up.

use std::collections::BTreeMap;

use crate::time::{Nanos, SECOND};

pub struct Timers<T>(BTreeMap<i64, Vec<T>>);

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Timers<T> {
    pub fn set(&mut self, when: Nanos, item: T) {
        self.0.entry(when / SECOND).or_default().push(item);
    }

    pub fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.0.values_mut().for_each(|items| items.retain(&keep));
    }

    /// The next second's items, if that second is over.
    pub fn due(&mut self, now: Nanos) -> Option<Vec<T>> {
        self.0.first_entry().filter(|first| *first.key() < now / SECOND).map(|first| first.remove())
    }
}
