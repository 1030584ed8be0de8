//! One direction's keys, and the opening of a record with them.

use aes::cipher::block_padding::NoPadding;
use aes::cipher::{BlockModeDecrypt, KeyIvInit};
use ring::{aead, hkdf, hmac};

use super::hello::{Random, ServerHello};
use super::keylog::Secret;
use super::records::Record;
use super::suites::{Cipher, Suite};

const BLOCK: usize = 16;
const TAG: usize = 16;

pub enum Keys {
    Tls13 {
        key: aead::LessSafeKey,
        iv: [u8; 12],
        secret: Secret,
        suite: Suite,
    },
    /// AES-GCM sends the last 8 bytes of its nonce (RFC 5288 §3); ChaCha20 sends none (RFC 7905 §2).
    Aead {
        key: aead::LessSafeKey,
        iv: [u8; 12],
        explicit: usize,
    },
    Cbc {
        key: Vec<u8>,
        mac: hmac::Key,
        encrypt_then_mac: bool,
    },
}

impl Keys {
    /// RFC 8446 §7.3. None for a secret of another length than the suite's, as on a half-written line.
    pub fn for_tls13(suite: Suite, secret: Secret) -> Option<Self> {
        let Cipher::Aead(algorithm) = suite.cipher else { return None };
        let (mut key, mut iv) = ([0; 32], [0; 12]);
        let key = &mut key[..algorithm.key_len()];
        expand_label(suite, &secret, b"key", key)?;
        expand_label(suite, &secret, b"iv", &mut iv)?;
        Some(Self::Tls13 { key: aead_key(algorithm, key)?, iv, secret, suite })
    }

    /// RFC 5246 §6.3. `side` is 0 for the client and 1 for the server.
    pub fn for_tls12(
        suite: Suite,
        master: Secret,
        client: &Random,
        server: &ServerHello,
        side: usize,
    ) -> Option<Self> {
        let (mac_bytes, key_bytes, iv_bytes) = match suite.cipher {
            Cipher::Aead(algorithm) if algorithm == &aead::CHACHA20_POLY1305 => (0, 32, 12),
            Cipher::Aead(algorithm) => (0, algorithm.key_len(), 4),
            Cipher::Cbc { key_bytes, mac } => (mac.digest_algorithm().output_len(), key_bytes, 0),
        };
        let seed = [b"key expansion", &server.random[..], &client[..]].concat();
        let block = key_block(suite, master.bytes(), &seed, 2 * (mac_bytes + key_bytes + iv_bytes));
        let own = |at: usize, length: usize| &block[at + side * length..][..length];
        let key = own(2 * mac_bytes, key_bytes);
        Some(match suite.cipher {
            Cipher::Aead(algorithm) => {
                let mut iv = [0; 12];
                iv[..iv_bytes].copy_from_slice(own(2 * key_bytes, iv_bytes));
                Self::Aead { key: aead_key(algorithm, key)?, iv, explicit: 12 - iv_bytes }
            }
            Cipher::Cbc { mac, .. } => Self::Cbc {
                key: key.to_vec(),
                mac: hmac::Key::new(mac, own(0, mac_bytes)),
                encrypt_then_mac: server.encrypt_then_mac,
            },
        })
    }

    /// The keys after a KeyUpdate (RFC 8446 §7.2).
    pub fn updated(&self) -> Option<Self> {
        let Self::Tls13 { secret, suite, .. } = self else { return None };
        let mut next = *secret;
        expand_label(*suite, secret, b"traffic upd", next.bytes_mut())?;
        Self::for_tls13(*suite, next)
    }

