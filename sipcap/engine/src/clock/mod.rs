//! Takes steps of the capturing host's clock out of the events, before the tracker's timers see them.
//!
//! A jump in packet times is only a suspicion, since a test may pause and a DUT may freeze. Events wait here
//! until enough of what follows the jump is known for `evidence` to tell.

mod cut;
mod evidence;
mod history;

use std::collections::VecDeque;

pub use cut::JumpsAtCuts;
use cut::{Cuts, Lack};
use history::History;

use crate::decode::events::{Batch, Event};
use crate::time::{MILLISECOND, Nanos};

/// A smaller jump cannot be told from a hiccup of the hosts, and fails no timer.
const LEAST_JUMP: Nanos = 400 * MILLISECOND;
/// How many events may wait for the judgement of a jump.
const LOOK_AHEAD: usize = 1 << 18;

/// Two packets in a row whose times are far apart.
#[derive(Clone, Copy)]
pub struct Jump {
    /// The later packet, and how many events came before it.
    frame: u64,
    position: usize,
    from: Nanos,
    to: Nanos,
}

impl Jump {
    fn size(&self) -> Nanos {
        self.to - self.from
    }

    /// A longer gap makes this jump look ordinary.
    fn longest_other_gap(&self) -> Nanos {
        self.size().abs() / 3
    }

    fn is_rivalled_by(&self, gap: Nanos) -> bool {
        gap.abs() > self.longest_other_gap()
    }
}

/// A step that was taken out.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// The first frame after it, and that frame's time in the file.
    pub frame: u64,
    pub time: Nanos,
    /// Negative if the clock was set back.
    pub size: Nanos,
    /// The sum of this step and those before it.
    pub offset: Nanos,
}

/// Finds jumps among all packets: one that is neither SIP nor RTP also shows that time passed.
#[derive(Default)]
pub struct JumpFinder {
    pub first_time: Option<Nanos>,
    pub previous_time: Option<Nanos>,
    events: usize,
    events_passed_on: usize,
    jumps: Vec<Jump>,
}

impl JumpFinder {
    /// After each packet. `time` is that of the last packet in range, and `batch` has its events.
    #[inline(always)]
    pub fn add(&mut self, frame: u64, time: Option<Nanos>, batch: &Batch) {
        match (self.previous_time, time) {
            (Some(from), Some(to)) if (to - from).abs() >= LEAST_JUMP => {
                self.jumps.push(Jump { frame, position: self.events, from, to });
            }
            (None, _) => self.first_time = time,
            _ => {}
        }
        (self.previous_time, self.events) = (time, self.events_passed_on + batch.events.len());
    }

    /// The jumps that go with a batch that is being passed on.
    pub fn take(&mut self, batch: &Batch) -> Vec<Jump> {
        self.events_passed_on += batch.events.len();
        std::mem::take(&mut self.jumps)
    }
}

#[derive(Default)]
pub struct Clock {
    t1: Nanos,
    waiting: VecDeque<Batch>,
    jumps: VecDeque<Jump>,
    /// How many events have been corrected: in all, and in the first waiting batch.
    position: usize,
    cursor: usize,
    history: History,
    pub steps: Vec<Step>,
    /// Only in a part of a capture.
    cuts: Option<Cuts>,
}

impl Clock {
    pub fn new(t1: Nanos) -> Self {
        Self { t1, ..Self::default() }
    }

    pub fn add(&mut self, batch: Batch, jumps: Vec<Jump>) {
        self.waiting.push_back(batch);
        self.jumps.extend(jumps);
    }

    /// The next batch with its times corrected, unless more must be added first.
    pub fn take(&mut self, is_last: bool) -> Option<Batch> {
        loop {
            let Some(batch) = self.waiting.front() else {
                // Jumps that no event follows here may be followed by one in the next part.
                while is_last && self.judge(true).is_some() {}
                return None;
            };
            let left = batch.events.len() - self.cursor;
            let until_jump = self.jumps.front().map_or(left, |jump| jump.position - self.position);
            if left == 0 {
                self.cursor = 0;
                return self.waiting.pop_front();
            } else if until_jump > 0 {
                self.correct(until_jump.min(left));
            } else {
                self.judge(is_last)?;
            }
        }
    }

    /// A time in the file, on the clock as it was before any step.
    pub fn corrected(&self, time: Nanos) -> Nanos {
        time - self.steps.iter().rfind(|step| step.time <= time).map_or(0, |step| step.offset)
    }

    pub fn offset(&self) -> Nanos {
        self.steps.last().map_or(0, |step| step.offset)
    }

    fn correct(&mut self, count: usize) {
        let offset = self.offset();
        let Some(batch) = self.waiting.front_mut() else { return };
        let range = self.cursor..self.cursor + count;
        if !self.steps.is_empty() {
            for event in &mut batch.events[range.clone()] {
                match event {
                    Event::Rtp(packet) => packet.sample.time -= offset,
                    Event::Rtcp(_, time, _) => *time -= offset,
                    Event::Error(error) => error.time -= offset,
                    Event::Connection(failed) => {
                        let step = self.steps.iter().rfind(|step| step.frame <= failed.frame);
                        failed.start -= step.map_or(0, |step| step.offset);
                    }
                    Event::Finished(index) => {
                        let connection = &mut batch.connections[*index as usize];
                        let step = self.steps.iter().rfind(|step| step.frame <= connection.frame);
                        connection.start -= step.map_or(0, |step| step.offset);
                    }
                    Event::Sip(index) => {
                        // A message that waited behind a hole in TCP can be older than the step.
                        let arrival = &mut batch.messages[*index as usize].arrival;
                        let step = self.steps.iter().rfind(|step| step.frame <= arrival.frame);
                        arrival.time -= step.map_or(0, |step| step.offset);
                    }
                }
            }
        }
        self.history.add(batch, range);
        (self.cursor, self.position) = (self.cursor + count, self.position + count);
    }

    /// Settles the first jump. None if that takes more events.
    #[cold]
    fn judge(&mut self, is_last: bool) -> Option<()> {
        let (jump, offset) = (*self.jumps.front()?, self.offset());
        let mut lacks_after = false;
        if let Some(before) = evidence::Before::of(&self.history, &jump, offset) {
            let rival = self.jumps.iter().skip(1).find(|later| jump.is_rivalled_by(later.size()));
            let most = rival.map_or(LOOK_AHEAD, |rival| LOOK_AHEAD.min(rival.position - jump.position));
            let events = self.waiting.iter().enumerate().flat_map(|(place, batch)| {
                let unseen = &batch.events[if place == 0 { self.cursor } else { 0 }..];
                unseen.iter().map(move |event| (event, batch))
            });
            let at_hand = self.waiting.iter().map(|batch| batch.events.len()).sum::<usize>() - self.cursor;
            let after = before.gather(events.take(most));
            lacks_after = !(after.is_whole || at_hand >= most);
            if lacks_after && !is_last {
                return None;
            }
            if let Some(size) = before.step(&after, self.t1) {
                self.steps.push(Step { frame: jump.frame, time: jump.to, size, offset: offset + size });
            }
        }
        let lack = Lack { before: self.history.fell_short.take(), after: lacks_after };
        if let Some(cuts) = &mut self.cuts {
            cuts.note(&jump, lack);
        }
        self.jumps.pop_front().map(drop)
    }
}
