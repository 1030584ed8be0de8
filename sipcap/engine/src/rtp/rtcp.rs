//! Sender and receiver reports (RFC 3550 §6.4).

use crate::bytes::{be16, be32};

#[derive(Clone, Copy, Debug)]
pub enum Report {
    /// The sender of `ssrc` stamped a report with the middle 32 bits of its NTP time.
    Sent { ssrc: u32, stamp: u32 },
    /// A receiver's view of `ssrc`. `delay` is since the report with `stamp`, in 1/65536 s.
    Received { ssrc: u32, lost: i32, jitter: u32, stamp: u32, delay: u32 },
}

pub fn each_report(mut compound: &[u8], mut found: impl FnMut(Report)) -> Option<()> {
    while let [first @ 0x80..=0xbf, kind, ..] = *compound {
        let (packet, rest) = compound.split_at_checked(4 + 4 * usize::from(be16(compound, 2)?))?;
        let blocks = match kind {
            200 => {
                found(Report::Sent { ssrc: be32(packet, 4)?, stamp: be32(packet, 10)? });
                packet.get(28..)?
            }
            201 => packet.get(8..)?,
            _ => &[],
        };
        for block in blocks.chunks_exact(24).take(usize::from(first & 0x1f)) {
            found(Report::Received {
                ssrc: be32(block, 0)?,
                lost: (be32(block, 4)? as i32) << 8 >> 8, // signed 24 bits
                jitter: be32(block, 12)?,
                stamp: be32(block, 16)?,
                delay: be32(block, 20)?,
            });
        }
        compound = rest;
    }
    Some(())
}
