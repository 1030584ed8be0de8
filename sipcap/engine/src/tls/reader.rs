//! Keeps one direction's keys in step with its records. A record's number is not sent, so after a hole it is
//! found by trying those that the hole had room for; only the right one authenticates.

use super::keys::Keys;
use super::records::Record;
use crate::limits::TLS_RECORDS_IN_A_HOLE;

/// A header, a content type and a tag.
const SHORTEST_RECORD: usize = 22;
/// After so many searches in a row have failed, the key is wrong, or too much was lost.
const SEARCHES: u8 = 8;

pub struct Reader {
    keys: Keys,
    sequence: u64,
    /// How many records may have passed since the last that was opened.
    uncertainty: u64,
    failed_searches: u8,
}

impl Reader {
    /// `lost` bytes of the stream may have been records under these keys.
    pub fn new(keys: Keys, lost: usize) -> Box<Self> {
        let mut reader = Box::new(Self { keys, sequence: 0, uncertainty: 0, failed_searches: 0 });
        reader.pass_over(lost.div_ceil(SHORTEST_RECORD));
        reader
    }

    pub fn pass_over(&mut self, records: usize) {
        self.uncertainty = (self.uncertainty + records as u64).min(TLS_RECORDS_IN_A_HOLE);
    }

    pub fn update_keys(&mut self) {
        if let Some(keys) = self.keys.updated() {
            (self.keys, self.sequence) = (keys, 0);
        }
    }

    /// Leaves the record's content in `plain`, and gives its type.
    pub fn open(&mut self, record: &Record, plain: &mut Vec<u8>) -> Option<u8> {
        self.pass_over(record.lost_before.div_ceil(SHORTEST_RECORD));
        let reach = if self.failed_searches < SEARCHES { self.uncertainty } else { 0 };
        let mut search = |keys: &Keys, from: u64| {
            (from..=from + reach).find_map(|number| Some((number, keys.open(record, number, plain)?)))
        };
        let mut found = search(&self.keys, self.sequence);
        // What was lost may have been a KeyUpdate.
        if found.is_none()
            && reach > 0
            && let Some(next) = self.keys.updated()
        {
            found = search(&next, 0).inspect(|_| self.keys = next);
        }
        let Some((number, kind)) = found else {
            self.failed_searches += u8::from(reach > 0);
            return None;
        };
        (self.sequence, self.uncertainty, self.failed_searches) = (number + 1, 0, 0);
        Some(kind)
    }
}
