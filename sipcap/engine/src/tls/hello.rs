//! ClientHello and ServerHello (RFC 8446 §4.1, RFC 5246 §7.4.1).

use crate::bytes::{array, be16};

pub const TLS_1_2: u16 = 0x0303;
pub const TLS_1_3: u16 = 0x0304;

const ENCRYPT_THEN_MAC: u16 = 22;
const PRE_SHARED_KEY: u16 = 41;
const EARLY_DATA: u16 = 42;
const SUPPORTED_VERSIONS: u16 = 43;
/// How the random of a HelloRetryRequest begins (RFC 8446 §4.1.3).
const RETRY: [u8; 12] = [0xcf, 0x21, 0xad, 0x74, 0xe5, 0x9a, 0x61, 0x11, 0xbe, 0x1d, 0x8c, 0x02];

pub type Random = [u8; 32];

#[derive(Clone, Copy)]
pub struct ClientHello {
    pub random: Random,
    pub early_data: bool,
}

#[derive(Clone, Copy)]
pub struct ServerHello {
    pub random: Random,
    pub version: u16,
    pub suite: u16,
    pub compressed: bool,
    pub encrypt_then_mac: bool,
    pub pre_shared_key: bool,
}

impl ClientHello {
    pub fn parse(body: &[u8]) -> Option<Self> {
        let suites = after_session_id(body)?;
        let compressions = suites.get(2 + usize::from(be16(suites, 0)?)..)?;
        let extensions = compressions.get(1 + usize::from(*compressions.first()?)..)?;
        Some(Self { random: array(body, 2)?, early_data: extension(extensions, EARLY_DATA).is_some() })
    }
}

impl ServerHello {
    pub fn parse(body: &[u8]) -> Option<Self> {
        let (&[high, low, compression], extensions) = after_session_id(body)?.split_first_chunk()?;
        Some(Self {
            random: array(body, 2)?,
            version: be16(extension(extensions, SUPPORTED_VERSIONS).unwrap_or(body), 0)?,
            suite: u16::from_be_bytes([high, low]),
            compressed: compression != 0,
            encrypt_then_mac: extension(extensions, ENCRYPT_THEN_MAC).is_some(),
            pre_shared_key: extension(extensions, PRE_SHARED_KEY).is_some(),
        })
    }

    pub fn is_retry(&self) -> bool {
        self.random.starts_with(&RETRY)
    }
}

fn after_session_id(body: &[u8]) -> Option<&[u8]> {
    let length = body.get(34).filter(|&&length| length <= 32 && body[0] == 3)?;
    body.get(35 + usize::from(*length)..)
}

fn extension(list: &[u8], wanted: u16) -> Option<&[u8]> {
    let mut rest = list.get(2..)?;
    loop {
        let (value, after) = rest.get(4..)?.split_at_checked(be16(rest, 2)?.into())?;
        if be16(rest, 0)? == wanted {
            return Some(value);
        }
        rest = after;
    }
}
