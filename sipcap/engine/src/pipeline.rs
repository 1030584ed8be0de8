//! Runs decoding and tracking on a thread each, joined by a short queue. Events keep their order, so the
//! result does not depend on how the threads are scheduled.

use std::io::Cursor;
use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::thread;

use arrow_array::RecordBatch;

use crate::capture::{CaptureFile, FileHealth, Sources};
use crate::decode::events::Batch;
use crate::decode::{Decoder, Options, Output};
use crate::error::Error;
use crate::tables::Batches;
use crate::time::{Nanos, SECOND};
use crate::track::Tracker;
use crate::{decode, track};

/// Everything that is known only at the end.
pub struct Totals {
    pub files: FileHealth,
    pub packets: decode::Counts,
    pub output: Output,
    pub tracked: track::Counts,
}

pub enum Delivery {
    Rows(&'static str, RecordBatch),
    Done(Result<Box<Totals>, Error>),
}

/// The work stops when the receiver is dropped, or the sources' progress is cancelled.
pub fn start(sources: Sources, options: Options) -> Receiver<Delivery> {
    let (deliveries, receiver) = sync_channel(16);
    thread::spawn(move || {
        let result = track(sources, &options, &deliveries);
        // Nobody listens after Ctrl-C.
        let _ = deliveries.send(Delivery::Done(result.map(Box::new)));
    });
    receiver
}

fn track(sources: Sources, options: &Options, deliveries: &SyncSender<Delivery>) -> Result<Totals, Error> {
    let (full_sender, full) = sync_channel::<Batch>(32);
    let (empty_sender, empty) = channel::<Batch>();
    let decoder_options = options.clone();
    let decoding = thread::spawn(move || {
        let mut decoder = Decoder::new(&decoder_options)?;
        let pass_on = |output: &mut Output| {
            let mut next = empty.try_recv().unwrap_or_default();
            next.clear();
            full_sender.send(std::mem::replace(&mut output.batch, next)).is_ok()
        };
        let files = decoder
            .run(sources, |decoder, _| !decoder.output.batch.is_full() || pass_on(&mut decoder.output))?;
        pass_on(&mut decoder.output);
        Ok((files, decoder.counts, decoder.output))
    });
    let deliver = |batches: Vec<_>| {
        let sent =
            batches.into_iter().all(|(name, rows)| deliveries.send(Delivery::Rows(name, rows)).is_ok());
        sent.then_some(()).ok_or_else(|| Error::new("interrupted"))
    };
    let mut tracker = Tracker::new(options);
    for batch in full {
        tracker.add(&batch);
        let _ = empty_sender.send(batch); // the decoder may have finished
        deliver(tracker.tables().take(false))?;
    }
    let failed =
        |_| Error::new("the engine stopped unexpectedly. This is a bug in sipcap; please report it.");
    let (files, mut packets, output) = decoding.join().map_err(failed)??;
    let end = align_with_agents(&mut packets, &output);
    let (mut tables, tracked) = tracker.finish(end);
    deliver(tables.take(true))?;
    Ok(Totals { files, packets, output, tracked })
}

/// Moves the capture's span onto the clock of HEP agents, where that differs, and gives its end.
fn align_with_agents(packets: &mut decode::Counts, output: &Output) -> Nanos {
    if let Some((first, last)) = output.agent_times {
        let offset = if output.agent_offset.abs() > SECOND { output.agent_offset } else { 0 };
        packets.first_time = packets.first_time.map(|time| (time + offset).min(first));
        packets.last_time = packets.last_time.map(|time| (time + offset).max(last));
    }
    packets.last_time.unwrap_or(0)
}

/// The whole engine on one thread, for a capture in memory. Property tests and the fuzzer use it.
pub fn run_in_memory(capture: Vec<u8>, options: &Options) -> Result<(Batches, Totals), Error> {
    let mut decoder = Decoder::new(options)?;
    let mut files = FileHealth::default();
    if let Some(mut file) = CaptureFile::open("memory", Box::new(Cursor::new(capture)), false)? {
        while file.advance() {
            decoder.add(&file)?;
        }
        file.close(&mut files)?;
    }
    decoder.finish();
    let mut tracker = Tracker::new(options);
    tracker.add(&decoder.output.batch);
    let (mut tables, tracked) = tracker.finish(align_with_agents(&mut decoder.counts, &decoder.output));
    Ok((tables.take(true), Totals { files, packets: decoder.counts, output: decoder.output, tracked }))
}
