//! Secrets in the SSLKEYLOGFILE format. Nothing here is `Debug`, and no error quotes a line.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use super::hello::Random;
use crate::capture::{EmbeddedSecrets, decompress};
use crate::error::Error;
use crate::hash::Map;

/// Longer lines are no key log's, even with a system log's prefix.
const LONGEST_LINE: usize = 4096;

#[derive(Clone, Copy)]
pub enum Label {
    Master,
    ClientHandshake,
    ServerHandshake,
    ClientTraffic,
    ServerTraffic,
}

const LABELS: [&str; 5] = [
    "CLIENT_RANDOM",
    "CLIENT_HANDSHAKE_TRAFFIC_SECRET",
    "SERVER_HANDSHAKE_TRAFFIC_SECRET",
    "CLIENT_TRAFFIC_SECRET_0",
    "SERVER_TRAFFIC_SECRET_0",
];

#[derive(Clone, Copy)]
pub struct Secret {
    bytes: [u8; 48],
    length: u8,
}

impl Secret {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.length.into()]
    }
}

#[derive(Default)]
pub struct KeyLog {
    secrets: Map<Random, Box<[Option<Secret>; LABELS.len()]>>,
    /// What the capture's own blocks have brought, and is not yet among `secrets`.
    pub embedded: EmbeddedSecrets,
}

/// Names a session in the tables. A client's random is sent in the clear, and this is a part of it.
pub fn session_number(random: &Random) -> u64 {
    crate::bytes::array(random, 24).map_or(0, u64::from_be_bytes)
}

impl KeyLog {
    pub fn read(paths: &[PathBuf]) -> Result<Self, Error> {
        let mut log = Self::default();
        paths.iter().try_for_each(|path| log.add_file(path))?;
        Ok(log)
    }

    pub fn find(&mut self, random: &Random, label: Label) -> Option<Secret> {
        self.add_embedded();
        self.secrets.get(random)?[label as usize]
    }

    /// A key log of these sessions alone.
    pub fn excerpt(&mut self, sessions: &[u64]) -> String {
        self.add_embedded();
        let sessions: std::collections::BTreeSet<_> = sessions.iter().collect();
        let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
        let mut lines = Vec::new();
        for (random, secrets) in
            self.secrets.iter().filter(|(one, _)| sessions.contains(&session_number(one)))
        {
            for (label, secret) in LABELS.iter().zip(secrets.iter()) {
                lines.extend(
                    secret.map(|secret| format!("{label} {} {}\n", hex(random), hex(secret.bytes()))),
                );
            }
        }
        lines.sort_unstable();
        lines.concat()
    }

    fn add_embedded(&mut self) {
        let text = self.embedded.take();
        if !text.is_empty() {
            let _ = self.add_text(&text[..]); // reading from memory cannot fail
        }
    }

    fn add_file(&mut self, path: &Path) -> Result<(), Error> {
        let text = File::open(path).and_then(|file| Ok(decompress::open(Box::new(file), false)?.0));
        let cause = match text.and_then(|text| self.add_text(text)) {
            Ok(true) => return Ok(()),
            Ok(false) => "is not a TLS key log, or has no keys in it yet. A key log is what a program writes to \
                SSLKEYLOGFILE, with lines that begin with CLIENT_RANDOM or CLIENT_TRAFFIC_SECRET_0. A certificate \
                or a private key cannot take its place."
                .into(),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                "no such key log. Check the name and the folder.".into()
            }
            Err(error) => format!("cannot be read as a key log: {error}. Check the file and its permissions."),
        };
        Err(Error::in_file(&path.display().to_string(), cause))
    }

    /// Whether any line was a key log's.
    fn add_text(&mut self, mut text: impl Read) -> io::Result<bool> {
        let (mut chunk, mut line, mut found) = (vec![0; 64 << 10], Vec::new(), false);
        loop {
            let mut rest = match text.read(&mut chunk)? {
                0 => return Ok(found | self.add_line(&mut line)),
                count => &chunk[..count],
            };
            while let Some(end) = memchr::memchr2(b'\n', b'\r', rest) {
                line.extend_from_slice(&rest[..end]);
                found |= self.add_line(&mut line);
                line.clear();
                rest = &rest[end + 1..];
            }
            line.extend_from_slice(rest);
            line.truncate(LONGEST_LINE);
        }
    }

    /// A label, a client's random and a secret, after any prefix. The format is ASCII, so the other bytes of
    /// UTF-16 or of a byte-order mark are only in the way.
    fn add_line(&mut self, line: &mut Vec<u8>) -> bool {
        if memchr::memchr(0, line).is_some() {
            line.retain(|&byte| byte != 0);
        }
        if line.iter().find(|byte| byte.is_ascii_graphic()) == Some(&b'#') {
            return false;
        }
        let mut words =
            line.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').filter(|w| !w.is_empty());
        while let Some(word) = words.next() {
            if let Some(label) = LABELS.iter().position(|label| word.eq_ignore_ascii_case(label.as_bytes())) {
                return self.add_secret(label, words.next(), words.next()).is_some();
            }
            // Labels for other purposes, such as EXPORTER_SECRET.
            if (word.ends_with(b"_SECRET") || word.starts_with(b"ECH_") || word == b"RSA")
                && words.next().is_some_and(|id| id.len() >= 16 && id.iter().all(u8::is_ascii_hexdigit))
            {
                return true;
            }
        }
        false
    }

    /// None unless the random is whole. A secret that is not is passed over.
    fn add_secret(&mut self, label: usize, random: Option<&[u8]>, digits: Option<&[u8]>) -> Option<()> {
        let (mut client, digits) = (Random::default(), digits.unwrap_or_default());
        from_hex(random?, &mut client)?;
        let mut secret = Secret { bytes: [0; 48], length: 48 };
        if digits.len() == 64 && label != Label::Master as usize {
            secret.length = 32;
        }
        if from_hex(digits, secret.bytes_mut()).is_some() {
            let known = &mut self.secrets.entry(client).or_default()[label];
            // The first two thirds of a long secret look like a short one.
            *known = known.filter(|known| known.length > secret.length).or(Some(secret));
        }
        Some(())
    }
}

fn from_hex(digits: &[u8], bytes: &mut [u8]) -> Option<()> {
    // Without branches, which random digits would defeat.
    let value = |digit: u8| (digit & 0x0f) + 9 * (digit >> 6);
    let is_hex = digits.iter().fold(true, |all, digit| all & digit.is_ascii_hexdigit());
    (is_hex && digits.len() == 2 * bytes.len()).then(|| {
        for (byte, pair) in bytes.iter_mut().zip(digits.as_chunks::<2>().0) {
            *byte = value(pair[0]) << 4 | value(pair[1]);
        }
    })
}
