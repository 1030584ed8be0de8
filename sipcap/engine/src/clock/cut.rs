//! The clock where a capture is cut into parts. A part lacks what came before its lead-in and after its exit, so
//! its judgement of a jump stands only if it needed neither. The next part can make up for the second.

use super::{Clock, Jump};
use crate::seam::Topic;
use crate::time::Nanos;

/// What was missing when a jump was judged.
pub(super) struct Lack {
    pub before: bool,
    pub after: bool,
}

/// Each jump is named by its two times.
#[derive(Default)]
pub struct JumpsAtCuts {
    /// Those in the lead-in that were judged as one pass does.
    pub settled: Vec<(Nanos, Nanos)>,
    /// Those that the next part must have settled.
    pub handed_on: Vec<(Nanos, Nanos)>,
}

#[derive(Default)]
pub(super) struct Cuts {
    /// The last frame of the lead-in. None while that is being read.
    entry_frame: Option<u64>,
    has_exit: bool,
    jumps: JumpsAtCuts,
    lacked_history: bool,
}

impl Cuts {
    pub fn note(&mut self, jump: &Jump, lack: Lack) {
        let is_own = self.entry_frame.is_some_and(|frame| jump.frame > frame);
        let is_settled = !(lack.before || (lack.after && self.has_exit));
        match (is_own, is_settled) {
            (true, false) if lack.before => self.lacked_history = true,
            (true, false) => self.jumps.handed_on.push((jump.from, jump.to)),
            (false, true) => self.jumps.settled.push((jump.from, jump.to)),
            // One in the lead-in is the earlier part's, which says whether it needs help.
            (true, true) | (false, false) => {}
        }
    }
}

impl Clock {
    pub fn for_part(t1: Nanos, has_entry: bool, has_exit: bool) -> Self {
        let cuts = Cuts { entry_frame: (!has_entry).then_some(0), has_exit, ..Cuts::default() };
        Self { cuts: Some(cuts), ..Self::new(t1) }
    }

    /// For a part whose lead-in began at this time and not with the capture.
    pub fn start_midway(&mut self, first_time: Nanos) {
        self.history.outset = Some(first_time);
    }

    /// The lead-in ended with this packet.
    pub fn enter(&mut self, frame: u64, time: Nanos) {
        self.cuts.iter_mut().for_each(|cuts| cuts.entry_frame = Some(frame));
        self.history.entry_time = Some(time);
    }

    pub fn misfit(&self) -> Option<Topic> {
        let step = (!self.steps.is_empty()).then_some(Topic::ClockStep);
        step.or(self.cuts.as_ref()?.lacked_history.then_some(Topic::Jump))
    }

    pub fn jumps_at_cuts(self) -> JumpsAtCuts {
        self.cuts.unwrap_or_default().jumps
    }
}