    /// Leaves the record's content in `plain`, and gives its type. None unless the record is authentic.
    pub fn open(&self, record: &Record, sequence: u64, plain: &mut Vec<u8>) -> Option<u8> {
        let (Record { header, body, .. }, kind) = (*record, record.header[0]);
        // What TLS 1.2 authenticates beside the content (RFC 5246 §6.2.3.3).
        let described = |length: usize| {
            let mut data = [0; 13];
            data[..8].copy_from_slice(&sequence.to_be_bytes());
            data[8..11].copy_from_slice(&header[..3]);
            data[11..].copy_from_slice(&(length as u16).to_be_bytes());
            data
        };
        match self {
            Self::Tls13 { key, iv, .. } => {
                open_aead(key, nonce(iv, sequence.to_be_bytes()), &header, body, plain)?;
                // The content, its type, then zeros (RFC 8446 §5.2).
                plain.truncate(plain.iter().rposition(|&byte| byte != 0)? + 1);
                return plain.pop();
            }
            Self::Aead { key, iv, explicit } => {
                let (sent, sealed) = body.split_at_checked(*explicit)?;
                let nonce = nonce(iv, sent.try_into().unwrap_or(sequence.to_be_bytes()));
                open_aead(key, nonce, &described(sealed.len().checked_sub(TAG)?), sealed, plain)?;
            }
            Self::Cbc { key, mac, encrypt_then_mac } => {
                let without_mac = |data: &[u8]| {
                    let length = data.len().checked_sub(mac.algorithm().digest_algorithm().output_len())?;
                    let mut context = hmac::Context::with_key(mac);
                    context.update(&described(length));
                    context.update(&data[..length]);
                    (context.sign().as_ref() == &data[length..]).then_some(length)
                };
                if *encrypt_then_mac {
                    open_cbc(key, &body[..without_mac(body)?], plain)?; // RFC 7366 §3
                } else {
                    open_cbc(key, body, plain)?;
                    plain.truncate(without_mac(plain)?);
                }
            }
        }
        Some(kind)
    }
}

fn aead_key(algorithm: &'static aead::Algorithm, key: &[u8]) -> Option<aead::LessSafeKey> {
    aead::UnboundKey::new(algorithm, key).ok().map(aead::LessSafeKey::new)
}

fn nonce(iv: &[u8; 12], counter: [u8; 8]) -> aead::Nonce {
    let mut nonce = *iv;
    nonce[4..].iter_mut().zip(counter).for_each(|(byte, count)| *byte ^= count);
    aead::Nonce::assume_unique_for_key(nonce)
}

fn open_aead(
    key: &aead::LessSafeKey,
    nonce: aead::Nonce,
    beside: &[u8],
    sealed: &[u8],
    plain: &mut Vec<u8>,
) -> Option<()> {
    sealed.clone_into(plain);
    let length = key.open_in_place(nonce, aead::Aad::from(beside), plain).ok()?.len();
    plain.truncate(length);
    Some(())
}

/// An IV, then blocks whose last byte counts the padding before it (RFC 5246 §6.2.3.2).
fn open_cbc(key: &[u8], body: &[u8], plain: &mut Vec<u8>) -> Option<()> {
    let (iv, blocks) = body.split_at_checked(BLOCK)?;
    blocks.clone_into(plain);
    let decrypted = if key.len() == 16 {
        cbc::Decryptor::<aes::Aes128>::new_from_slices(key, iv).ok()?.decrypt_padded::<NoPadding>(plain)
    } else {
        cbc::Decryptor::<aes::Aes256>::new_from_slices(key, iv).ok()?.decrypt_padded::<NoPadding>(plain)
    };
    let padding = usize::from(*decrypted.ok()?.last()?);
    plain.truncate(plain.len().checked_sub(padding + 1)?);
    Some(())
}

/// HKDF-Expand-Label without a context (RFC 8446 §7.1).
fn expand_label(suite: Suite, secret: &Secret, label: &[u8], output: &mut [u8]) -> Option<()> {
    struct Length(usize);
    impl hkdf::KeyType for Length {
        fn len(&self) -> usize {
            self.0
        }
    }
    if secret.bytes().len() != hkdf::KeyType::len(&suite.hash) {
        return None;
    }
    let info: [&[u8]; 4] = [&[0, output.len() as u8, 6 + label.len() as u8], b"tls13 ", label, &[0]];
    let key = hkdf::Prk::new_less_safe(suite.hash, secret.bytes());
    key.expand(&info, Length(output.len())).ok()?.fill(output).ok()
}

/// At least `length` bytes of TLS 1.2's chain of HMACs (RFC 5246 §5).
fn key_block(suite: Suite, master: &[u8], seed: &[u8], length: usize) -> Vec<u8> {
    let key = hmac::Key::new(suite.hash.hmac_algorithm(), master);
    let (mut link, mut block) = (hmac::sign(&key, seed), Vec::new());
    while block.len() < length {
        block.extend_from_slice(hmac::sign(&key, &[link.as_ref(), seed].concat()).as_ref());
        link = hmac::sign(&key, link.as_ref());
    }
    block
}
