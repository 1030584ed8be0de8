//! RTP and RTCP (RFC 3550): their headers, and one source's loss and timing.

pub mod formats;
pub mod packet;
pub mod rtcp;
pub mod sequence;
pub mod source;
