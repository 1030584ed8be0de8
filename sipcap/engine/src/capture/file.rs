//! One capture file, whatever its format and compression.

use std::collections::VecDeque;
use std::io::Read;

use super::pcap::Pcap;
use super::pcapng::{self, Pcapng};
use super::strays::{JUMP, LOOK_AHEAD, is_stray};
use super::window::Window;
use super::{EmbeddedSecrets, FileHealth, OwnedPacket, Packet, Record, Stop, decompress};
use crate::bytes::array;
use crate::error::Error;
use crate::hash::digest;
use crate::time::Nanos;

enum Format {
    Pcap(Pcap),
    Pcapng(Pcapng),
}

pub struct CaptureFile {
    name: String,
    pub id: u64,
    pub is_compressed: bool,
    window: Window,
    format: Format,
    stop: Option<Stop>,
    packets_read: u64,
    record: Record,
    /// Packets read ahead to judge a jump in time. The first, if any, is the current packet.
    held: VecDeque<OwnedPacket>,
    last_good_time: Option<Nanos>,
    stray: bool,
}

impl CaptureFile {
    /// None for a file without a byte in it.
    pub fn open(name: &str, source: Box<dyn Read + Send>, read_ahead: bool) -> Result<Option<Self>, Error> {
        let unreadable = |stop| match stop {
            Stop::Damaged(cause) => Error::in_file(name, format!("cannot be read: {cause}. Copy it again.")),
            _ => Error::cut_short(name),
        };
        let (reader, is_compressed) = decompress::open(source, read_ahead)
            .map_err(|error| unreadable(Stop::Damaged(error.to_string())))?;
        let mut window = Window::new(reader, 0);
        let magic = match window.peek(4) {
            Err(Stop::End) => return Ok(None),
            other => array(other.map_err(unreadable)?, 0).unwrap_or_default(),
        };
        let format = if magic == pcapng::MAGIC {
            Format::Pcapng(Pcapng::new())
        } else {
            let mut pcap =
                Pcap::recognise(magic).ok_or_else(|| Error::in_file(name, not_a_capture(magic)))?;
            pcap.read_header(&mut window).map_err(unreadable)?;
            Format::Pcap(pcap)
        };
        Ok(Some(Self {
            name: name.into(),
            id: super::clocks::file_id(name),
            is_compressed,
            window,
            format,
            stop: None,
            packets_read: 0,
            record: Record::default(),
            held: VecDeque::new(),
            last_good_time: None,
            stray: false,
        }))
    }

    pub fn share_secrets(&mut self, secrets: &EmbeddedSecrets) {
        if let Format::Pcapng(pcapng) = &mut self.format {
            pcapng.secrets = secrets.clone();
        }
    }

    /// Moves to the next packet, if there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> bool {
        self.held.pop_front();
        if self.held.is_empty() && !self.read_record() {
            return false;
        }
        let time = self.held.front().map_or(self.record.time, |packet| packet.time);
        self.stray =
            self.last_good_time.is_none_or(|last| (time - last).abs() > JUMP) && self.judge_jump(time);
        if !self.stray {
            self.last_good_time = Some(time);
        }
        true
    }

    #[inline(always)]
    pub fn packet(&self) -> Packet<'_> {
        match self.held.front() {
            Some(packet) => packet.view(),
            None => self.packet_in_window(),
        }
    }

    /// Whether the current packet's date is wrong.
    pub fn is_stray(&self) -> bool {
        self.stray
    }

    /// Where the current packet belongs among other files' packets.
    pub fn position(&self) -> Nanos {
        self.last_good_time.unwrap_or(0)
    }

    /// How far the records have been read, after any decompression.
    pub fn offset(&self) -> u64 {
        self.window.offset()
    }

    /// Goes on from a record at `offset`, where `source` stands. The first packet must have been read, for
    /// the headers before it.
    pub fn jump(&mut self, source: Box<dyn Read + Send>, offset: u64) {
        (self.window, self.stop, self.last_good_time) = (Window::new(source, offset), None, None);
        self.held.clear();
    }

    /// The size and the second of the packet's record that `bytes` seem to begin with.
    pub fn record_at(&self, bytes: &[u8]) -> Option<(usize, u32)> {
        match &self.format {
            Format::Pcap(pcap) => pcap.record_at(bytes),
            Format::Pcapng(pcapng) => pcapng.record_at(bytes),
        }
    }

    /// A digest of all that decides how the rest of the file is read.
    pub fn state(&self) -> u64 {
        let format = match &self.format {
            Format::Pcap(pcap) => digest(pcap),
            Format::Pcapng(pcapng) => pcapng.state(),
        };
        digest((self.id, self.offset(), self.held.len(), self.last_good_time, format))
    }

    /// Damage before the first packet is an error; later, what was read stands.
    pub fn close(self, health: &mut FileHealth) -> Result<(), Error> {
        if let Format::Pcapng(pcapng) = &self.format {
            health.drops = [health.drops, pcapng.drops()].into_iter().flatten().reduce(u64::saturating_add);
            health.untimed += pcapng.untimed;
        }
        match self.stop {
            Some(Stop::Damaged(cause)) if self.packets_read == 0 => {
                let advice = "Copy it again in binary mode, or repair it with pcapfix.";
                return Err(Error::in_file(&self.name, format!("is damaged: {cause}. {advice}")));
            }
            Some(Stop::Damaged(cause)) => {
                health.damaged.push((self.name, format!("after packet {}, {cause}", self.packets_read)));
            }
            Some(Stop::CutShort) => health.cut_short.push(self.name),
            Some(Stop::End) | None => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn packet_in_window(&self) -> Packet<'_> {
        let Record { time, link, wire_length, start, length } = self.record;
        Packet { time, link, wire_length, data: self.window.slice(start, length) }
    }

    #[inline(always)]
    fn read_record(&mut self) -> bool {
        if self.stop.is_some() {
            return false;
        }
        let result = match &mut self.format {
            Format::Pcap(pcap) => pcap.next(&mut self.window, &mut self.record),
            Format::Pcapng(pcapng) => pcapng.next(&mut self.window, &mut self.record),
        };
        match result {
            Ok(()) => self.packets_read += 1,
            Err(stop) => self.stop = Some(stop),
        }
        self.stop.is_none()
    }

    #[cold]
    fn judge_jump(&mut self, time: Nanos) -> bool {
        while self.held.is_empty() || (self.held.len() <= LOOK_AHEAD && self.read_record()) {
            self.held.push_back(self.packet_in_window().into_owned());
        }
        let following: Vec<Nanos> = self.held.iter().skip(1).map(|packet| packet.time).collect();
        is_stray(self.last_good_time, time, &following)
    }
}

fn not_a_capture(magic: [u8; 4]) -> String {
    let (kind, advice) = match &magic {
        [b'P', b'K', 3, 4] | b"Rar!" | [b'7', b'z', 0xbc, 0xaf] => ("an archive", "Unpack it first."),
        b"GMBU" | b"snoo" | b"XCP\0" | b"TRSN" => {
            ("in another capture format", "Convert it with `editcap -F pcapng IN OUT`.")
        }
        _ if magic.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace()) => {
            ("text", "Save packets with `tcpdump -w FILE`; redirecting its output gives text.")
        }
        _ => ("something else", "Give a file written by tcpdump -w, dumpcap or Wireshark."),
    };
    format!("is not a pcap or pcapng capture: it looks like {kind}. {advice}")
}
