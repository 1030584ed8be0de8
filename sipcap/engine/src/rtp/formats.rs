//! What a payload type means: by `a=rtpmap`, or else by RFC 3551 §6.

use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Role {
    Media,
    ComfortNoise,
    TelephoneEvent,
}

#[derive(Clone, Debug)]
pub struct Format {
    pub payload_type: u8,
    pub name: Arc<str>,
    pub clock_hz: u32,
    pub role: Role,
    pub is_audio: bool,
}

pub type Formats = Arc<[Format]>;

impl Format {
    /// A static type keeps its standard clock, which some stacks misstate for G.722.
    pub fn mapped(payload_type: u8, name: &str, clock_hz: u32, is_audio: bool) -> Self {
        let standard = Self::standard(payload_type).filter(|format| format.name.eq_ignore_ascii_case(name));
        standard.unwrap_or_else(|| Self::new(payload_type, name, clock_hz, is_audio))
    }

    pub fn standard(payload_type: u8) -> Option<Self> {
        let (name, clock_hz) = match payload_type {
            0 => ("PCMU", 8000),
            3 => ("GSM", 8000),
            4 => ("G723", 8000),
            5 => ("DVI4", 8000),
            6 => ("DVI4", 16000),
            7 => ("LPC", 8000),
            8 => ("PCMA", 8000),
            9 => ("G722", 8000), // although it samples at 16 kHz (§4.5.2)
            10 | 11 => ("L16", 44100),
            12 => ("QCELP", 8000),
            13 | 19 => ("CN", 8000),
            14 => ("MPA", 90000),
            15 => ("G728", 8000),
            16 => ("DVI4", 11025),
            17 => ("DVI4", 22050),
            18 => ("G729", 8000),
            25 => ("CelB", 90000),
            26 => ("JPEG", 90000),
            28 => ("nv", 90000),
            31 => ("H261", 90000),
            32 => ("MPV", 90000),
            33 => ("MP2T", 90000),
            34 => ("H263", 90000),
            _ => return None,
        };
        Some(Self::new(payload_type, name, clock_hz, payload_type < 25))
    }

    fn new(payload_type: u8, name: &str, clock_hz: u32, is_audio: bool) -> Self {
        let role = match name.to_ascii_lowercase().as_str() {
            "cn" => Role::ComfortNoise,
            "telephone-event" | "x-nse" => Role::TelephoneEvent,
            _ => Role::Media,
        };
        Self { payload_type, name: name.into(), clock_hz, role, is_audio }
    }
}
