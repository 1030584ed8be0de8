//! One file merged from two hosts whose clocks differ holds each shared packet twice, too far apart for a
//! mirror's copy. A first reading measures how far, and a second leaves the later packets out.

use super::ip::Ip;
use super::recent::Recent;
use crate::hash::{digest, digest_text};
use crate::time::{MILLISECOND, Nanos, SECOND};

const MOST_SAMPLES: usize = 1 << 12;
const FEWEST_TWINS: usize = 6;
/// How far from the median the lag of one packet may be, for queues on its way.
const SCATTER: Nanos = 100 * MILLISECOND;
/// Packets are remembered for the lag, so it must be bounded.
const LONGEST_LAG: Nanos = 60 * SECOND;

/// The messages of some calls, each as a digest, its IP id, its time and its call.
#[derive(Default)]
pub struct LagSamples {
    kept: Vec<(u64, u16, Nanos, u64)>,
    halvings: u32,
}

impl LagSamples {
    /// `call` is a digest of the Call-ID. Without an id, a copy cannot be told from a retransmission.
    #[inline]
    pub fn add(&mut self, call: u64, message: u64, ip_id: u16, time: Nanos) {
        if call.leading_zeros() >= self.halvings && ip_id != 0 {
            self.kept.push((message, ip_id, time, call));
            if self.kept.len() >= MOST_SAMPLES {
                self.halvings += 1;
                self.kept.retain(|&(.., call)| call.leading_zeros() >= self.halvings);
            }
        }
    }

    pub fn lag(mut self) -> Option<Nanos> {
        self.kept.sort_unstable();
        let twins = self.kept.windows(2).filter(|pair| (pair[0].0, pair[0].1) == (pair[1].0, pair[1].1));
        let mut lags: Vec<_> = twins.map(|pair| (pair[1].2 - pair[0].2, pair[0].1)).collect();
        lags.sort_unstable();
        let &(median, some_id) = lags.get(lags.len() / 2)?;
        lags.retain(|(lag, _)| (lag - median).abs() <= SCATTER);
        // Some stacks give every packet one id.
        let varied = 2 * lags.iter().filter(|&&(_, id)| id != some_id).count() > lags.len();
        let many = lags.len() >= FEWEST_TWINS.max(self.kept.len() / 10);
        (varied && many && (SCATTER / 2..=LONGEST_LAG).contains(&median)).then_some(median)
    }
}

pub struct LateCopies(Recent<()>);

impl LateCopies {
    pub fn new(lag: Nanos) -> Self {
        Self(Recent::new(lag + 2 * SCATTER))
    }

    /// Checksums are left out, since a sender's own capture is taken before its network card fills them in.
    #[inline(never)]
    pub fn is_copy(&mut self, ip: &Ip, time: Nanos) -> bool {
        let data = [ip.payload.get(..6), ip.payload.get(8..16), ip.payload.get(20..ip.payload.len().min(40))];
        let length = ip.payload.len() + ip.missing;
        let key = digest((ip.src, ip.dst, ip.id, length, data.map(|part| part.map(digest_text))));
        ip.id != 0 && self.0.get_or_insert(key, time, ()).is_some()
    }
}
