//! The layers below SIP and RTP. Parsers borrow, never panic, and give None for a header cut short.

pub mod connections;
pub mod copies;
pub mod exported;
pub mod fragments;
pub mod framing;
pub mod handshakes;
pub mod hep;
pub mod ip;
pub mod late_copies;
pub mod link;
mod proxy_protocol;
pub mod recent;
pub mod sctp;
pub mod tcp;
pub mod translation;
pub mod tunnel;
mod websocket;

use std::net::{IpAddr, Ipv6Addr};

use crate::codes::coded_enum;
use crate::hash::Map;
use crate::time::Nanos;

/// An index into [`Hosts`].
pub type Host = u32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Default)]
pub struct Endpoint {
    pub host: Host,
    pub port: u16,
}

impl Endpoint {
    pub fn packed(self) -> u64 {
        u64::from(self.host) << 16 | u64::from(self.port)
    }
}

impl std::hash::Hash for Endpoint {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.packed());
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Default)]
pub struct Path {
    pub src: Endpoint,
    pub dst: Endpoint,
}

impl Path {
    pub fn reversed(self) -> Self {
        Self { src: self.dst, dst: self.src }
    }
}

coded_enum! {
    Transport {
        Udp = "udp",
        Tcp = "tcp",
        Sctp = "sctp",
        WebSocket = "ws",
        Tls = "tls",
        SecureWebSocket = "wss",
    }
}

/// When something passed, and in which frames.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arrival {
    pub time: Nanos,
    /// How long before `time` its first part passed.
    pub spread: Nanos,
    pub first_frame: u64,
    pub frame: u64,
}

impl Arrival {
    /// A whole is timed at its last part.
    pub fn joined(self, other: Self) -> Self {
        let time = self.time.max(other.time);
        Self {
            time,
            spread: time - (self.time - self.spread).min(other.time - other.spread),
            first_frame: self.first_frame.min(other.first_frame),
            frame: self.frame.max(other.frame),
        }
    }
}

/// An address as a number. IPv4 is mapped into IPv6 (RFC 4291 §2.5.5.2).
pub type Address = u128;

pub fn ipv4(octets: [u8; 4]) -> Address {
    0xffff << 32 | Address::from(u32::from_be_bytes(octets))
}

pub fn address_of(address: IpAddr) -> Address {
    match address {
        IpAddr::V4(address) => ipv4(address.octets()),
        IpAddr::V6(address) => address.into(),
    }
}

const LIKELY_HOSTS: usize = 32;

/// Numbers addresses in the order met, so that all later state is small.
#[derive(Default)]
pub struct Hosts {
    numbers: Map<Address, Host>,
    addresses: Vec<Address>,
    /// By a short hash of an address, the host last met with it. It spares most packets two look-ups.
    likely: [Option<(Address, Host)>; LIKELY_HOSTS],
}

impl Hosts {
    /// In each pair, the first address is to be read as the second.
    pub fn with_aliases(aliases: &[(IpAddr, IpAddr)]) -> Self {
        let mut hosts = Self::default();
        for &(alias, address) in aliases {
            let host = hosts.look_up(address_of(address));
            hosts.numbers.extend(host.map(|host| (address_of(alias), host)));
        }
        hosts
    }

    pub fn count(&self) -> usize {
        self.addresses.len()
    }

    #[inline(always)]
    pub fn number(&mut self, address: Address) -> Option<Host> {
        let place = ((address as u32).wrapping_mul(0x9e37_79b1) >> 24) as usize % LIKELY_HOSTS;
        if let Some((known, host)) = self.likely[place]
            && known == address
        {
            return Some(host);
        }
        let host = self.look_up(address)?;
        self.likely[place] = Some((address, host));
        Some(host)
    }

    #[inline(never)]
    fn look_up(&mut self, address: Address) -> Option<Host> {
        if let Some(&known) = self.numbers.get(&address) {
            return Some(known);
        }
        let next = self.addresses.len();
        (next < crate::limits::HOSTS).then(|| {
            self.addresses.push(address);
            self.numbers.insert(address, next as Host);
            next as Host
        })
    }

    #[inline]
    pub fn raw_address(&self, host: Host) -> Address {
        self.addresses[host as usize]
    }

    pub fn address(&self, host: Host) -> IpAddr {
        Ipv6Addr::from(self.raw_address(host)).to_canonical()
    }

    pub fn all(&self) -> impl Iterator<Item = IpAddr> {
        (0..self.addresses.len()).map(|host| self.address(host as Host))
    }
}
