//! Each TCP connection from its SYN to its end, with the TLS session in it, if any.

use super::framing::{Sealed, Sink};
use super::tcp::Segment;
use super::{Arrival, Path};
use crate::codes::coded_enum;
use crate::hash::Map;
use crate::limits::{FLOWS, STREAM_BYTES};
use crate::seam::{NEVER, Name, Notes, TIMER_SLACK, Topic, digest_all};
use crate::time::{Nanos, SECOND};
use crate::tls::session::{CLIENT, Keyring, Outline, SERVER, Session, sender_of_hello};

/// A closed connection is kept until what waits behind its holes has been given up and delivered.
const LINGER: Nanos = 8 * SECOND;

coded_enum! {
    Ending {
        Open = "open",
        ClientClosed = "client_closed",
        ServerClosed = "server_closed",
        ClientReset = "client_reset",
        ServerReset = "server_reset",
        Refused = "refused",
        Unanswered = "unanswered",
        ClientAlert = "client_alert",
        ServerAlert = "server_alert",
    }
}

/// What is told of a connection once it is over.
pub struct Finished {
    /// From the client.
    pub path: Path,
    /// Its SYN, or else its first record in the time range. The frame may be from before that range.
    pub start: Nanos,
    pub frame: u64,
    /// The times are from `start`.
    pub accepted: Option<Nanos>,
    pub ended: Option<Nanos>,
    pub handshake: [Option<Nanos>; 2],
    pub opened: bool,
    pub ending: Ending,
    pub tls: Option<Outline>,
}

struct Connection {
    start: Nanos,
    frame: u64,
    /// Of its SYN.
    sequence: Option<u32>,
    accepted: Option<Nanos>,
    end: Option<(Ending, Nanos)>,
    /// Which sides will send no more.
    done: [bool; 2],
    last_time: Nanos,
    session: Option<Box<Session>>,
    /// It began before the time range, and has carried no TLS within it.
    early: bool,
}

#[derive(Default)]
pub struct Connections {
    timeout: Nanos,
    /// By the path from the client.
    open: Map<Path, Connection>,
    pub keyring: Keyring,
    held_bytes: usize,
    last_sweep: Nanos,
    /// Some before the time range, when connections are followed only for their keys: the time of a sweep.
    pub before_range: Option<Nanos>,
    pub finished: Vec<Finished>,
    pub unread_packets: u64,
    pub over_limit: u64,
}

impl Connection {
    fn new(arrival: Arrival, sequence: Option<u32>) -> Self {
        let Arrival { time, frame, .. } = arrival;
        Self {
            start: time,
            frame,
            sequence,
            accepted: None,
            end: None,
            done: [false; 2],
            last_time: time,
            session: None,
            early: false,
        }
    }
}

impl Connections {
    pub fn new(timeout: Nanos) -> Self {
        Self { timeout, ..Self::default() }
    }

    /// Takes a segment that opens, accepts or ends a connection.
    pub fn follow(&mut self, path: Path, segment: &Segment, arrival: Arrival) {
        if segment.opens() {
            match self.open.get_mut(&path).filter(|known| known.early == self.before_range.is_some()) {
                // Data in a SYN comes here before the SYN does.
                Some(known) if known.sequence == Some(segment.sequence) || known.frame == arrival.frame => {
                    (known.sequence, known.last_time) = (Some(segment.sequence), arrival.time);
                }
                _ => self.begin(path, Connection::new(arrival, Some(segment.sequence))),
            }
        } else if let Some((side, connection)) = find(&mut self.open, path) {
            connection.last_time = arrival.time;
            if segment.accepts() && connection.accepted.is_none() {
                (connection.accepted, connection.end, connection.done) =
                    (Some(arrival.time), None, [false; 2]);
            } else if segment.ends() {
                let unaccepted = connection.accepted.is_none() && connection.session.is_none();
                let ending = match (side, segment.resets()) {
                    (CLIENT, false) => Ending::ClientClosed,
                    (CLIENT, true) => Ending::ClientReset,
                    (_, false) => Ending::ServerClosed,
                    _ if unaccepted => Ending::Refused,
                    _ => Ending::ServerReset,
                };
                connection.end.get_or_insert((ending, arrival.time));
                connection.done[side] = true;
                connection.done[1 - side] |= segment.resets();
            }
        }
    }

