//! Reminders by the second. Whoever is reminded checks for itself whether its time is up.

use std::collections::BTreeMap;

use crate::time::{Nanos, SECOND};

pub struct Timers<T> {
    seconds: BTreeMap<i64, Vec<T>>,
    /// The latest items, which are all for one second and not yet among the others.
    latest: (i64, Vec<T>),
}

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Self { seconds: BTreeMap::new(), latest: (0, Vec::new()) }
    }
}

impl<T> Timers<T> {
    #[inline(always)]
    pub fn set(&mut self, when: Nanos, item: T) {
        if when / SECOND != self.latest.0 {
            self.file_latest();
            self.latest.0 = when / SECOND;
        }
        self.latest.1.push(item);
    }

    fn file_latest(&mut self) {
        if let (second, items) = &mut self.latest
            && !items.is_empty()
        {
            self.seconds.entry(*second).or_default().append(items);
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&T) -> bool) {
        self.file_latest();
        self.seconds.values_mut().for_each(|items| items.retain(&keep));
    }

    /// The next second's items, if that second is over.
    pub fn due(&mut self, now: Nanos) -> Option<Vec<T>> {
        self.file_latest();
        self.seconds.first_entry().filter(|first| *first.key() < now / SECOND).map(|first| first.remove())
    }
}
