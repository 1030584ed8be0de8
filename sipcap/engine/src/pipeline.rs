//! Runs decoding and tracking on a thread each, joined by a short queue. Events keep their order, so the
//! result does not depend on how the threads are scheduled.

use std::io::Cursor;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::thread;

use arrow_array::RecordBatch;

use crate::capture::{CaptureFile, EmbeddedSecrets, FileHealth, Sources};
use crate::clock::{Clock, Jump, JumpFinder, Step};
use crate::columns::Batches;
use crate::decode::events::Batch;
use crate::decode::{Decoder, Options, Output};
use crate::error::Error;
use crate::part::Outline;
use crate::tables::Tables;
use crate::time::{Nanos, SECOND};
use crate::track::Tracker;
use crate::{decode, memory, track};

/// Everything that is known only at the end.
pub struct Totals {
    pub files: FileHealth,
    pub packets: decode::Counts,
    pub output: Output,
    pub tracked: track::Counts,
    pub clock_steps: Vec<Step>,
    /// Files whose clocks are ahead of the others', and by how much. They are to be read again.
    pub clock_offsets: Vec<(PathBuf, Nanos)>,
    /// None for a whole capture.
    pub part: Option<Outline>,
}

pub enum Delivery {
    Rows(&'static str, RecordBatch),
    Done(Result<Box<Totals>, Error>),
}

/// The work stops when the receiver is dropped, or the sources' progress is cancelled.
pub fn start(sources: Sources, options: Options) -> Receiver<Delivery> {
    spawn(move |deliveries| track(sources, &options, deliveries))
}

/// `work` gives the totals, and the tidying up that need not keep them waiting.
pub(crate) fn spawn<TidyUp: FnOnce()>(
    work: impl FnOnce(&SyncSender<Delivery>) -> Result<(Totals, TidyUp), Error> + Send + 'static,
) -> Receiver<Delivery> {
    let (deliveries, receiver) = sync_channel(16);
    thread::spawn(move || {
        let (result, tidy_up) = match work(&deliveries) {
            Ok((totals, tidy_up)) => (Ok(Box::new(totals)), Some(tidy_up)),
            Err(error) => (Err(error), None),
        };
        // Nobody listens after Ctrl-C.
        let _ = deliveries.send(Delivery::Done(result));
        if let Some(tidy_up) = tidy_up {
            tidy_up();
        }
    });
    receiver
}

pub(crate) fn deliver(batches: Batches, deliveries: &SyncSender<Delivery>) -> Result<(), Error> {
    let sent = batches.into_iter().all(|(name, rows)| deliveries.send(Delivery::Rows(name, rows)).is_ok());
    sent.then_some(()).ok_or_else(|| Error::new("interrupted"))
}

/// For while all that is open is closed, so that its rows do not pile up. A failure shows again with the last.
pub(crate) fn deliver_full(deliveries: &SyncSender<Delivery>) -> impl Fn(&mut Tables) {
    |tables| drop(deliver(tables.take(false), deliveries))
}

fn track(
    sources: Sources,
    options: &Options,
    deliveries: &SyncSender<Delivery>,
) -> Result<(Totals, impl FnOnce() + use<>), Error> {
    let (full_sender, full) = sync_channel::<(Batch, Vec<Jump>)>(32);
    let (empty_sender, empty) = channel::<Batch>();
    let (decoder_options, paths) = (options.clone(), sources.paths.clone());
    let decoding = thread::spawn(move || {
        let (mut decoder, mut finder) = (Decoder::new(&decoder_options)?, JumpFinder::default());
        let pass_on = |output: &mut Output, finder: &mut JumpFinder| {
            let next = empty.try_recv().unwrap_or_default();
            full_sender.send(take_batch(output, finder, next)).is_ok()
        };
        let files = decoder.run(sources, |decoder, _| {
            finder.add(decoder.counts.packets, decoder.previous_time, &decoder.output.batch);
            !decoder.output.batch.is_full() || pass_on(&mut decoder.output, &mut finder)
        })?;
        pass_on(&mut decoder.output, &mut finder);
        pass_on(&mut decoder.output, &mut finder);
        Ok((files, decoder.counts, decoder.output, finder))
    });
    let (mut clock, mut tracker) = (Clock::new(options.t1), Tracker::new(options));
    for next in full.into_iter().map(Some).chain([None]) {
        let is_last = next.map(|(batch, jumps)| clock.add(batch, jumps)).is_none();
        while let Some(mut batch) = clock.take(is_last) {
            tracker.add(&batch);
            batch.wipe();
            let _ = empty_sender.send(batch); // the decoder may have finished
            deliver(tracker.tables().take(false), deliveries)?;
        }
    }
    let failed =
        |_| Error::new("the engine stopped unexpectedly. This is a bug in sipcap; please report it.");
    let (files, mut packets, mut output, finder) = decoding.join().map_err(failed)??;
    follow_steps(&mut packets, &mut output, &finder, &clock);
    let end = align_with_agents(&mut packets, &output);
    let closed = tracker.close_all(end, deliver_full(deliveries));
    let (mut tables, tracked, _) = tracker.take_results();
    deliver(tables.take(true), deliveries)?;
    let clock_offsets =
        output.clock_samples.take().map(|samples| samples.offsets(&paths)).unwrap_or_default();
    Ok((
        Totals { files, packets, output, tracked, clock_offsets, clock_steps: clock.steps, part: None },
        move || {
            drop((closed, tracker));
            memory::return_freed();
        },
    ))
}

/// A jump comes before the batch that it lies in, which is held back a turn.
pub(crate) fn take_batch(output: &mut Output, finder: &mut JumpFinder, next: Batch) -> (Batch, Vec<Jump>) {
    let mut jumps = finder.take(&output.batch);
    if output.agents.times.is_some() {
        jumps.clear(); // the events have the times of HEP agents, not the capture's
    }
    (output.next_batch(next), jumps)
}

/// Moves the times that the decoder kept for itself onto the corrected clock.
fn follow_steps(packets: &mut decode::Counts, output: &mut Output, finder: &JumpFinder, clock: &Clock) {
    if clock.steps.is_empty() {
        return;
    }
    packets.first_time = finder.first_time;
    packets.last_time = finder.previous_time.map(|time| time - clock.offset());
    let steps_back = clock.steps.iter().filter(|step| step.size < 0).count();
    packets.backwards = packets.backwards.saturating_sub(steps_back as u64);
    let corrected = |second: i64| clock.corrected((second + 1) * SECOND - 1) / SECOND;
    packets.seconds.iter_mut().for_each(|(second, ..)| *second = corrected(*second));
    let windows = output.closed_windows.iter();
    output.closed_windows = windows.map(|&(second, at)| (corrected(second), at)).collect();
}

/// Moves the capture's span onto the clock of HEP agents, where that differs, and gives its end.
fn align_with_agents(packets: &mut decode::Counts, output: &Output) -> Nanos {
    if let Some((first, last)) = output.agents.times {
        let offset = if output.agents.offset.abs() > SECOND { output.agents.offset } else { 0 };
        packets.first_time = packets.first_time.map(|time| (time + offset).min(first));
        packets.last_time = packets.last_time.map(|time| (time + offset).max(last));
    }
    packets.last_time.unwrap_or(0)
}

/// The whole engine on one thread, for a capture in memory. Property tests and the fuzzer use it.
pub fn run_in_memory(capture: Vec<u8>, options: &Options) -> Result<(Batches, Totals), Error> {
    let (mut decoder, mut finder) = (Decoder::new(options)?, JumpFinder::default());
    let mut files = FileHealth::default();
    if let Some(mut file) = CaptureFile::open("memory", Box::new(Cursor::new(capture)), false)? {
        let secrets = EmbeddedSecrets::default();
        file.share_secrets(&secrets);
        decoder.use_secrets(&secrets);
        while file.advance() {
            decoder.add(&file)?;
            finder.add(decoder.counts.packets, decoder.previous_time, &decoder.output.batch);
        }
        file.close(&mut files)?;
    }
    decoder.finish();
    let (mut packets, mut output) = (decoder.counts, decoder.output);
    let (mut clock, mut tracker) = (Clock::new(options.t1), Tracker::new(options));
    for _ in 0..2 {
        let (batch, jumps) = take_batch(&mut output, &mut finder, Batch::default());
        clock.add(batch, jumps);
    }
    while let Some(batch) = clock.take(true) {
        tracker.add(&batch);
    }
    follow_steps(&mut packets, &mut output, &finder, &clock);
    tracker.close_all(align_with_agents(&mut packets, &output), |_| ());
    let (mut tables, tracked, _) = tracker.take_results();
    Ok((
        tables.take(true),
        Totals {
            files,
            packets,
            output,
            tracked,
            clock_offsets: Vec::new(),
            clock_steps: clock.steps,
            part: None,
        },
    ))
}
