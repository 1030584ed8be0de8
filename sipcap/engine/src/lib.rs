//! One pass over a capture, giving tables of facts. What they mean is decided in Python.
//!
//! `capture` reads packets, `decode` turns them into SIP and RTP events with the parsers of `net`, `sip`
//! and `rtp`, `clock` takes steps of the capturing host's clock out of their times, and `track` follows
//! transactions, calls and streams. `pipeline` runs them side by side, and `part` on one part of a capture.
//! No input may cause a panic: bad bytes are counted, or are an [`error::Error`].

mod bytes;
mod cache;
pub mod capture;
pub mod clock;
mod codes;
pub mod columns;
pub mod decode;
pub mod error;
pub mod extract;
mod hash;
pub mod limits;
mod memory;
pub mod net;
pub mod part;
pub mod partition;
pub mod pipeline;
#[cfg(feature = "python")]
mod python;
mod rtp;
pub mod seam;
pub mod seam_check;
mod sip;
pub mod table_file;
pub mod tables;
pub mod time;
pub mod tls;
pub mod track;
