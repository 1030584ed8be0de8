//! Identities such as Call-IDs, tags and branches are compared by a 64-bit digest. With a million open at
//! once, a new one collides once in 10^13. The seed is fixed, so that every run gives the same result.

use std::hash::{BuildHasher, Hash, Hasher};

pub type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::FixedState>;

const STATE: foldhash::quality::FixedState = foldhash::quality::FixedState::with_seed(0x5170_CA90);

pub fn digest(value: impl Hash) -> u64 {
    STATE.hash_one(value)
}

/// Zero stands for absent.
pub fn digest_text(text: &[u8]) -> u64 {
    if text.is_empty() {
        return 0;
    }
    let mut hasher = STATE.build_hasher();
    hasher.write(text);
    hasher.finish()
}
