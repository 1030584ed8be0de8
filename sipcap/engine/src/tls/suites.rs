//! The cipher suites that can be decrypted, by their numbers and names at IANA.

use ring::{aead, hkdf, hmac};

#[derive(Clone, Copy)]
pub enum Cipher {
    Aead(&'static aead::Algorithm),
    Cbc { key_bytes: usize, mac: hmac::Algorithm },
}

#[derive(Clone, Copy)]
pub struct Suite {
    pub cipher: Cipher,
    /// The hash of the key schedule.
    pub hash: hkdf::Algorithm,
}

const NAMES: &[(u16, &str)] = &[
    (0x002f, "TLS_RSA_WITH_AES_128_CBC_SHA"),
    (0x0033, "TLS_DHE_RSA_WITH_AES_128_CBC_SHA"),
    (0x0035, "TLS_RSA_WITH_AES_256_CBC_SHA"),
    (0x0039, "TLS_DHE_RSA_WITH_AES_256_CBC_SHA"),
    (0x003c, "TLS_RSA_WITH_AES_128_CBC_SHA256"),
    (0x003d, "TLS_RSA_WITH_AES_256_CBC_SHA256"),
    (0x0067, "TLS_DHE_RSA_WITH_AES_128_CBC_SHA256"),
    (0x006b, "TLS_DHE_RSA_WITH_AES_256_CBC_SHA256"),
    (0x009c, "TLS_RSA_WITH_AES_128_GCM_SHA256"),
    (0x009d, "TLS_RSA_WITH_AES_256_GCM_SHA384"),
    (0x009e, "TLS_DHE_RSA_WITH_AES_128_GCM_SHA256"),
    (0x009f, "TLS_DHE_RSA_WITH_AES_256_GCM_SHA384"),
    (0x1301, "TLS_AES_128_GCM_SHA256"),
    (0x1302, "TLS_AES_256_GCM_SHA384"),
    (0x1303, "TLS_CHACHA20_POLY1305_SHA256"),
    (0xc009, "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA"),
    (0xc00a, "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA"),
    (0xc013, "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA"),
    (0xc014, "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA"),
    (0xc023, "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256"),
    (0xc024, "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA384"),
    (0xc027, "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256"),
    (0xc028, "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA384"),
    (0xc02b, "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"),
    (0xc02c, "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"),
    (0xc02f, "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"),
    (0xc030, "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"),
    (0xcca8, "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256"),
    (0xcca9, "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256"),
    (0xccaa, "TLS_DHE_RSA_WITH_CHACHA20_POLY1305_SHA256"),
];

pub fn name(number: u16) -> Option<&'static str> {
    NAMES.iter().find(|(known, _)| *known == number).map(|(_, name)| *name)
}

impl Suite {
    /// A suite's name ends in its cipher and its hash.
    pub fn of(number: u16) -> Option<Self> {
        let (rest, hash) = name(number)?.rsplit_once('_')?;
        let (mac, hash) = match hash {
            "SHA" => (hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, hkdf::HKDF_SHA256),
            "SHA256" => (hmac::HMAC_SHA256, hkdf::HKDF_SHA256),
            _ => (hmac::HMAC_SHA384, hkdf::HKDF_SHA384),
        };
        let cipher = match &rest[rest.len() - 7..] {
            "128_GCM" => Cipher::Aead(&aead::AES_128_GCM),
            "256_GCM" => Cipher::Aead(&aead::AES_256_GCM),
            "128_CBC" => Cipher::Cbc { key_bytes: 16, mac },
            "256_CBC" => Cipher::Cbc { key_bytes: 32, mac },
            _ => Cipher::Aead(&aead::CHACHA20_POLY1305),
        };
        Some(Self { cipher, hash })
    }
}
