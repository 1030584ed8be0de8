//! One TLS connection: how its handshake went, which needs no keys, and its plain text, which does.

use super::hello::{ClientHello, ServerHello, TLS_1_2, TLS_1_3};
use super::keylog::{KeyLog, Label, session_number};
use super::keys::Keys;
use super::reader::Reader;
use super::records::{ALERT, APPLICATION_DATA, CHANGE_CIPHER_SPEC, HANDSHAKE, Record, Records};
use super::suites::{self, Suite};
use crate::codes::coded_enum;
use crate::limits::TLS_HANDSHAKE_BYTES;
use crate::net::framing::{Framer, Sink};
use crate::net::{Arrival, Path};
use crate::time::Nanos;

pub const CLIENT: usize = 0;
pub const SERVER: usize = 1;

const CLIENT_HELLO: u8 = 1;
const SERVER_HELLO: u8 = 2;
const KEY_UPDATE: u8 = 24;
const FATAL: u8 = 2;
const CLOSE_NOTIFY: u8 = 0;
/// An alert of TLS 1.3: two bytes, a content type and a tag.
const SEALED_ALERT_BYTES: usize = 19;
/// A Finished, an alert or a keep-alive is shorter than this, and a SIP request is longer.
const REQUEST_BYTES: usize = 120;
/// Certificate, CertificateVerify and Finished.
const CLIENT_FLIGHT: u32 = 3;

coded_enum! {
    /// Why a connection, or a part of it, could not be read.
    Unread {
        NoKey = "no_key",
        WrongKey = "wrong_key",
        NoHandshake = "no_handshake",
        LostSegment = "lost_segment",
        Unsupported = "unsupported",
    }
}

/// What is known of a session without its content.
#[derive(Clone, Copy, Default)]
pub struct Outline {
    pub number: Option<u64>,
    pub version: Option<u16>,
    pub suite: Option<u16>,
    pub resumed: Option<bool>,
    /// The ClientHello, and the last Finished.
    pub began: Option<Nanos>,
    pub ready: Option<Nanos>,
    /// The part of the handshake that was spent waiting for the server.
    pub server_wait: Nanos,
    /// Whether the client spoke last in the handshake.
    pub awaits_server: bool,
    /// The side that ended the session with a fatal alert, and when.
    pub alert: Option<(usize, Nanos)>,
    /// When the server's first record after the handshake came, if it is unread and has an alert's length.
    pub likely_alert: Option<Nanos>,
    pub decrypted: bool,
    pub unread: Option<Unread>,
    /// Records and holes from the client that were not read, and were long enough to be SIP.
    pub unread_requests: u32,
    /// When the first such record came, a client's certificate aside.
    pub first_unread_request: Option<Nanos>,
    pub unread_packets: u64,
}

impl Outline {
    pub fn suite_name(&self) -> Option<String> {
        self.suite.map(|suite| suites::name(suite).map_or_else(|| format!("0x{suite:04X}"), String::from))
    }
}

/// What all sessions share.
#[derive(Default)]
pub struct Keyring {
    pub log: KeyLog,
    plain: Vec<u8>,
}

#[derive(Default)]
struct Direction {
    records: Records,
    /// The start of a handshake message.
    handshake: Vec<u8>,
    /// Up to TLS 1.2: its ChangeCipherSpec has passed.
    sealed: bool,
    reader: Option<Box<Reader>>,
    /// Bytes that passed unopened while there was no reader.
    passed: usize,
    sealed_records: u32,
    /// Records that opened with the handshake's keys.
    flight: u32,
    has_opened: bool,
    has_missed: bool,
    packets: u64,
    /// Of its latest packet.
    last_time: Option<Nanos>,
    framer: Framer,
}

#[derive(Default)]
pub struct Session {
    client_hello: Option<ClientHello>,
    server_hello: Option<ServerHello>,
    directions: [Direction; 2],
    last_turn: Nanos,
    /// One side has said that it is closing.
    closing: bool,
    /// The server has sent a record since the handshake.
    server_spoke: bool,
    /// The client's first sealed record of TLS 1.3 is too long for a Finished.
    client_has_certificate: bool,
    outline: Outline,
}

