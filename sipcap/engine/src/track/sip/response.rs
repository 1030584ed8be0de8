//! A response, and what its status asks of the client.

use crate::time::Nanos;

#[derive(Clone, Copy)]
pub struct Response {
    pub time: Nanos,
    pub frame: u64,
    pub status: u16,
    pub to_tag: u64,
}

impl Response {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn is_challenge(&self) -> bool {
        matches!(self.status, 401 | 402 | 407)
    }

    pub fn is_redirect(&self) -> bool {
        (300..400).contains(&self.status)
    }

    pub fn is_server_error(&self) -> bool {
        matches!(self.status, 408 | 500..600)
    }

    pub fn invites_retry(&self) -> bool {
        self.is_challenge() || self.is_redirect()
    }

    /// Also the refusals that say what to change: RFC 3261 §8.1.3.5 and §10.2.8, RFC 3329, RFC 4028.
    pub fn allows_retry(&self) -> bool {
        self.invites_retry() || matches!(self.status, 413 | 415 | 416 | 420..=423 | 488 | 494)
    }

    /// In a dialog: the server has lost it or cannot serve it, and does not merely decline (RFC 5057 §5.1).
    pub fn fails_session(&self) -> bool {
        self.status == 481 || (self.is_server_error() && self.status != 501)
    }
}
