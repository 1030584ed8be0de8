//! One SIP message seen more than once in different guises: before and after NAT, or on the wire and in the
//! reports of capture agents. No SIP element passes a message on unchanged, so equal messages are one.

use crate::hash::{digest, digest_text};
use crate::net::recent::Recent;
use crate::net::translation::{Stamp, Translations};
use crate::net::{Hosts, Path, Transport};
use crate::sip::headers::Header;
use crate::sip::message::Message;
use crate::sip::start_line::StartLine;
use crate::time::{MILLISECOND, Nanos, SECOND};

/// How late an agent's report may come.
const REPORT_DELAY: Nanos = 2 * SECOND;
/// How long a proxy in user space, such as Docker's, takes to pass a message on.
const PROXY_DELAY: Nanos = 10 * MILLISECOND;
/// Most captures have no second sightings, so until one is found only some messages are compared: this many
/// after each new address, and the first few in every period.
const AFTER_NEW_HOST: u64 = 1024;
const PERIOD: Nanos = 2 * SECOND;
const IN_EACH_PERIOD: u64 = 32;

/// The wire, or an agent by its number from 1.
pub type Witness = u16;
pub const WIRE: Witness = 0;

#[derive(Clone, Copy)]
pub struct Sighting {
    pub witness: Witness,
    pub path: Path,
    pub transport: Transport,
    pub stamp: Stamp,
    /// By the capture's clock, and by the witness's.
    pub captured: Nanos,
    pub time: Nanos,
}

struct Seen {
    first: Sighting,
    /// How often each witness and path has shown it. It was sent as often as the most frequent one says.
    views: [(u32, u16); 6],
    translations: u8,
}

pub struct Sightings {
    seen: Recent<Seen>,
    window: Nanos,
    messages: u64,
    hosts: usize,
    compare_until: u64,
    period: Nanos,
}

/// Covers what any SIP element would change.
pub fn fingerprint(message: &Message) -> u64 {
    let (headers, body) = (&message.headers, message.body.trim_ascii_end());
    let start = match message.start {
        StartLine::Request { uri, .. } => digest_text(uri),
        StartLine::Response { status, .. } => status.into(),
    };
    let [via, second_via] = headers.vias();
    let parts = [
        via,
        second_via,
        headers[Header::From],
        headers[Header::To],
        headers[Header::CallId],
        headers[Header::CSeq],
        headers[Header::RSeq],
        body,
    ];
    digest((start, parts.map(digest_text)))
}

impl Sightings {
    pub fn new(window: Nanos) -> Self {
        Self { seen: Recent::new(window), window, messages: 0, hosts: 0, compare_until: 0, period: 0 }
    }

    pub fn expect_reports(&mut self) {
        (self.seen.window, self.compare_until) = (REPORT_DELAY, u64::MAX);
    }

    /// Whether the next message is to be compared. `hosts` is how many addresses have been met.
    #[inline]
    pub fn is_due(&mut self, hosts: usize, time: Nanos) -> bool {
        self.messages += 1;
        if (time - self.period).abs() >= PERIOD {
            self.period = time - time % PERIOD;
            self.compare_until = self.compare_until.max(self.messages + IN_EACH_PERIOD);
        }
        if std::mem::replace(&mut self.hosts, hosts) != hosts {
            // Ever fewer, where every client has an address of its own.
            self.compare_until =
                self.compare_until.max(self.messages + AFTER_NEW_HOST / (1 + hosts as u64 / 16));
        }
        self.messages < self.compare_until
    }

    /// The earlier sighting that this one repeats.
    pub fn add(
        &mut self,
        message: &Message,
        new: Sighting,
        hosts: &Hosts,
        nat: &mut Translations,
    ) -> Option<Sighting> {
        let (key, view) = (fingerprint(message), digest((new.witness, new.path)) as u32);
        let window = self.window;
        let known = self.seen.get(key, new.captured).filter(|seen| {
            let first = &seen.first;
            match first.witness == new.witness {
                true if first.path == new.path => true,
                true => (new.time - first.time).abs() <= window && is_translation(first, &new, hosts, nat),
                false => true,
            }
        });
        let Some(seen) = known else {
            let mut views = [(0, 0); 6];
            views[0] = (view, 1);
            self.seen.insert(key, new.captured, Seen { first: new, views, translations: 0 });
            return None;
        };
        let sent = seen.views.iter().map(|&(_, count)| count).max().unwrap_or(0);
        let (own, count) = seen.views.iter_mut().find(|(known, count)| *known == view || *count == 0)?;
        (*own, *count) = (view, count.saturating_add(1));
        if *count > sent {
            let seen = Seen { first: new, views: seen.views, translations: 0 };
            self.seen.insert(key, new.captured, seen);
            return None;
        }
        let first = seen.first;
        if first.witness == new.witness && first.path != new.path {
            seen.translations = seen.translations.saturating_add(u8::from(*count == sent));
            let is_request = matches!(message.start, StartLine::Request { .. });
            nat.learn((first.path, first.stamp), (new.path, new.stamp), seen.translations.max(1), is_request);
        }
        self.compare_until = u64::MAX;
        Some(first)
    }
}

/// The other explanation is that its sender sent it twice, such as to a second server.
fn is_translation(first: &Sighting, second: &Sighting, hosts: &Hosts, nat: &Translations) -> bool {
    let (before, after) = (first.path, second.path);
    let (same_source, same_destination) =
        (before.src.host == after.src.host, before.dst.host == after.dst.host);
    // Docker passes packets on in user space where the kernel cannot: from loopback, and from IPv6 to IPv4.
    let by_proxy = || {
        let [one, other] = [before, after].map(|path| hosts.address(path.dst.host));
        (one.is_loopback() != other.is_loopback() || one.is_ipv4() != other.is_ipv4())
            && !same_source
            && !same_destination
            && after.src.host != before.dst.host
            && (second.time - first.time).abs() <= PROXY_DELAY
    };
    // One end of a connection belongs to no other, and offloading changes the ids of its segments.
    let one_connection = second.transport != Transport::Udp
        && same_source != same_destination
        && (before.src == after.src || before.dst == after.dst);
    nat.allowed
        && (first.stamp.is_same_packet(second.stamp)
            || one_connection
            || by_proxy()
            || nat.are_one_flow(before, after))
}