/// None unless `data` begins with a hello; then the side that sends it.
pub fn sender_of_hello(data: &[u8]) -> Option<usize> {
    match data {
        [HANDSHAKE, 3, _, _, _, CLIENT_HELLO, 0, _, _, 3, ..] => Some(CLIENT),
        [HANDSHAKE, 3, _, _, _, SERVER_HELLO, 0, _, _, 3, ..] => Some(SERVER),
        _ => None,
    }
}

impl Session {
    pub fn held_bytes(&self) -> usize {
        let held = |one: &Direction| one.records.held_bytes() + one.handshake.len() + one.framer.held_bytes();
        self.directions.iter().map(held).sum()
    }

    pub fn has_begun(&self) -> bool {
        self.directions[CLIENT].last_time.is_some()
    }

    /// What has passed so far is not to be counted.
    pub fn restart_counts(&mut self) {
        (self.outline.unread_requests, self.outline.first_unread_request) = (0, None);
        if self.directions.iter().all(|one| one.has_opened) {
            self.outline.unread = None;
        }
        self.directions.iter_mut().for_each(|one| one.packets = 0);
    }

    pub fn feed(
        &mut self,
        side: usize,
        data: &[u8],
        arrival: Arrival,
        path: Path,
        keyring: &mut Keyring,
        sink: &mut impl Sink,
    ) {
        self.directions[side].packets += 1;
        self.directions[side].last_time = Some(arrival.time);
        let mut records = std::mem::take(&mut self.directions[side].records);
        records.feed(data, arrival, |record| self.record(side, &record, path, keyring, sink));
        self.directions[side].records = records;
    }

    /// The capture lacks the next `lost` bytes.
    pub fn gap(&mut self, side: usize, lost: usize, path: Path, sink: &mut impl Sink) {
        let direction = &mut self.directions[side];
        direction.records.gap(lost);
        direction.handshake = Vec::new();
        direction.framer.gap(lost, path, sink);
        self.outline.unread_requests += u32::from(side == CLIENT && lost >= REQUEST_BYTES);
        self.miss(side, Unread::LostSegment, path, sink);
    }

    pub fn finish(self) -> Outline {
        let mut outline = self.outline;
        outline.decrypted = self.directions.iter().any(|one| one.has_opened);
        if outline.unread.is_some() {
            outline.unread_packets =
                self.directions.iter().filter(|one| !one.has_opened).map(|one| one.packets).sum();
        }
        outline
    }

    /// A lost segment matters least among the reasons, since reading goes on after it.
    fn miss(&mut self, side: usize, reason: Unread, path: Path, sink: &mut impl Sink) {
        if matches!(self.outline.unread, None | Some(Unread::LostSegment)) {
            self.outline.unread = Some(reason);
        }
        self.directions[side].has_missed = true;
        if self.directions.iter().any(|one| one.has_opened) {
            sink.unread(path, self.directions[side].last_time.unwrap_or(self.last_turn));
        }
    }

    fn is_tls13(&self) -> bool {
        self.outline.version == Some(TLS_1_3)
    }

    fn record(
        &mut self,
        side: usize,
        record: &Record,
        path: Path,
        keyring: &mut Keyring,
        sink: &mut impl Sink,
    ) {
        let (kind, time) = (record.header[0], record.arrival.time);
        let is_sealed = kind == APPLICATION_DATA || self.directions[side].sealed;
        if self.outline.ready.is_none() {
            self.time_handshake(side, record, is_sealed);
        }
        if !is_sealed {
            self.directions[side].passed += record.lost_before;
            return self.control(side, kind, record.body, time);
        }
        self.directions[side].sealed_records += 1;
        match self.open(side, record, keyring) {
            Ok(Some(APPLICATION_DATA)) => {
                let framer = &mut self.directions[side].framer;
                framer.feed_decrypted(&keyring.plain, record.arrival, path, sink);
                // Each request may be answered in a part that cannot be read.
                if self.directions[1 - side].has_missed && !self.directions[1 - side].has_opened {
                    sink.unread(path.reversed(), time);
                }
            }
            Ok(Some(kind)) => self.control(side, kind, &keyring.plain, time),
            Ok(None) => {}
            Err(reason) => {
                self.guess_by_length(side, record);
                self.directions[side].framer.gap(record.body.len(), path, sink);
                self.miss(side, reason, path, sink);
            }
        }
        self.server_spoke |= side == SERVER && self.outline.ready.is_some();
    }

