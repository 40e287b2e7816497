//! The arithmetic of a product. It takes one element of every lane at once, and forms the sums of a row of D together.

use multiversion::multiversion;

use super::{ADDEND, Factor, Product};
use crate::concrete::each;
use crate::matrix::element::{Element, scale};
use crate::matrix::layout::lane_of_b;
use crate::matrix::{Tuple, ones};
use crate::wave::LANES;

/// The elements of a line that share a scale.
const SCALED_TOGETHER: usize = 32;

/// The element with one number in every lane.
#[repr(C, align(64))]
struct Elements {
    values: [f64; LANES],
    poison: u64,
}

/// A or B of one block, whose lines have `SIZE` elements across.
struct Block<const SIZE: usize> {
    /// By index within a line, and then by line.
    values: Vec<[f64; SIZE]>,
    /// In the same order, where along K the elements of a sparse A belong.
    places: Vec<[usize; SIZE]>,
    /// The lines that have any poison.
    poison: u64,
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub(super) fn multiply(product: &Product, operands: &[Tuple], result: &mut Tuple) {
    match product.size {
        4 => product.multiply::<4>(operands, result),
        16 => product.multiply::<16>(operands, result),
        _ => product.multiply::<32>(operands, result),
    }
}

impl Product {
    #[inline(always)]
    fn multiply<const SIZE: usize>(&self, operands: &[Tuple], result: &mut Tuple) {
        let (bits, (shared, holder)) = (self.output.bits(), self.broadcast);
        let at = |number: usize| if self.is_replicated { 32 * number + self.output_shift } else { bits * number };
        let [negates, takes_magnitude] = self.signs[ADDEND];
        // Each with the lanes that hold an element of D.
        let mut sums = Vec::with_capacity(self.layout.per_lane);
        for number in 0..self.layout.per_lane {
            let (codes, poison) = operands[self.addend_index()].get_all(at(number), bits);
            let c = self.output.values(&codes);
            let c: [_; LANES] = each(|lane| if takes_magnitude { c[lane].abs() } else { c[lane] });
            sums.push((Elements { values: each(|lane| if negates { -c[lane] } else { c[lane] }), poison }, 0));
        }

        let (all_of_a, all_of_b) = (self.elements(0, operands), self.elements(1, operands));
        for block in 0..self.blocks {
            let a = self.block::<SIZE>(0, (block >> shared << shared) + holder, &all_of_a, operands);
            let b = self.block::<SIZE>(1, block, &all_of_b, operands);
            for row in 0..SIZE {
                // Blocks of f64 take turns row by row.
                let index = if self.output == Element::F64 { row * self.blocks + block } else { block * SIZE + row };
                let (group, number) = self.layout.place(index);
                let (sums, written) = &mut sums[number];
                self.add_row(&a, row, &b, &mut sums.values.as_chunks_mut().0[group]);
                sums.poison |= if a.poison >> row & 1 != 0 { ones(SIZE) } else { b.poison } << (group * SIZE);
                *written |= ones(SIZE) << (group * SIZE);
            }
        }
        for (number, (sums, written)) in sums.iter().enumerate() {
            let codes = self.output.round(&sums.values, self.saturates);
            result.set_all(*written, at(number), bits, &codes, sums.poison & written);
        }
    }

    /// All that the lanes hold of A for source 0, or of B for source 1, by the element's number in its lane.
    #[inline(always)]
    fn elements(&self, source: usize, operands: &[Tuple]) -> Vec<Elements> {
        let Factor { element, layout, .. } = self.factors[source];
        let mut all = Vec::with_capacity(layout.per_lane);
        for number in 0..layout.per_lane {
            let (mut codes, mut poison) = operands[source].get_all(number * element.bits(), element.bits());
            if source == 1 && self.pattern != 0 {
                codes = each(|lane| codes[lane_of_b(self.pattern, lane)]);
                poison = (0..LANES).rfold(0, |mask, lane| mask << 1 | poison >> lane_of_b(self.pattern, lane) & 1);
            }
            let (values, negates) = (element.values(&codes), self.signs[source][number % 2]);
            all.push(Elements { values: each(|lane| if negates { -values[lane] } else { values[lane] }), poison });
        }
        all
    }

    #[inline(always)]
    fn block<const SIZE: usize>(
        &self,
        source: usize,
        block: usize,
        all: &[Elements],
        operands: &[Tuple],
    ) -> Block<SIZE> {
        let Factor { length, layout, scale_byte, .. } = self.factors[source];
        let mut own = Block { values: Vec::with_capacity(length), places: Vec::new(), poison: 0 };
        for index in 0..length {
            let (group, number) = layout.place(index);
            let part = group * self.blocks + block;
            let mut values: [_; SIZE] = all[number].values.as_chunks().0[part];
            own.poison |= all[number].poison >> (part * SIZE) & ones(SIZE);
            let mut of_lines = |operand: usize, part: usize, at, width| -> [_; SIZE] {
                let (codes, poison) = operands[operand].get_all(at, width);
                own.poison |= poison >> (part * SIZE) & ones(SIZE);
                codes.as_chunks().0[part]
            };
            if let Some(byte) = scale_byte {
                let scales = of_lines(ADDEND + 1 + source, index / SCALED_TOGETHER, 8 * byte, 8);
                values = each(|line| values[line] * scale(scales[line]));
            }
            if let Some(first) = self.first_index.filter(|_| source == 0) {
                let places = of_lines(2, part, first + 2 * number, 2).map(|place| index / 2 * 4 + place as usize);
                own.places.push(places);
            }
            own.values.push(values);
        }
        own
    }

    /// Adds the products of a row of A with every column of B, in the order of the row's elements.
    #[inline(always)]
    fn add_row<const SIZE: usize>(&self, a: &Block<SIZE>, row: usize, b: &Block<SIZE>, result: &mut [f64; SIZE]) {
        let mut sums = *result;
        let term = |index: usize| (a.values[index][row], &b.values[a.places.get(index).map_or(index, |it| it[row])]);
        if self.output == Element::F64 {
            for (a, b) in (0..a.values.len()).map(term) {
                sums = each(|column| a.mul_add(b[column], sums[column]));
            }
        } else {
            // Narrower products are exact as they are.
            for (a, b) in (0..a.values.len()).map(term) {
                sums = each(|column| sums[column] + a * b[column]);
            }
        }
        *result = sums;
    }
}
