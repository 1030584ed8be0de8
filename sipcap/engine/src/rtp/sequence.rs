//! Loss, duplicates and reordering from sequence numbers (RFC 3550 A.1, A.3).

const MAX_DROPOUT: u16 = 3000;
const MAX_MISORDER: u16 = 100;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Order {
    /// By this many numbers.
    Ahead(u16),
    Late,
    Duplicate,
    /// Too far to place. If its successor follows, the source has restarted.
    Jump,
}

#[derive(Default)]
pub struct Sequence {
    /// Extended numbers of this run.
    lowest: i64,
    highest: i64,
    /// Bit n: `highest - n` was received.
    seen: u128,
    received: i64,
    lost_in_earlier_runs: i64,
}

impl Sequence {
    /// Starts a run. The losses of earlier ones still count.
    pub fn restart(&mut self, number: u16) {
        let lost_in_earlier_runs = self.lost();
        *self = Self {
            lowest: number.into(),
            highest: number.into(),
            seen: 1,
            received: 1,
            lost_in_earlier_runs,
        };
    }

    pub fn lost(&self) -> i64 {
        let expected = if self.received == 0 { 0 } else { self.highest - self.lowest + 1 };
        self.lost_in_earlier_runs + expected - self.received
    }

    pub fn expected_next(&self) -> u16 {
        (self.highest + 1) as u16
    }

    pub fn classify(&self, number: u16) -> Order {
        let ahead = number.wrapping_sub(self.highest as u16);
        match ahead.wrapping_neg() {
            behind if behind < MAX_MISORDER && self.seen >> behind & 1 == 1 => Order::Duplicate,
            behind if behind < MAX_MISORDER => Order::Late,
            _ if ahead < MAX_DROPOUT => Order::Ahead(ahead),
            _ => Order::Jump,
        }
    }

    /// For a number that is ahead or late.
    pub fn receive(&mut self, number: u16) {
        let ahead = i64::from(number.wrapping_sub(self.highest as u16) as i16);
        self.received += 1;
        if ahead > 0 {
            self.seen = self.seen.checked_shl(ahead as u32).unwrap_or(0) | 1;
            self.highest += ahead;
        } else {
            self.seen |= 1 << -ahead;
            self.lowest = self.lowest.min(self.highest + ahead);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reordering_across_the_wrap_is_not_loss() {
        let mut sequence = Sequence::default();
        sequence.restart(0);
        for number in [65535, 2, 1] {
            sequence.receive(number);
        }
        assert_eq!((sequence.lost(), sequence.classify(65535)), (0, Order::Duplicate));
        sequence.receive(5);
        assert_eq!((sequence.lost(), sequence.classify(4)), (2, Order::Late));
    }
}
