//! The evidence that two parts of a capture fit together as one pass would have read them.
//!
//! A part reads a lead-in before its cut. There it takes over what began late in the lead-in, and the part
//! before closes all that is older. That is exact if both parts hold the same state, and nothing that was
//! closed is heard of again. So each part notes, by name, what it knows at either cut and what it goes by
//! in between. `seam_check` compares the notes.

use std::hash::Hash;

use crate::codes::coded_enum;
use crate::columns::tables;
use crate::hash::{Map, digest};
use crate::net::{Host, Hosts, Path};
use crate::time::{Nanos, SECOND};

/// Later than any timer, and early enough for sums.
pub const NEVER: Nanos = Nanos::MAX / 2;
/// Timers are looked at once a second, and one may set another.
pub const TIMER_SLACK: Nanos = 3 * SECOND;
const NO_HOST: Host = Host::MAX;

coded_enum! {
    /// What a name stands for, and so why two parts do not fit. Some are only ever reasons.
    #[derive(Hash)]
    Topic {
        Attempts = "calls",
        Transactions = "calls",
        CallId = "calls",
        Transaction = "calls",
        User = "calls",
        Nonce = "calls",
        Error = "calls",
        Correlation = "legs",
        NextLeg = "legs",
        Habits = "legs",
        Servers = "legs",
        Streams = "media",
        Stream = "media",
        Report = "media",
        Ports = "media",
        Fragments = "files",
        Files = "files",
        Flow = "connections",
        Handshake = "connections",
        NewSender = "new_sender",
        Repeats = "repeats",
        Message = "clocks",
        ClockStep = "clock_step",
        Jump = "jump",
        SharedPorts = "shared_ports",
        UnusualMedia = "unusual_media",
        Methods = "methods",
        Tls = "tls",
        Sctp = "sctp",
        Hep = "hep",
        Nat = "nat",
    }
}

/// Hosts stand apart from the digest, since each part numbers them in its own way.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Name {
    topic: Topic,
    digest: u64,
    hosts: [Host; 2],
}

impl Topic {
    #[inline]
    pub fn of(self, what: impl Hash) -> Name {
        self.at(NO_HOST, what)
    }

    #[inline]
    pub fn at(self, host: Host, what: impl Hash) -> Name {
        Name { topic: self, digest: digest(what), hosts: [host, NO_HOST] }
    }

    #[inline]
    pub fn on(self, Path { src, dst }: Path) -> Name {
        Name {
            topic: self,
            digest: u64::from(src.port) << 16 | u64::from(dst.port),
            hosts: [src.host, dst.host],
        }
    }
}

/// What a part keeps at its first cut and hands on at its second.
#[derive(Clone, Copy, PartialEq)]
pub enum Cut {
    Entry,
    Exit,
}

#[derive(Clone, Copy)]
struct State {
    value: i64,
    /// False where only a higher value in the earlier part matters.
    exact: bool,
    until: Nanos,
}

/// In one pass there are none, and noting costs one test.
#[derive(Default)]
pub struct Notes {
    pub on: bool,
    entry: Map<Name, State>,
    states: Map<Name, State>,
    /// When each name first came up, and whether its state was then made anew without being read.
    uses: Map<Name, (Nanos, bool)>,
    /// Uses by new attempts, which bring so many new names that a list is far quicker. It may repeat one.
    attempts_uses: Vec<(Name, Nanos)>,
    /// What was closed at the exit came out as it did only if the capture goes on until then.
    pub watch_until: Nanos,
    /// Why this part cannot fit, if that is known already.
    pub misfit: Option<Topic>,
}

impl Notes {
    /// State that the other part must have too, if it goes by it before `until`.
    pub fn state(&mut self, name: Name, value: impl Hash, until: Nanos) {
        self.states.insert(name, State { value: digest(value) as i64, exact: true, until });
    }

    /// State that the other part must have in any case.
    pub fn seal(&mut self, name: Name, value: impl Hash) {
        self.state(name, value, NEVER);
        self.used(name, 0);
    }

    /// A level that the later part must have reached, if it goes by it.
    pub fn level(&mut self, name: Name, value: i64) {
        self.states.insert(name, State { value, exact: false, until: NEVER });
    }

    /// Something that is closed here, and that one pass would remember until then.
    pub fn closed(&mut self, name: Name, until: Nanos) {
        let known = self.states.entry(name).or_insert(State { value: 1, exact: false, until });
        known.until = known.until.max(until);
    }

    pub fn closed_both_ways(&mut self, topic: Topic, path: Path, until: Nanos) {
        [path, path.reversed()].into_iter().for_each(|path| self.closed(topic.on(path), until));
    }

    #[inline]
    pub fn used(&mut self, name: Name, time: Nanos) {
        if self.on {
            self.uses.entry(name).or_insert((time, false));
        }
    }

    /// For a name that is never `renewed`.
    #[inline]
    pub fn used_by_attempt(&mut self, name: Name, time: Nanos) {
        if self.on {
            self.attempts_uses.push((name, time));
        }
    }

    pub fn renewed(&mut self, name: Name, time: Nanos) {
        self.uses.entry(name).or_insert((time, true));
    }

    /// Forgets the lead-in, and what has just been closed of it.
    pub fn restart(&mut self) {
        *self = Self { on: true, misfit: self.misfit, ..Self::default() };
    }

    /// The states noted so far are those of the entry.
    pub fn enter(&mut self) {
        self.entry = std::mem::take(&mut self.states);
    }

    pub fn write(self, hosts: &Hosts, tables: &mut SeamTables) {
        let address = |host| (host != NO_HOST).then(|| hosts.raw_address(host));
        let shared = |name: Name| digest((name.topic, name.digest, name.hosts.map(address)));
        for (cut, states) in [(Cut::Entry, self.entry), (Cut::Exit, self.states)] {
            for (name, State { value, exact, until }) in states {
                tables.states.push(StateRow {
                    name: shared(name),
                    topic: name.topic as u8,
                    at_exit: cut == Cut::Exit,
                    value,
                    exact,
                    until,
                });
            }
        }
        for (name, (time, renewed)) in
            self.attempts_uses.into_iter().map(|(name, time)| (name, (time, false))).chain(self.uses)
        {
            tables.uses.push(UseRow { name: shared(name), topic: name.topic as u8, time, renewed });
        }
    }
}

/// A digest of some things in any order.
pub fn digest_all<T: Hash>(things: impl IntoIterator<Item = T>) -> u64 {
    things.into_iter().fold(0, |all: u64, one| all.wrapping_add(digest(one)))
}

tables! {
    SeamTables;

    states: States of StateRow {
        name: u64,
        topic: u8,
        at_exit: bool,
        value: i64,
        exact: bool,
        until: i64,
    }

    uses: Uses of UseRow {
        name: u64,
        topic: u8,
        time: i64,
        renewed: bool,
    }

    /// A FIN or RST of a TCP connection that may have opened in an earlier part.
    loose_ends: LooseEnds of LooseEndRow {
        time: i64,
        frame: u64,
        src: u32,
        src_port: u16,
        dst: u32,
        dst_port: u16,
        resets: bool,
    }
}
