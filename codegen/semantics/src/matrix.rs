//! Operations on matrices that are spread over the lanes of a wave: products, transposing loads and swaps of rows.
//!
//! The emulator and the IR interpreter both run these. They work on plain numbers only, since no rule builds a product.

mod element;
mod layout;
mod product;
mod transpose;

pub use product::Product;
pub use transpose::{Transposition, swap_rows};

use crate::concrete::each;
use crate::wave::{LANES, Lanes};

/// One register, in every lane.
pub type Row = [u32; LANES];

/// Consecutive registers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tuple {
    /// What they hold.
    pub bits: Vec<Row>,
    /// A set bit for each bit that is poison. Rows past its end have none.
    pub poison: Vec<Row>,
}

impl Tuple {
    /// Registers that hold no poison.
    pub fn new(bits: Vec<Row>) -> Self {
        Self { bits, poison: Vec::new() }
    }

    /// `width` bits of a lane from bit `at` on, at most 64, unless one of them is poison.
    pub fn get(&self, lane: usize, at: usize, width: usize) -> Option<u64> {
        let read = |rows: &[Row]| {
            let spanned = rows.iter().take((at + width).div_ceil(32)).skip(at / 32);
            (spanned.rfold(0, |high, row| high << 32 | u128::from(row[lane])) >> (at % 32)) as u64 & ones(width)
        };
        (self.poison.is_empty() || read(&self.poison) == 0).then(|| read(&self.bits))
    }

    /// Such bits in every lane, and the lanes in which one of them is poison.
    #[inline(always)]
    fn get_all(&self, at: usize, width: usize) -> (Lanes, u64) {
        let poison = if self.poison.is_empty() { 0 } else { mask_of(&extract(&self.poison, at, width)) };
        (extract(&self.bits, at, width), poison)
    }

    /// Sets such bits in the lanes of `mask`, and makes them poison in those of `poison`.
    #[inline(always)]
    fn set_all(&mut self, mask: u64, at: usize, width: usize, values: &Lanes, poison: u64) {
        let is_plain = poison == 0 && self.poison.is_empty() && at % 32 + width <= 32;
        if is_plain && let Some(row) = self.bits.get_mut(at / 32) {
            for (lane, (own, value)) in row.iter_mut().zip(values).enumerate() {
                let field = if mask >> lane & 1 != 0 { (ones(width) as u32) << (at % 32) } else { 0 };
                *own = *own & !field | (*value as u32) << (at % 32) & field;
            }
            return;
        }
        for lane in (0..LANES).filter(|lane| mask >> lane & 1 != 0) {
            self.set(lane, at, width, (poison >> lane & 1 == 0).then_some(values[lane]));
        }
    }

    /// Sets such bits, or with no value makes them poison. The tuple grows to hold them.
    pub fn set(&mut self, lane: usize, at: usize, width: usize, value: Option<u64>) {
        let write = |rows: &mut Vec<Row>, bits: u64| {
            let end = (at + width).div_ceil(32);
            rows.resize(end.max(rows.len()), [0; LANES]);
            let [mut mask, mut bits] = [ones(width), bits & ones(width)].map(|word| u128::from(word) << (at % 32));
            for row in &mut rows[at / 32..end] {
                row[lane] = row[lane] & !mask as u32 | bits as u32;
                (mask, bits) = (mask >> 32, bits >> 32);
            }
        };
        write(&mut self.bits, value.unwrap_or(0));
        if value.is_none() || !self.poison.is_empty() {
            write(&mut self.poison, if value.is_none() { u64::MAX } else { 0 });
        }
    }
}

/// `width` bits of each lane from bit `at` on, which span two rows at most.
#[inline(always)]
fn extract(rows: &[Row], at: usize, width: usize) -> Lanes {
    let [low, high] = [0, 1].map(|next| rows.get(at / 32 + next).unwrap_or(&[0; LANES]));
    if at % 32 + width <= 32 {
        return each(|lane| (low[lane] >> (at % 32) & ones(width) as u32).into());
    }
    each(|lane| (u64::from(low[lane]) | u64::from(high[lane]) << 32) >> (at % 32) & ones(width))
}

/// The lanes that are not 0.
fn mask_of(lanes: &Lanes) -> u64 {
    lanes.iter().rfold(0, |mask, &bits| mask << 1 | u64::from(bits != 0))
}

#[inline(always)]
fn ones(width: usize) -> u64 {
    u64::MAX >> (64 - width)
}
