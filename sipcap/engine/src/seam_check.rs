//! Compares the notes of a capture's parts, which `seam` describes.

use std::collections::BTreeSet;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, UInt8Type, UInt64Type};
use arrow_array::{ArrowPrimitiveType, BooleanArray, RecordBatch};

use crate::hash::Map;
use crate::seam::{StateRow, UseRow};
use crate::time::Nanos;

/// A part's tables `states` and `uses`.
pub type PartNotes = (Vec<RecordBatch>, Vec<RecordBatch>);
type TimeByTopic = [Nanos; 1 << u8::BITS];

struct Doubt {
    topic: u8,
    until: Nanos,
}

/// A state is in doubt from the first part that lacks it, until one makes it anew or its time is up. Gives
/// the topics in which a part went by such a state.
pub fn misfit_topics(parts: &[PartNotes]) -> BTreeSet<u8> {
    let (mut doubts, mut misfits) = (Map::<u64, Doubt>::default(), BTreeSet::new());
    for (pair, earliest) in parts.windows(2).zip(&earliest_uses_after(parts)) {
        let ((earlier_states, _), (later_states, later_uses)) = (&pair[0], &pair[1]);
        // Most doubts end with their part. Forgetting them keeps the map in the processor's cache.
        let can_matter = |topic: u8, until| earliest[usize::from(topic)] <= until;
        doubts.retain(|_, doubt| can_matter(doubt.topic, doubt.until));
        for_each_difference(earlier_states, later_states, |name, Doubt { topic, until }| {
            if can_matter(topic, until) {
                let doubt = doubts.entry(name).or_insert(Doubt { topic, until });
                doubt.until = doubt.until.max(until);
            }
        });
        let (mut latest, mut settled): (TimeByTopic, _) = ([Nanos::MIN; _], Vec::new());
        for &Doubt { topic, until } in doubts.values() {
            latest[usize::from(topic)] = until.max(latest[usize::from(topic)]);
        }
        // A use after all of its topic's doubts are over settles none. That can only add a misfit, and only
        // where a later part has earlier times.
        for_each_use(later_uses, |used| {
            if used.time <= latest[usize::from(used.topic)]
                && let Some(doubt) = doubts.get(&used.name)
            {
                settled.push(used.name);
                if !used.renewed && used.time <= doubt.until {
                    misfits.insert(used.topic);
                }
            }
        });
        for name in settled {
            doubts.remove(&name);
        }
    }
    misfits
}

/// For each cut, over all the parts after it.
fn earliest_uses_after(parts: &[PartNotes]) -> Vec<TimeByTopic> {
    let (mut earliest, mut by_cut) = ([Nanos::MAX; _], Vec::new());
    for (_, uses) in parts.iter().skip(1).rev() {
        for_each_use(uses, |used| {
            if used.time < earliest[usize::from(used.topic)] {
                earliest[usize::from(used.topic)] = used.time;
            }
        });
        by_cut.push(earliest);
    }
    by_cut.reverse();
    by_cut
}

/// Between what one part hands on and what the next takes over. A state that a part lacks has the value 0.
fn for_each_difference(earlier: &[RecordBatch], later: &[RecordBatch], mut found: impl FnMut(u64, Doubt)) {
    let mut compare = |state: &StateRow, value: i64, later_value: i64, until| {
        if value > later_value || state.exact && value != later_value {
            found(state.name, Doubt { topic: state.topic, until });
        }
    };
    let mut taken_over: Map<_, _> = states(later, false).map(|state| (state.name, state)).collect();
    for state in states(earlier, true) {
        match taken_over.remove(&state.name) {
            Some(taken) => compare(&state, state.value, taken.value, state.until.max(taken.until)),
            None => compare(&state, state.value, 0, state.until),
        }
    }
    taken_over.values().for_each(|taken| compare(taken, 0, taken.value, taken.until));
}

fn states(batches: &[RecordBatch], at_exit: bool) -> impl Iterator<Item = StateRow> {
    batches.iter().flat_map(move |batch| {
        let (name, topic) = (numbers::<UInt64Type>(batch, "name"), numbers::<UInt8Type>(batch, "topic"));
        let (value, until) = (numbers::<Int64Type>(batch, "value"), numbers::<Int64Type>(batch, "until"));
        let (cut, exact) = (flags(batch, "at_exit"), flags(batch, "exact"));
        (0..batch.num_rows()).filter(move |&row| cut.value(row) == at_exit).map(move |row| StateRow {
            name: name[row],
            topic: topic[row],
            at_exit,
            value: value[row],
            exact: exact.value(row),
            until: until[row],
        })
    })
}

