//! One part of a capture, on one thread. `seam` says how parts fit together.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, SyncSender};

use crate::capture::clocks::{Samples, file_id};
use crate::capture::{Capture, CaptureFile, Sources};
use crate::clock::{Clock, JumpFinder, JumpsAtCuts};
use crate::decode::events::Batch;
use crate::decode::{Decoder, Options};
use crate::error::Error;
use crate::pipeline::{self, Delivery, Totals, deliver, deliver_full, take_batch};
use crate::seam::{Cut, SeamTables, Topic};
use crate::time::Nanos;
use crate::track::{Numbering, Tracker};

/// Lies after the first packet of this file that ends at `offset` or beyond.
#[derive(Clone)]
pub struct Boundary {
    pub path: PathBuf,
    pub offset: u64,
    /// The later part takes over what began in this whole second or after.
    pub take_over_from: Nanos,
}

pub struct Part {
    /// The file in which its lead-in starts, and the offset of a record in that.
    pub start: Option<(PathBuf, u64)>,
    pub entry: Option<Boundary>,
    pub exit: Option<Boundary>,
    /// The whole capture has several files, whose clocks are to be compared.
    pub compares_clocks: bool,
}

/// What joining needs to know of a part, beside its rows.
#[derive(Default)]
pub struct Outline {
    pub lead_in_packets: u64,
    pub entry: Numbering,
    pub exit: Numbering,
    pub watch_until: Nanos,
    pub jumps: JumpsAtCuts,
    /// Reading stopped for this reason, and the rows are of no use.
    pub misfit: Option<Topic>,
}

pub fn start(sources: Sources, options: Options, part: Part) -> Receiver<Delivery> {
    pipeline::spawn(move |deliveries| Ok((read(sources, &options, &part, deliveries)?, || ())))
}

struct Reader<'a> {
    decoder: Decoder,
    finder: JumpFinder,
    clock: Clock,
    tracker: Tracker,
    spare: Batch,
    outline: Outline,
    /// Of the tracker, which runs a little behind the decoder.
    in_lead_in: bool,
    /// The lead-in does not reach back to the capture's first packet.
    starts_midway: bool,
    deliveries: &'a SyncSender<Delivery>,
}

impl Reader<'_> {
    /// Passes the batch being filled on, and tracks those that are ready.
    fn pass_on(&mut self, is_last: bool) -> Result<(), Error> {
        let empty = std::mem::take(&mut self.spare);
        let (batch, jumps) = take_batch(&mut self.decoder.output, &mut self.finder, empty);
        if let Some(first_time) = self.finder.first_time.filter(|_| self.starts_midway) {
            self.clock.start_midway(first_time);
        }
        self.clock.add(batch, jumps);
        while let Some(mut batch) = self.clock.take(is_last) {
            self.tracker.add(&batch);
            if batch.ends_lead_in {
                (self.outline.entry, self.in_lead_in) = (self.tracker.cut(Cut::Entry, |_| ()), false);
            }
            let rows = self.tracker.tables().take(false);
            if !self.in_lead_in {
                deliver(rows, self.deliveries)?;
            }
            batch.clear();
            self.spare = batch;
        }
        self.outline.misfit =
            self.outline.misfit.or(self.clock.misfit()).or(self.decoder.misfit()).or(self.tracker.misfit());
        Ok(())
    }

    /// Whether the boundary was reached; without one, the end.
    fn read_to(&mut self, boundary: Option<&Boundary>, capture: &mut Capture) -> Result<bool, Error> {
        let stop = boundary.map(|one| (file_id(&one.path.display().to_string()), one.offset));
        let is_past =
            |file: &CaptureFile| stop.is_some_and(|(id, offset)| file.id == id && file.offset() >= offset);
        if capture.current().is_some_and(is_past) {
            return Ok(true);
        }
        while let Some(file) = capture.advance()? {
            self.decoder.add(file)?;
            self.note_time();
            if is_past(file) {
                return Ok(true);
            }
            if self.decoder.output.batch.is_full() {
                self.pass_on(false)?;
                if self.outline.misfit.is_some() {
                    return Ok(false);
                }
            }
        }
        Ok(boundary.is_none())
    }

    #[inline(always)]
    fn note_time(&mut self) {
        self.finder.add(self.decoder.counts.packets, self.decoder.previous_time, &self.decoder.output.batch);
    }

    fn read_between_cuts(&mut self, part: &Part, capture: &mut Capture) -> Result<bool, Error> {
        if let Some(entry) = &part.entry {
            if !self.read_to(Some(entry), capture)? {
                return Ok(false);
            }
            self.decoder.cut(Cut::Entry, entry.take_over_from, capture.state());
            self.note_time();
            capture.health = Default::default();
            self.outline.lead_in_packets = self.decoder.counts.packets;
            self.clock.enter(self.decoder.counts.packets, self.decoder.counts.last_time.unwrap_or(0));
            self.decoder.output.batch.ends_lead_in = true;
            self.pass_on(false)?;
        }
        self.read_to(part.exit.as_ref(), capture)
    }
}

fn read(
    sources: Sources,
    options: &Options,
    part: &Part,
    deliveries: &SyncSender<Delivery>,
) -> Result<Totals, Error> {
    let paths = sources.paths.clone();
    let mut capture = Capture::open_at(sources, part.start.clone())?;
    let take_overs = [&part.entry, &part.exit].into_iter().flatten().map(|one| one.take_over_from);
    let mut reader = Reader {
        decoder: Decoder::for_part(options, part.compares_clocks.then(Samples::default))?,
        finder: JumpFinder::default(),
        clock: Clock::for_part(options.t1, part.entry.is_some(), part.exit.is_some()),
        tracker: Tracker::for_part(options, take_overs),
        spare: Batch::default(),
        outline: Outline::default(),
        in_lead_in: part.entry.is_some(),
        starts_midway: part.entry.as_ref().is_some_and(|entry| entry.take_over_from > 0),
        deliveries,
    };
    let mut seam = SeamTables::default();
    if reader.read_between_cuts(part, &mut capture)? {
        match &part.exit {
            Some(exit) => reader.decoder.cut(Cut::Exit, exit.take_over_from, capture.state()),
            None => reader.decoder.finish(),
        }
        reader.pass_on(false)?;
        reader.pass_on(true)?;
        let hand_over = deliver_full(deliveries);
        match part.exit {
            Some(_) => reader.outline.exit = reader.tracker.cut(Cut::Exit, hand_over),
            None => drop(reader.tracker.close_all(reader.decoder.counts.last_time.unwrap_or(0), hand_over)),
        }
    } else {
        reader.outline.misfit.get_or_insert(Topic::Files);
    }
    let Reader { mut decoder, mut tracker, mut outline, clock, .. } = reader;
    outline.jumps = clock.jumps_at_cuts();
    outline.misfit = outline.misfit.or(tracker.misfit());
    let (mut tables, tracked, notes) = tracker.take_results();
    let own = decoder.take_notes(part.exit.as_ref().map(|exit| exit.take_over_from), &mut seam);
    outline.watch_until = notes.watch_until.max(own.watch_until);
    [notes, own].into_iter().for_each(|notes| notes.write(&decoder.output.hosts, &mut seam));
    deliver([tables.take(true), seam.take(true)].concat(), deliveries)?;
    let Decoder { counts: packets, mut output, .. } = decoder;
    let clock_offsets =
        output.clock_samples.take().map(|samples| samples.offsets(&paths)).unwrap_or_default();
    let (files, part) = (capture.health, Some(outline));
    Ok(Totals { files, packets, output, tracked, clock_offsets, clock_steps: Vec::new(), part })
}
