//! Input that cannot be analysed at all. Lesser damage is counted and reported instead.

use std::fmt;

#[derive(Debug)]
pub struct Error {
    message: String,
    /// The file ended too soon, which among other files is only worth a warning.
    pub cut_short: bool,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), cut_short: false }
    }

    pub fn in_file(name: &str, cause: impl fmt::Display) -> Self {
        Self::new(format!("{name}: {cause}"))
    }

    pub fn cut_short(name: &str) -> Self {
        Self {
            cut_short: true,
            ..Self::in_file(name, "is cut short before its first packet. Copy the capture again.")
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
