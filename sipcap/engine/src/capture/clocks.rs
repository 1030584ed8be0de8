//! Files from hosts whose clocks differ. The messages that two files share give the offset between them, and
//! a second reading merges the files on one clock.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Capture, FileHealth, OwnedPacket, Sources};
use crate::error::Error;
use crate::hash::digest;
use crate::time::{MILLISECOND, Nanos, instant};

const MOST_SAMPLES: usize = 1 << 15;
/// Files that one message is compared among.
const MOST_FILES: usize = 8;
const FEWEST_SHARED: usize = 3;
/// Offsets that differ by less are one clock's.
const RESOLUTION: Nanos = MILLISECOND;
/// How far from the median the offset of one message may be, for queues on its way.
const SCATTER: Nanos = 100 * MILLISECOND;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sample {
    pub fingerprint: u64,
    /// See `file_id`.
    pub file: u64,
    pub time: Nanos,
    pub ip_id: u16,
    pub is_request: bool,
    /// A digest of its Call-ID.
    pub call: u64,
}

pub fn file_id(name: &str) -> u64 {
    digest(name)
}

/// Every message of some calls, chosen by Call-ID so that each file gives the same ones.
#[derive(Default)]
pub struct Samples {
    kept: Vec<Sample>,
    halvings: u32,
}

impl Samples {
    pub fn wants(&self, call: u64) -> bool {
        call.leading_zeros() >= self.halvings
    }

    pub fn all(&self) -> &[Sample] {
        &self.kept
    }

    pub fn add(&mut self, sample: Sample) {
        self.kept.push(sample);
        if self.kept.len() >= MOST_SAMPLES {
            self.halvings += 1;
            self.kept.retain(|one| one.call.leading_zeros() >= self.halvings);
        }
    }

    /// How far each file's clock is ahead of the callers', for the files where it is.
    pub fn offsets(mut self, paths: &[PathBuf]) -> Vec<(PathBuf, Nanos)> {
        self.kept.sort_unstable();
        self.kept.dedup_by_key(|one| (one.fingerprint, one.file));
        let mut shared = BTreeMap::<_, Vec<_>>::new();
        for same in self.kept.chunk_by(|a, b| a.fingerprint == b.fingerprint) {
            for (index, a) in same.iter().enumerate().take(MOST_FILES) {
                for b in same.iter().take(MOST_FILES).skip(index + 1) {
                    shared.entry((a.file, b.file)).or_default().push((*a, *b));
                }
            }
        }
        let mut links: Vec<_> = shared.values().filter_map(|pairs| self.link(pairs)).collect();
        let mut ahead = BTreeMap::<u64, Nanos>::new();
        while !links.is_empty() {
            let joins =
                |&(near, far, _): &(u64, u64, Nanos)| ahead.contains_key(&near) || ahead.contains_key(&far);
            let is_root = |&(near, ..): &(u64, u64, Nanos)| links.iter().all(|&(_, far, _)| far != near);
            let next = links.iter().position(joins).or_else(|| links.iter().position(is_root));
            let (near, far, offset) = links.remove(next.unwrap_or(0));
            let base = ahead.get(&near).copied().or(ahead.get(&far).map(|far| far - offset)).unwrap_or(0);
            for (file, value) in [(near, base), (far, base + offset)] {
                let known =
                    ahead.values().copied().chain([0]).find(|known| (known - value).abs() <= RESOLUTION);
                ahead.entry(file).or_insert(known.unwrap_or(value));
            }
        }
        let of = |path: &PathBuf| Some((path.clone(), *ahead.get(&file_id(&path.display().to_string()))?));
        paths.iter().filter_map(of).filter(|&(_, offset)| offset != 0).collect()
    }

