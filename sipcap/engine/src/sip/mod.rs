//! SIP and SDP as real stacks write them. Parsers borrow, and read only what is used.

pub mod fields;
pub mod headers;
pub mod message;
pub mod sdp;
pub mod start_line;
