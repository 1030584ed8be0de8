//! The clock where a capture is cut into parts. A part lacks what came before its lead-in and after its exit, so
//! its judgement of a jump stands only if it needed neither. The next part can make up for the second.

use super::history::Outset;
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
    /// The frame and the time at which the lead-in ended. None while it is being read.
    entry: Option<(u64, Nanos)>,
    has_exit: bool,
    jumps: JumpsAtCuts,
    misfit: Option<Topic>,
}

impl Cuts {
    pub fn note(&mut self, jump: &Jump, is_step: bool, lack: Lack) {
        let is_own = self.entry.is_some_and(|(frame, _)| jump.frame > frame);
        let is_settled = !(lack.before || (lack.after && self.has_exit));
        match (is_own, is_settled) {
            _ if is_step => self.misfit = Some(Topic::ClockStep),
            (true, false) if lack.before => self.misfit = self.misfit.or(Some(Topic::Jump)),
            (true, false) => self.jumps.handed_on.push((jump.from, jump.to)),
            (false, true) => self.jumps.settled.push((jump.from, jump.to)),
            // One in the lead-in is the earlier part's, which says whether it needs help.
            (true, true) | (false, false) => {}
        }
    }
}

impl Clock {
    pub fn for_part(t1: Nanos, has_entry: bool, has_exit: bool) -> Self {
        let cuts = Cuts { entry: (!has_entry).then_some((0, 0)), has_exit, ..Cuts::default() };
        Self { cuts: Some(cuts), ..Self::new(t1) }
    }

    /// Before each batch, in a part whose lead-in began at this time and not with the capture.
    pub fn start_midway(&mut self, first_time: Nanos) {
        let entry_time = self.cuts.as_ref().and_then(|cuts| cuts.entry).map_or(Nanos::MAX, |(_, time)| time);
        self.history.outset = Some(Outset { first_time, entry_time });
    }

    /// The lead-in ended with this packet.
    pub fn enter(&mut self, frame: u64, time: Nanos) {
        self.cuts.iter_mut().for_each(|cuts| cuts.entry = Some((frame, time)));
    }

    pub fn misfit(&self) -> Option<Topic> {
        self.cuts.as_ref()?.misfit
    }

    pub fn jumps_at_cuts(self) -> JumpsAtCuts {
        self.cuts.unwrap_or_default().jumps
    }
}
