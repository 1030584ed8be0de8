//! Frames payloads in Ethernet, IPv4 and UDP or TCP, and writes them as a pcap file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Result, Write};
use std::net::SocketAddrV4;

/// 2026-01-01 12:00:00 UTC.
const START_S: u64 = 1_767_268_800;
const TCP: u8 = 6;
const UDP: u8 = 17;
const SYN: u8 = 0x02;
const PSH: u8 = 0x08;
const ACK: u8 = 0x10;

pub type Path = (SocketAddrV4, SocketAddrV4);

pub struct Capture {
    file: BufWriter<File>,
    packets: u64,
    next_sequence: HashMap<Path, u32>,
}

impl Capture {
    pub fn create(path: &str) -> Result<Self> {
        let mut file = BufWriter::with_capacity(1 << 20, File::create(path)?);
        // Magic, version 2.4, zone, accuracy, snapshot length, Ethernet.
        for word in [0xa1b2_c3d4_u32, 0x0004_0002, 0, 0, 262_144, 1] {
            file.write_all(&word.to_le_bytes())?;
        }
        Ok(Self {
            file,
            packets: 0,
            next_sequence: HashMap::new(),
        })
    }

    /// Returns the number of packets written.
    pub fn finish(mut self) -> Result<u64> {
        self.file.flush()?;
        Ok(self.packets)
    }

    pub fn udp(&mut self, time_us: u64, path: Path, payload: &[u8]) -> Result<()> {
        // The checksum stays zero, which means "not computed" (RFC 768).
        let mut header = [0; 8];
        header[0..2].copy_from_slice(&path.0.port().to_be_bytes());
        header[2..4].copy_from_slice(&path.1.port().to_be_bytes());
        header[4..6].copy_from_slice(&(8 + payload.len() as u16).to_be_bytes());
        self.packet(time_us, path, UDP, &header, payload)
    }

    pub fn tcp_handshake(&mut self, time_us: u64, path: Path) -> Result<()> {
        self.segment(time_us, path, SYN, &[])?;
        self.segment(time_us + 50, (path.1, path.0), SYN | ACK, &[])?;
        self.segment(time_us + 100, path, ACK, &[])
    }

    pub fn tcp(&mut self, time_us: u64, path: Path, payload: &[u8]) -> Result<()> {
        self.segment(time_us, path, PSH | ACK, payload)
    }

    fn segment(&mut self, time_us: u64, path: Path, flags: u8, payload: &[u8]) -> Result<()> {
        let acknowledged = self
            .next_sequence
            .get(&(path.1, path.0))
            .copied()
            .unwrap_or(0);
        let next = self
            .next_sequence
            .entry(path)
            .or_insert(path.0.ip().to_bits().rotate_left(20));
        let sequence = *next;
        *next = next.wrapping_add(payload.len() as u32 + u32::from(flags & SYN != 0));

        let mut header = [0; 20];
        header[0..2].copy_from_slice(&path.0.port().to_be_bytes());
        header[2..4].copy_from_slice(&path.1.port().to_be_bytes());
        header[4..8].copy_from_slice(&sequence.to_be_bytes());
        header[8..12].copy_from_slice(&acknowledged.to_be_bytes());
        header[12..16].copy_from_slice(&[5 << 4, flags, 0xff, 0xff]);
        let length = (20 + payload.len() as u16).to_be_bytes();
        let (from, to) = (path.0.ip().octets(), path.1.ip().octets());
        let sum = checksum(&[&from, &to, &[0, TCP], &length, &header, payload]);
        header[16..18].copy_from_slice(&sum);
        self.packet(time_us, path, TCP, &header, payload)
    }

    fn packet(
        &mut self,
        time_us: u64,
        path: Path,
        protocol: u8,
        header: &[u8],
        payload: &[u8],
    ) -> Result<()> {
        let (from, to) = (path.0.ip().octets(), path.1.ip().octets());
        let ip_length = 20 + header.len() + payload.len();
        let frame_length = 14 + ip_length as u32;
        let seconds = (START_S + time_us / 1_000_000) as u32;
        for word in [
            seconds,
            (time_us % 1_000_000) as u32,
            frame_length,
            frame_length,
        ] {
            self.file.write_all(&word.to_le_bytes())?;
        }

        let mut ethernet = [2, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0x08, 0x00];
        ethernet[2..6].copy_from_slice(&to);
        ethernet[8..12].copy_from_slice(&from);
        let mut ip = [0; 20];
        ip[0] = 0x45;
        ip[2..4].copy_from_slice(&(ip_length as u16).to_be_bytes());
        ip[4..6].copy_from_slice(&(self.packets as u16).to_be_bytes());
        ip[6..10].copy_from_slice(&[0x40, 0, 64, protocol]);
        ip[12..16].copy_from_slice(&from);
        ip[16..20].copy_from_slice(&to);
        let sum = checksum(&[&ip]);
        ip[10..12].copy_from_slice(&sum);

        self.packets += 1;
        [&ethernet, &ip[..], header, payload]
            .iter()
            .try_for_each(|part| self.file.write_all(part))
    }
}

/// RFC 1071. Only the last part may have an odd length.
fn checksum(parts: &[&[u8]]) -> [u8; 2] {
    let word = |pair: &[u8]| u32::from(pair[0]) << 8 | u32::from(*pair.get(1).unwrap_or(&0));
    let mut sum: u32 = parts
        .iter()
        .map(|part| part.chunks(2).map(word).sum::<u32>())
        .sum();
    while sum > 0xffff {
        sum = (sum & 0xffff) + (sum >> 16);
    }
    (!(sum as u16)).to_be_bytes()
}