    /// The file nearer to the callers, the other, and what to take from the other's times.
    ///
    /// That is the offset as responses show it, which puts no packet of the far file before its twin. So all
    /// that the files share is timed at one place.
    fn link(&self, pairs: &[(Sample, Sample)]) -> Option<(u64, u64, Nanos)> {
        let median = |wanted: &dyn Fn(&Sample) -> bool| {
            let mut all: Vec<_> =
                pairs.iter().filter(|(a, _)| wanted(a)).map(|(a, b)| b.time - a.time).collect();
            all.sort_unstable();
            all.get(all.len() / 2).copied()
        };
        let (requests, responses) = (median(&|one| one.is_request), median(&|one| !one.is_request));
        let (out, back) = (requests.or(responses)?, responses.or(requests)?);
        let fits = |(a, b): &&(Sample, Sample)| {
            (b.time - a.time - if a.is_request { out } else { back }).abs() <= SCATTER
        };
        let fitting: Vec<_> = pairs.iter().filter(fits).collect();
        // A retransmission in the next file of a series is no second sighting: it has another IP id, and
        // most messages around it have no twin.
        let same_ids = fitting.iter().filter(|(a, b)| a.ip_id == b.ip_id && a.ip_id != 0).count();
        let covers = |side: fn(&(Sample, Sample)) -> Sample| {
            let (file, times) = (side(&pairs[0]).file, fitting.iter().map(|pair| side(pair).time));
            let span = times.clone().min().unwrap_or(0)..=times.max().unwrap_or(0);
            let all = self.kept.iter().filter(|one| one.file == file && span.contains(&one.time)).count();
            10 * fitting.len() >= 9 * all
        };
        let both_ways = requests.and(responses).is_some() && fitting.len() >= 2 * FEWEST_SHARED;
        let proven = (same_ids >= FEWEST_SHARED && 2 * same_ids > fitting.len())
            || (both_ways && (covers(|pair| pair.0) || covers(|pair| pair.1)));
        let (a, b) = (pairs[0].0.file, pairs[0].1.file);
        proven.then_some(if out >= back { (a, b, back) } else { (b, a, -back) })
    }
}

struct Clock {
    capture: Capture,
    ahead: Nanos,
    /// Its next packet, whether that is a stray, and its place in time.
    next: Option<(OwnedPacket, bool, Nanos)>,
}

impl Clock {
    fn advance(&mut self) -> Result<(), Error> {
        let mut data = self.next.take().map(|(packet, ..)| packet.data).unwrap_or_default();
        self.next = self.capture.advance()?.map(|file| {
            let packet = file.packet();
            packet.data.clone_into(&mut data);
            let time = instant(i128::from(packet.time) - i128::from(self.ahead));
            let moved = OwnedPacket { time, link: packet.link, wire_length: packet.wire_length, data };
            (moved, file.is_stray(), file.position().saturating_sub(self.ahead))
        });
        Ok(())
    }
}

/// Calls `each` with every packet and whether it is a stray, on one clock, for as long as it returns true.
pub fn read_aligned(
    sources: &Sources,
    offsets: &[(PathBuf, Nanos)],
    mut each: impl FnMut(&OwnedPacket, bool) -> Result<bool, Error>,
) -> Result<FileHealth, Error> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for path in &sources.paths {
        let ahead = offsets.iter().find(|(known, _)| known == path).map_or(0, |&(_, ahead)| ahead);
        groups.entry((ahead != 0, ahead)).or_default().push(path.clone());
    }
    let mut clocks = Vec::new();
    for ((_, ahead), paths) in groups {
        let mut clock =
            Clock { capture: Capture::open(Sources { paths, ..sources.clone() })?, ahead, next: None };
        clock.advance()?;
        clocks.push(clock);
    }
    let place = |clock: &&mut Clock| clock.next.as_ref().map_or(Nanos::MAX, |&(.., place)| place);
    while let Some(clock) = clocks.iter_mut().min_by_key(place)
        && let Some((packet, is_stray, _)) = &clock.next
        && each(packet, *is_stray)?
    {
        clock.advance()?;
    }
    Ok(clocks.into_iter().fold(FileHealth::default(), |all, clock| all.joined(clock.capture.health)))
}