    /// What a record that cannot be opened may be.
    fn guess_by_length(&mut self, side: usize, record: &Record) {
        let (time, length, is_tls13) = (record.arrival.time, record.body.len(), self.is_tls13());
        if is_tls13 && length == SEALED_ALERT_BYTES {
            // A server of TLS 1.3 can refuse a client's certificate only now (RFC 8446 §4.4.2.4).
            if side == SERVER && !self.server_spoke && !self.closing && self.outline.ready.is_some() {
                self.outline.likely_alert = Some(time);
            }
            self.closing |= side == CLIENT;
        } else if side == CLIENT && record.header[0] == APPLICATION_DATA && length >= REQUEST_BYTES {
            let number = self.directions[CLIENT].sealed_records;
            self.outline.unread_requests += 1;
            self.client_has_certificate |= is_tls13 && number == 1;
            if !self.client_has_certificate || number > CLIENT_FLIGHT {
                self.outline.first_unread_request.get_or_insert(time);
            }
        }
    }

    /// The wait before each record is its sender's. TLS 1.3 ends with the client's first sealed record, and
    /// earlier versions once each side has sent one.
    fn time_handshake(&mut self, side: usize, record: &Record, is_sealed: bool) {
        let (time, is_tls13) = (record.arrival.time, self.is_tls13());
        let outline = &mut self.outline;
        if outline.alert.is_some() || record.header[0] == ALERT {
            return;
        }
        if side == SERVER && outline.began.is_some() {
            outline.server_wait += (time - self.last_turn).max(0);
        }
        (self.last_turn, outline.awaits_server) = (time, side == CLIENT);
        let is_last = if is_tls13 { side == CLIENT } else { self.directions[1 - side].sealed_records > 0 };
        if is_sealed && is_last && self.server_hello.is_some() {
            if is_tls13 && record.body.len() == SEALED_ALERT_BYTES {
                outline.alert = Some((CLIENT, time));
            } else if outline.unread.is_none_or(|reason| reason != Unread::LostSegment) {
                outline.ready = Some(time);
            }
        }
    }

    /// A record that is not the application's.
    fn control(&mut self, side: usize, kind: u8, content: &[u8], time: Nanos) {
        match (kind, content) {
            // TLS 1.3 sends it only to please middleboxes (RFC 8446 §D.4).
            (CHANGE_CIPHER_SPEC, _) if self.server_hello.is_some() && !self.is_tls13() => {
                // Only in an abbreviated handshake does the server finish first (RFC 5246 §7.3).
                self.outline.resumed.get_or_insert(side == SERVER);
                let direction = &mut self.directions[side];
                (direction.sealed, direction.reader, direction.passed) = (true, None, 0);
            }
            (ALERT, [_, CLOSE_NOTIFY]) => self.closing = true,
            (ALERT, [FATAL, _]) if !self.closing => {
                self.outline.alert.get_or_insert((side, time));
            }
            (HANDSHAKE, _) => {
                let mut all = std::mem::take(&mut self.directions[side].handshake);
                all.extend_from_slice(content);
                let mut rest = &all[..];
                while let Some((&[kind, a, b, c], after)) = rest.split_first_chunk()
                    && let Some((body, after)) =
                        after.split_at_checked(u32::from_be_bytes([0, a, b, c]) as usize)
                {
                    self.handshake_message(side, kind, body, time);
                    rest = after;
                }
                if rest.len() <= TLS_HANDSHAKE_BYTES {
                    self.directions[side].handshake = rest.to_vec();
                }
            }
            _ => {}
        }
    }

