//! The decoder where a capture is cut into parts. See `seam`.

use super::events::Event;
use super::{Counts, Decoder, Options};
use crate::capture::clocks::Samples;
use crate::error::Error;
use crate::net::connections::syn_name;
use crate::net::tcp::Segment;
use crate::net::{Arrival, Path};
use crate::seam::{Cut, LooseEndRow, NEVER, Notes, SeamTables, Topic};
use crate::sip::start_line::METHODS;
use crate::time::Nanos;

impl Decoder {
    pub fn for_part(options: &Options, clock_samples: Option<Samples>) -> Result<Self, Error> {
        let mut decoder = Self::new(options)?;
        (decoder.notes.on, decoder.output.clock_samples) = (true, clock_samples);
        Ok(decoder)
    }

    /// Traffic whose reading hangs on all that came before it.
    pub fn misfit(&self) -> Option<Topic> {
        let (output, messages) = (&self.output, &self.output.messages);
        let found = [
            (self.tcp.has_tls, Topic::Tls),
            (!output.agents.clocks.is_empty(), Topic::Hep),
            (output.translations.has_learnt(), Topic::Nat),
            (messages.media.over_tcp || !messages.media.unusual.is_empty(), Topic::UnusualMedia),
            (messages.methods.len() > METHODS.len(), Topic::Methods),
        ];
        found.into_iter().find_map(|(is_found, topic)| is_found.then_some(topic)).or(self.notes.misfit)
    }

    /// `files` is a digest of how far the capture's files have been read.
    pub fn cut(&mut self, cut: Cut, take_over_from: Nanos, files: u64) {
        self.close_earlier(take_over_from);
        if cut == Cut::Entry {
            self.notes.restart();
            self.restart_counts();
            self.entered_at = self.counts.last_time;
        }
        let notes = &mut self.notes;
        notes.seal(Topic::Files.of(()), (files, self.previous_time));
        notes.seal(Topic::Fragments.of(()), self.fragments.state());
        let connections = self.output.connections.as_ref().map(|connections| connections.state());
        notes.seal(Topic::Handshake.of(()), (self.handshakes.state(), connections));
        self.tcp.note_flows(notes);
        match cut {
            Cut::Entry => notes.enter(),
            Cut::Exit => {
                notes.closed(Topic::Repeats.of(()), NEVER);
                notes.level(Topic::Repeats.of("mirror"), self.copies.may_be_mirror().into());
                notes.closed(Topic::Flow.of("earlier bytes"), NEVER);
                self.gather_counts();
            }
        }
    }

    fn close_earlier(&mut self, take_over_from: Nanos) {
        let events = &mut self.output.batch.events;
        self.handshakes.close_earlier(take_over_from, &mut self.notes);
        events.extend(self.handshakes.failed.drain(..).map(Event::Connection));
        if let Some(connections) = &mut self.output.connections {
            connections.close_earlier(take_over_from, &mut self.notes);
            self.output.batch.add_finished(connections.finished.drain(..));
        }
    }

    /// The packets keep their count, since that numbers the frames.
    fn restart_counts(&mut self) {
        let Counts { packets, origin, first_time, last_time, bytes, .. } = self.counts;
        let this_second =
            self.counts.seconds.pop().map(|(second, ..)| (second, self.output.messages.count, bytes));
        let seconds = this_second.into_iter().collect();
        self.counts = Counts { packets, origin, first_time, last_time, bytes, seconds, ..Counts::default() };
        (self.fragments.incomplete, self.copies.took_for_copy, self.copies.took_for_resend) =
            (0, false, false);
        self.loose_ends.clear();
        let output = &mut self.output;
        (output.skipped_stream_bytes, output.too_long) = (0, 0);
        output.closed_windows.clear();
        output.messages.restart_counts();
    }

    #[inline(never)]
    pub(super) fn note_segment(&mut self, path: Path, segment: &Segment, arrival: Arrival) {
        let (notes, time) = (&mut self.notes, arrival.time);
        notes.used(Topic::Handshake.on(path), time);
        let flows = [path, path.reversed()].map(|path| Topic::Flow.on(path));
        if segment.opens() {
            flows.into_iter().for_each(|flow| notes.renewed(flow, time));
            notes.used(syn_name(path, segment.sequence), time);
        } else if segment.ends() || segment.closes_window() {
            notes.used(flows[1], time);
        }
        if !segment.payload.is_empty() {
            notes.used(flows[0], time);
            if !segment.opens() && self.tcp.precedes_flow(path, segment) {
                notes.used(Topic::Flow.of("earlier bytes"), time);
            }
        }
        if segment.ends() && self.output.connections.as_ref().is_some_and(|known| !known.has(path)) {
            self.loose_ends.push(LooseEndRow {
                time,
                frame: arrival.frame,
                src: path.src.host,
                src_port: path.src.port,
                dst: path.dst.host,
                dst_port: path.dst.port,
                resets: segment.resets(),
            });
        }
    }

    /// `take_over_from` is that of the part's exit.
    pub fn take_notes(&mut self, take_over_from: Option<Nanos>, tables: &mut SeamTables) -> Notes {
        self.loose_ends.drain(..).for_each(|end| tables.loose_ends.push(end));
        if self.copies.took_for_copy {
            self.notes.used(Topic::Repeats.of(()), 0);
        }
        if self.copies.took_for_resend {
            self.notes.used(Topic::Repeats.of("mirror"), 0);
        }
        // Files whose clocks are far apart seem to follow one another, and hold the same messages.
        for sample in self.output.clock_samples.iter().flat_map(Samples::all) {
            let name = Topic::Message.of(sample.fingerprint);
            if self.entered_at.is_some_and(|entry| sample.time > entry) {
                self.notes.used(name, sample.time);
            }
            if take_over_from.is_some_and(|from| sample.time < from) {
                self.notes.closed(name, NEVER);
            }
        }
        std::mem::take(&mut self.notes)
    }
}