    /// ICMP said that the server cannot be reached.
    pub fn refuse(&mut self, path: Path, time: Nanos) {
        if let Some(connection) = self.open.get_mut(&path).filter(|one| one.accepted.is_none()) {
            connection.end.get_or_insert((Ending::Refused, time));
        }
    }

    /// Takes the next part of a TLS stream, and gives `sink` the SIP in it.
    pub fn add(&mut self, part: Sealed, path: Path, sink: &mut impl Sink) {
        if let Sealed::First(data, arrival) = part {
            self.join(data, path, arrival);
        }
        let Some((side, connection)) = find(&mut self.open, path) else {
            self.unread_packets += 1;
            return;
        };
        let session = connection.session.get_or_insert_default();
        self.held_bytes -= session.held_bytes();
        match part {
            Sealed::First(data, arrival) | Sealed::Next(data, arrival) => {
                connection.last_time = arrival.time;
                if connection.early && self.before_range.is_none() {
                    (connection.early, connection.start, connection.sequence) = (false, arrival.time, None);
                    session.restart_counts();
                }
                session.feed(side, data, arrival, path, &mut self.keyring, sink);
                if self.held_bytes > STREAM_BYTES && session.held_bytes() > 0 {
                    self.over_limit += 1;
                    session.gap(side, 0, path, sink);
                }
            }
            Sealed::Lost(bytes) => session.gap(side, bytes, path, sink),
        }
        self.held_bytes += session.held_bytes();
    }

    /// Makes room for a session whose SYN the capture lacks.
    fn join(&mut self, data: &[u8], path: Path, arrival: Arrival) {
        let hello = sender_of_hello(data);
        if let Some((_, known)) = find(&mut self.open, path)
            && !(hello == Some(CLIENT) && known.session.as_ref().is_some_and(|session| session.has_begun()))
        {
            return;
        }
        // Without a hello, the server is the end with SIP's port, or else the lower one.
        let rank = |port| (port != 5061, port);
        let side = hello.unwrap_or(if rank(path.src.port) < rank(path.dst.port) { SERVER } else { CLIENT });
        self.begin(if side == CLIENT { path } else { path.reversed() }, Connection::new(arrival, None));
    }

    fn begin(&mut self, path: Path, connection: Connection) {
        for old in [path, path.reversed()] {
            if let Some(earlier) = self.open.remove(&old) {
                self.finish(old, earlier, connection.start);
            }
        }
        if self.open.len() < FLOWS {
            self.open.insert(path, Connection { early: self.before_range.is_some(), ..connection });
        } else {
            self.over_limit += 1;
        }
    }

    /// Finishes those that are over; all, at the `end`. One that is only idle is kept, for its keys.
    pub fn expire(&mut self, now: Nanos, end: bool) {
        if !end && (now - self.last_sweep).abs() < LINGER / 2 {
            return;
        }
        self.last_sweep = now - now % (LINGER / 2);
        let timeout = self.timeout;
        let over = self.open.extract_if(|_, one| {
            let (idle, is_closed) =
                ((now - one.last_time).abs(), one.done == [true; 2] && one.accepted.is_some());
            let is_dying = one.end.is_some() || (one.accepted.is_none() && one.session.is_none());
            end || (is_closed && idle > LINGER) || (is_dying && idle > timeout.max(LINGER))
        });
        let mut over: Vec<_> = over.collect();
        over.sort_unstable_by_key(|(path, one)| (one.frame, *path));
        over.into_iter().for_each(|(path, one)| self.finish(path, one, now));
    }

