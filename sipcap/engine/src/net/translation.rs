//! Address translation. A capture on a container's host holds each packet before and after NAT. The first
//! sighting has the real source and the last one the real destination, and those two ends name the flow.

use std::collections::BTreeSet;

use super::recent::Recent;
use super::{Endpoint, Host, Path};
use crate::hash::{Map, digest};
use crate::limits::{ALIASES, TRANSLATED_FLOWS};
use crate::time::Nanos;

/// What a router leaves alone and what it changes, in a packet on its way.
#[derive(Clone, Copy, Default)]
pub struct Stamp {
    /// Zero where the sender gives none.
    pub id: u16,
    pub ttl: u8,
}

impl Stamp {
    /// Whether two packets with equal contents are one packet, and not sent one after the other.
    pub fn is_same_packet(self, other: Self) -> bool {
        self.id == other.id && (self.id != 0 || self.ttl != other.ttl)
    }
}

pub struct Translations {
    /// False where the user says that there are none.
    pub allowed: bool,
    /// Whether any is known. Until then media is not looked into.
    pub active: bool,
    /// Each path seen, with its real ends and how many translations lie between them. Two generations.
    flows: [Map<Path, (Path, u8)>; 2],
    /// Where requests to an address were last sent on, for a flow that the NAT dropped.
    published: Map<Endpoint, Endpoint>,
    /// An address, and a host that it stood for.
    pub aliases: BTreeSet<(Host, Host)>,
    packets: Recent<(Path, Stamp, u8)>,
}

impl Translations {
    pub fn new(allowed: bool, active: bool, window: Nanos) -> Self {
        Self {
            allowed,
            active,
            flows: Default::default(),
            published: Map::default(),
            aliases: BTreeSet::new(),
            packets: Recent::new(window),
        }
    }

    /// One packet was seen on `first` and later on `second`, after `hops` translations.
    pub fn learn(&mut self, first: (Path, Stamp), second: (Path, Stamp), hops: u8, is_request: bool) {
        // Files from two hosts can hold the sightings in either order.
        let swapped = first.1.is_same_packet(second.1) && second.1.ttl > first.1.ttl;
        let (before, after) = if swapped { (second.0, first.0) } else { (first.0, second.0) };
        let real = Path { src: before.src, dst: after.dst };
        self.active = true;
        if self.flows[0].get(&before).is_some_and(|&known| known == (real, hops) || known.1 > hops) {
            return;
        }
        if self.flows[0].len() >= TRANSLATED_FLOWS {
            self.flows = [Map::default(), std::mem::take(&mut self.flows[0])];
        }
        for seen in [before, after] {
            self.flows[0].insert(seen, (real, hops));
            self.flows[0].insert(seen.reversed(), (real.reversed(), hops));
        }
        if is_request && before.dst != real.dst && self.published.len() < ALIASES {
            self.published.insert(before.dst, real.dst);
        }
        for (alias, host) in [(before.dst.host, real.dst.host), (after.src.host, real.src.host)] {
            if alias != host && self.aliases.len() < ALIASES {
                self.aliases.insert((alias, host));
            }
        }
    }

    pub fn has_learnt(&self) -> bool {
        !self.flows[0].is_empty()
    }

    fn known(&self, path: Path) -> Option<Path> {
        self.flows.iter().find_map(|flows| flows.get(&path)).map(|&(real, _)| real)
    }

    pub fn are_one_flow(&self, one: Path, other: Path) -> bool {
        self.known(one).is_some_and(|real| self.known(other) == Some(real))
    }

    pub fn real(&self, path: Path) -> Path {
        let by_address = || Path { dst: self.published.get(&path.dst).copied().unwrap_or(path.dst), ..path };
        self.known(path).unwrap_or_else(by_address)
    }

    /// Whether a packet is an earlier one, translated. `content` is a digest of what NAT leaves alone.
    ///
    /// A media relay also sends the same bytes on, but from and to other hosts, as a packet of its own.
    pub fn is_second_sighting(&mut self, content: u64, path: Path, stamp: Stamp, time: Nanos) -> bool {
        // Without ids, calls that play one file differ only in their ports.
        let ports = if stamp.id == 0 { (path.src.port, path.dst.port) } else { (0, 0) };
        let key = digest((content, stamp.id, ports));
        let earlier = self.packets.get(key, time).filter(|&&mut (first, before, _)| {
            let one_host = |a: Endpoint, b: Endpoint| {
                a.host == b.host
                    || [(a.host, b.host), (b.host, a.host)].iter().any(|pair| self.aliases.contains(pair))
            };
            let same_hosts = first.src.host == path.src.host && first.dst.host == path.dst.host;
            let aliased = one_host(first.src, path.src) && one_host(first.dst, path.dst);
            let routed = stamp.id != 0 && before.ttl != stamp.ttl;
            let keeps_an_end = first.src == path.src || first.dst == path.dst;
            first != path && ((aliased && (routed || !same_hosts)) || (routed && keeps_an_end))
        });
        let Some((first, before, hops)) = earlier else {
            self.packets.insert(key, time, (path, stamp, 0));
            return false;
        };
        *hops = hops.saturating_add(1);
        let (first, hops) = ((*first, *before), *hops);
        self.learn(first, (path, stamp), hops, false);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(src: Host, dst: Host) -> Path {
        Path { src: Endpoint { host: src, port: 5060 }, dst: Endpoint { host: dst, port: 5060 } }
    }

    #[test]
    fn a_flow_is_named_by_its_real_ends_both_ways() {
        let mut translations = Translations::new(true, false, 1000);
        let stamp = |ttl| Stamp { id: 7, ttl };
        translations.learn((path(1, 2), stamp(64)), (path(3, 4), stamp(63)), 1, true);
        assert_eq!(translations.real(path(1, 2)), path(1, 4));
        assert_eq!(translations.real(path(4, 3)), path(4, 1));
        assert_eq!(translations.real(path(9, 2)), path(9, 4));
    }

    #[test]
    fn a_relay_is_no_translation_even_with_an_equal_id() {
        let mut translations = Translations::new(true, true, 1000);
        assert!(!translations.is_second_sighting(5, path(1, 2), Stamp { id: 7, ttl: 63 }, 0));
        assert!(!translations.is_second_sighting(5, path(2, 3), Stamp { id: 7, ttl: 64 }, 1));
        assert!(translations.is_second_sighting(5, path(8, 3), Stamp { id: 7, ttl: 63 }, 2));
    }
}
