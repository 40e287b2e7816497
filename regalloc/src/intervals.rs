//! Numbers for intervals, such that two which overlap never share one.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Hands out as few numbers as there are intervals that overlap at one point.
#[derive(Default)]
pub(crate) struct Numbering {
    /// Every number so far, with the end of its latest interval.
    ends: BinaryHeap<Reverse<(u32, u32)>>,
}

impl Numbering {
    pub fn clear(&mut self) {
        self.ends.clear();
    }

    /// A number for `start..=end`. Intervals come in the order of their starts.
    pub fn take(&mut self, start: u32, end: u32) -> u32 {
        if let Some(mut earliest) = self.ends.peek_mut().filter(|earliest| earliest.0.0 < start) {
            earliest.0.0 = end;
            return earliest.0.1;
        }
        let number = self.count();
        self.ends.push(Reverse((end, number)));
        number
    }

    pub fn count(&self) -> u32 {
        self.ends.len() as u32
    }
}
