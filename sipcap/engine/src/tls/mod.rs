//! TLS 1.2 and 1.3, read with the secrets of a key log. The primitives are `ring`'s and RustCrypto's.
//!
//! `records` cuts a stream into records, `hello` reads what a handshake says in the clear, `keylog` finds its
//! secrets, `keys` opens one record with them, `reader` keeps one direction in step, and `session` joins them.

mod hello;
pub mod keylog;
mod keys;
mod reader;
mod records;
pub mod session;
mod suites;

pub use records::{is_tls, may_be_tls};
