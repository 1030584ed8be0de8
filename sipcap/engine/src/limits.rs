//! Bounds on memory and work. docs/captures.md states them for users.

pub const RECORD_BYTES: usize = 16 << 20;
/// Files that stay open while they overlap in time. Others are opened anew for each read.
pub const OPEN_FILES: usize = 16;
pub const INTERFACES: usize = 65_536;
/// IP headers in one packet.
pub const TUNNEL_DEPTH: u8 = 8;
pub const SIP_MESSAGE_BYTES: usize = 1 << 20;
/// All the fragments that wait for the rest of their datagram.
pub const FRAGMENT_BYTES: usize = 64 << 20;
/// What waits behind a hole in one TCP direction.
pub const TCP_HOLE_BYTES: usize = 8 << 20;
/// What all TCP and SCTP flows hold together.
pub const STREAM_BYTES: usize = 256 << 20;
/// TLS records that may be lost at once, with reading going on after them.
pub const TLS_RECORDS_IN_A_HOLE: u64 = 16_384;
pub const TLS_HANDSHAKE_BYTES: usize = 256 << 10;
/// The key logs inside one capture, while they wait to be read.
pub const EMBEDDED_KEY_BYTES: usize = 1 << 30;
pub const FLOWS: usize = 1_000_000;
/// Paths whose real ends are remembered, in each of two generations.
pub const TRANSLATED_FLOWS: usize = 500_000;
/// Pairs of addresses known to be one host's.
pub const ALIASES: usize = 10_000;
pub const HOSTS: usize = 4_000_000;
/// Distinct sets of `a=rtpmap` lines.
pub const FORMAT_LISTS: usize = 20_000;
/// Distinct methods.
pub const NAMES: usize = 1_000;
pub const OPEN_TRANSACTIONS: usize = 4_000_000;
pub const OPEN_CALLS: usize = 2_000_000;
pub const LEGS_IN_A_CALL: usize = 200;
pub const OPEN_STREAMS: usize = 1_000_000;
/// UDP flows that look like RTP and are not yet believed.
pub const CANDIDATE_STREAMS: usize = 200_000;
