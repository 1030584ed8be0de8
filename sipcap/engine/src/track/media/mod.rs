//! Media. It knows a call by its key and by what the tracker tells of it, and nothing of SIP's state.

pub mod audio;
mod claims;
mod negotiation;
mod neighbours;
pub mod session;
pub mod stream;
pub mod streams;