    /// Finishes those that began before `from`. The ends of those still open are found when parts are joined.
    pub fn close_earlier(&mut self, from: Nanos, notes: &mut Notes) {
        for (path, one) in self.open.extract_if(|_, one| one.start < from).collect::<Vec<_>>() {
            let until = one.last_time + self.timeout + LINGER + TIMER_SLACK;
            if let Some(sequence) = one.sequence {
                notes.closed(syn_name(path, sequence), one.end.map_or(NEVER, |_| until));
            }
            if one.accepted.is_none() {
                notes.closed_both_ways(Topic::Handshake, path, until);
                notes.watch_until = notes.watch_until.max(one.end.map_or(one.start + self.timeout, |_| 0));
            }
            self.finish(path, one, NEVER);
        }
    }

    pub fn state(&self) -> u64 {
        digest_all(
            self.open.values().map(|one| (one.start, one.sequence, one.accepted, one.done, one.last_time)),
        )
    }

    pub fn has(&self, path: Path) -> bool {
        self.open.contains_key(&path) || self.open.contains_key(&path.reversed())
    }

    fn finish(&mut self, path: Path, connection: Connection, now: Nanos) {
        let Connection { start, frame, sequence, accepted, end, session, early, .. } = connection;
        self.held_bytes -= session.as_ref().map_or(0, |session| session.held_bytes());
        if early {
            return;
        }
        let tls = session.map(|session| session.finish()).map(|tls| match tls.began {
            Some(began) if sequence.is_none() && began < start => {
                Outline { began: None, ready: None, resumed: None, ..tls }
            }
            _ => tls,
        });
        self.unread_packets += tls.map_or(0, |tls| tls.unread_packets);
        // A keep-alive has the same length as an alert, and an idle connection is closed with one.
        let refusal = tls.and_then(|tls| {
            let (ready, time, (_, ended)) = (tls.ready?, tls.likely_alert?, end?);
            (time.max(ended) - ready < SECOND).then_some((SERVER, time))
        });
        // OpenSSL answers a close that was not announced with an alert, which is then not what ended it.
        let alert = tls.and_then(|tls| tls.alert).or(refusal).filter(|&(side, time)| {
            let by_other =
                [[Ending::ServerClosed, Ending::ServerReset], [Ending::ClientClosed, Ending::ClientReset]];
            !end.is_some_and(|(ending, ended)| ended <= time && by_other[side].contains(&ending))
        });
        let end = alert.map(|(side, time)| ([Ending::ClientAlert, Ending::ServerAlert][side], time)).or(end);
        let ending = match end {
            Some((ending, _)) => ending,
            _ if accepted.is_none() && tls.is_none() && now - start >= self.timeout => Ending::Unanswered,
            _ => Ending::Open,
        };
        let since = |time: Option<Nanos>| time.map(|time| time - start);
        self.finished.push(Finished {
            path,
            start,
            frame,
            accepted: since(accepted.filter(|_| sequence.is_some())),
            ended: since(end.map(|(_, time)| time)),
            handshake: [tls.and_then(|tls| tls.began), tls.and_then(|tls| tls.ready)].map(since),
            opened: sequence.is_some(),
            ending,
            tls,
        });
    }
}

/// A SYN with an open connection's sequence number is taken for that connection's.
pub fn syn_name(path: Path, sequence: u32) -> Name {
    Topic::Handshake.at(path.src.host, (path.src.port, sequence))
}

/// The connection that a packet on `path` belongs to, and the side that sent it.
fn find(open: &mut Map<Path, Connection>, path: Path) -> Option<(usize, &mut Connection)> {
    let (side, key) = if open.contains_key(&path) { (CLIENT, path) } else { (SERVER, path.reversed()) };
    Some((side, open.get_mut(&key)?))
}