    fn handshake_message(&mut self, side: usize, kind: u8, body: &[u8], time: Nanos) {
        match (side, kind) {
            (CLIENT, CLIENT_HELLO) => {
                let Some(hello) = ClientHello::parse(body) else { return };
                self.client_hello = Some(hello);
                self.outline.number.get_or_insert(session_number(&hello.random));
                self.outline.began.get_or_insert(time);
            }
            (SERVER, SERVER_HELLO) => {
                let Some(hello) = ServerHello::parse(body).filter(|hello| !hello.is_retry()) else { return };
                self.server_hello = Some(hello);
                (self.outline.version, self.outline.suite) = (Some(hello.version), Some(hello.suite));
                if self.is_tls13() {
                    self.outline.resumed = Some(hello.pre_shared_key);
                }
            }
            (_, KEY_UPDATE) => {
                self.directions[side].reader.iter_mut().for_each(|reader| reader.update_keys())
            }
            _ => {}
        }
    }

    /// The type of the content that is now in the keyring; None for a part of the handshake that is not needed.
    fn open(&mut self, side: usize, record: &Record, keyring: &mut Keyring) -> Result<Option<u8>, Unread> {
        let (is_tls13, is_ready) = (self.is_tls13(), self.outline.ready.is_some());
        let had_loss = self.outline.unread == Some(Unread::LostSegment);
        if self.directions[side].reader.is_none() {
            match self.keys(side, [Label::ClientTraffic, Label::ServerTraffic][side], &mut keyring.log) {
                Ok(keys) => {
                    self.directions[side].reader = Some(Reader::new(keys, self.directions[side].passed))
                }
                Err(reason) => {
                    self.directions[side].passed +=
                        record.lost_before + record.body.len() + record.header.len();
                    // A handshake that fails logs no keys, and hides no SIP.
                    let is_data = !is_tls13 && record.header[0] == APPLICATION_DATA; // RFC 7918
                    let is_handshake = self.server_hello.is_some() && !(is_ready || had_loss || is_data);
                    return if is_handshake { Ok(None) } else { Err(reason) };
                }
            }
        }
        let direction = &mut self.directions[side];
        if let Some(kind) =
            direction.reader.as_mut().and_then(|reader| reader.open(record, &mut keyring.plain))
        {
            direction.has_opened = true;
            direction.sealed |= !is_tls13;
            return Ok(Some(kind));
        }
        let has_opened = direction.has_opened;
        if is_tls13 && !has_opened && self.is_in_flight(side, record, keyring) {
            return Ok(None);
        }
        self.directions[side].reader.iter_mut().for_each(|reader| reader.pass_over(1));
        Err(if has_opened || had_loss { Unread::LostSegment } else { Unread::WrongKey })
    }

    /// Whether a record of TLS 1.3 that the traffic keys do not open is one of the handshake's.
    fn is_in_flight(&mut self, side: usize, record: &Record, keyring: &mut Keyring) -> bool {
        let Direction { sealed_records, flight, .. } = self.directions[CLIENT];
        if side == SERVER {
            return self.outline.ready.is_none();
        }
        if sealed_records == 1 {
            return true;
        }
        let Ok(keys) = self.keys(CLIENT, Label::ClientHandshake, &mut keyring.log) else {
            return sealed_records <= CLIENT_FLIGHT;
        };
        let opened = keys.open(record, u64::from(flight) + 1, &mut keyring.plain).is_some();
        self.directions[CLIENT].flight += u32::from(opened);
        opened
    }

    fn keys(&self, side: usize, label: Label, log: &mut KeyLog) -> Result<Keys, Unread> {
        let (client, server) = match (&self.client_hello, &self.server_hello) {
            (Some(client), Some(server)) => (client, server),
            (Some(client), None) if client.early_data => return Err(Unread::Unsupported),
            _ => return Err(Unread::NoHandshake),
        };
        let is_known = matches!(server.version, TLS_1_2 | TLS_1_3) && !server.compressed;
        let suite = Suite::of(server.suite).filter(|_| is_known).ok_or(Unread::Unsupported)?;
        let keys = if self.is_tls13() {
            log.find(&client.random, label).and_then(|secret| Keys::for_tls13(suite, secret))
        } else {
            let master = log.find(&client.random, Label::Master);
            master.and_then(|master| Keys::for_tls12(suite, master, &client.random, server, side))
        };
        keys.ok_or(Unread::NoKey)
    }
}
