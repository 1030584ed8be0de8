//! The classic pcap format.

use super::window::Window;
use super::{ByteOrder, Record, Stop};
use crate::bytes::array;
use crate::limits::RECORD_BYTES;
use crate::time::{Nanos, SECOND, instant};

const FILE_HEADER: usize = 24;
/// tcpdump's largest snap length.
const USUAL_BYTES: u32 = 256 << 10;

#[derive(Hash)]
pub struct Pcap {
    order: ByteOrder,
    tick: Nanos,
    record_header: usize,
    link: u32,
}

impl Pcap {
    pub fn recognise(magic: [u8; 4]) -> Option<Self> {
        [true, false].into_iter().find_map(|big| {
            let order = ByteOrder { big };
            let (tick, record_header) = match order.u32(&magic, 0)? {
                0xa1b2_c3d4 => (1_000, 16),
                0xa1b2_3c4d => (1, 16),
                0xa1b2_cd34 => (1_000, 24), // the "modified" format of some home routers
                _ => return None,
            };
            Some(Self { order, tick, record_header, link: 0 })
        })
    }

    pub fn read_header(&mut self, window: &mut Window) -> Result<(), Stop> {
        // The upper bits of the link type describe the frame check sequence.
        self.link = self.order.u32(window.peek(FILE_HEADER)?, 20).unwrap_or(0) & 0xffff;
        window.consume(FILE_HEADER);
        Ok(())
    }

    #[inline(always)]
    pub fn next(&mut self, window: &mut Window, record: &mut Record) -> Result<(), Stop> {
        let header: [u8; 16] = array(window.peek(self.record_header)?, 0).unwrap_or_default();
        let field = |at| self.order.u32(&header, at).unwrap_or(0);
        let (seconds, ticks, length, wire_length) = (field(0), field(4), field(8) as usize, field(12));
        if length > RECORD_BYTES || (length == 0 && wire_length == 0) {
            return self.not_a_record(window, length, record);
        }
        let time = instant((Nanos::from(seconds) * SECOND + Nanos::from(ticks) * self.tick).into());
        window.peek(self.record_header + length)?;
        let start = window.consume(self.record_header + length) + self.record_header;
        *record = Record { time, link: self.link, wire_length, start, length };
        Ok(())
    }

    pub fn record_at(&self, bytes: &[u8]) -> Option<(usize, u32)> {
        let [seconds, ticks, length, wire_length] = [0, 4, 8, 12].map(|at| self.order.u32(bytes, at));
        let fits = Nanos::from(ticks?) * self.tick < SECOND && length? > 0 && length <= wire_length;
        (fits && wire_length? <= USUAL_BYTES).then_some((self.record_header + length? as usize, seconds?))
    }

    /// `cat *.pcap` leaves a file header between records. Anything else is damage.
    #[cold]
    fn not_a_record(&mut self, window: &mut Window, length: usize, record: &mut Record) -> Result<(), Stop> {
        let mut joined = false;
        while let Some(next_file) = array(window.peek(4)?, 0).and_then(Self::recognise) {
            *self = next_file;
            self.read_header(window)?;
            joined = true;
        }
        match length {
            _ if joined => self.next(window, record),
            0 => Err(Stop::Damaged("zeros follow, as after a crash or a full disk".into())),
            _ => Err(Stop::Damaged(format!(
                "a record claims {length} bytes, over the limit of {RECORD_BYTES}"
            ))),
        }
    }
}