#[inline(always)]
fn for_each_use(batches: &[RecordBatch], mut visit: impl FnMut(UseRow)) {
    for batch in batches {
        let (names, topics) = (numbers::<UInt64Type>(batch, "name"), numbers::<UInt8Type>(batch, "topic"));
        let rows = names.iter().zip(topics).zip(numbers::<Int64Type>(batch, "time"));
        let renewals = flags(batch, "renewed").values();
        for (row, ((&name, &topic), &time)) in rows.enumerate() {
            visit(UseRow { name, topic, time, renewed: renewals.value(row) });
        }
    }
}

fn numbers<'a, T: ArrowPrimitiveType>(batch: &'a RecordBatch, column: &str) -> &'a [T::Native] {
    batch[column].as_primitive::<T>().values()
}

fn flags<'a>(batch: &'a RecordBatch, column: &str) -> &'a BooleanArray {
    batch[column].as_boolean()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::seam::SeamTables;

    const NAME: u64 = 7;
    const TOPIC: u8 = 2;
    const UNTIL: Nanos = 100;

    #[derive(Clone, Copy)]
    enum Note {
        /// The value, and whether it must be met exactly.
        HandsOn(i64, bool),
        TakesOver(i64, bool),
        Uses(Nanos),
        Renews(Nanos),
        UsesAnother(Nanos),
    }
    use Note::*;

    fn notes(part: &[Note]) -> PartNotes {
        let mut tables = SeamTables::default();
        let state = |at_exit, value, exact| StateRow {
            name: NAME,
            topic: TOPIC,
            at_exit,
            value,
            exact,
            until: UNTIL,
        };
        let used = |name, time, renewed| UseRow { name, topic: TOPIC, time, renewed };
        for note in part {
            match *note {
                HandsOn(value, exact) => tables.states.push(state(true, value, exact)),
                TakesOver(value, exact) => tables.states.push(state(false, value, exact)),
                Uses(time) => tables.uses.push(used(NAME, time, false)),
                Renews(time) => tables.uses.push(used(NAME, time, true)),
                UsesAnother(time) => tables.uses.push(used(NAME + 1, time, false)),
            }
        }
        let batches = tables.take(true);
        let table = |name| batches.iter().filter(|one| one.0 == name).map(|one| one.1.clone()).collect();
        (table("states"), table("uses"))
    }

    fn fit(parts: &[&[Note]]) -> bool {
        let misfits = misfit_topics(&parts.iter().map(|part| notes(part)).collect::<Vec<_>>());
        assert!(misfits.is_subset(&BTreeSet::from([TOPIC])));
        misfits.is_empty()
    }

    #[test]
    fn an_exact_state_must_be_the_same_on_both_sides_of_a_cut() {
        assert!(fit(&[&[HandsOn(5, true)], &[TakesOver(5, true), Uses(1)]]));
        assert!(!fit(&[&[HandsOn(5, true)], &[TakesOver(6, true), Uses(1)]]));
        assert!(!fit(&[&[HandsOn(-5, true)], &[Uses(1)]]));
        assert!(!fit(&[&[], &[TakesOver(5, true), Uses(1)]]));
    }

    #[test]
    fn a_level_need_only_be_reached() {
        assert!(fit(&[&[HandsOn(5, false)], &[TakesOver(6, false), Uses(1)]]));
        assert!(fit(&[&[], &[TakesOver(6, false), Uses(1)]]));
        assert!(!fit(&[&[HandsOn(5, false)], &[TakesOver(4, false), Uses(1)]]));
    }

    #[test]
    fn a_difference_matters_only_if_it_is_used_in_time() {
        let closes: &[Note] = &[HandsOn(1, false), Uses(0)];
        assert!(fit(&[closes, &[UsesAnother(1)]]));
        assert!(fit(&[closes, &[UsesAnother(1), Uses(UNTIL + 1)]]));
        assert!(!fit(&[closes, &[Uses(UNTIL)]]));
    }

    #[test]
    fn a_doubt_lasts_through_later_parts_until_one_renews_the_state() {
        let closes: &[Note] = &[HandsOn(1, false)];
        assert!(!fit(&[closes, &[], &[UsesAnother(UNTIL + 1)], &[Uses(UNTIL)]]));
        assert!(fit(&[closes, &[Renews(1)], &[Uses(2)]]));
        assert!(!fit(&[closes, &[Renews(1), HandsOn(1, false)], &[Uses(2)]]));
        assert!(fit(&[&[], &[Uses(1), HandsOn(1, false)], &[UsesAnother(2)]]));
    }
}
