//! Formulas for the intrinsics that are a few particular instructions, or that take constants among their operands.

use wavelift_ir::{Op, Type, Value, field};
use wavelift_isa::field::OP_SEL;

use super::formula::Formula;

/// In the `:op_sel` of a lane permute: an inactive lane gives 0.
const ZERO_FILL: u64 = 2;

impl Formula<'_, '_> {
    fn constant(&self, value: Value) -> Option<u64> {
        self.parser.f.as_constant(value)
    }

    /// The scaled numerator or denominator, and whether `div.fmas` must scale back.
    pub fn scale_for_division(&mut self, [numerator, denominator, which]: [Value; 3]) -> Option<[Value; 2]> {
        let op = if self.ty == Type::F64 { Op::V_DIV_SCALE_F64 } else { Op::V_DIV_SCALE_F32 };
        let scaled = if self.constant(which)? != 0 { numerator } else { denominator };
        Some([self.ty, Type::I1].map(|ty| self.make(op, ty, &[scaled, denominator, numerator])))
    }

    /// A product with the reciprocal, of a denominator that is first scaled down if its reciprocal would flush.
    pub fn fast_quotient(&mut self, [x, y]: [Value; 2]) -> [Value; 1] {
        let [large, small, one] = [96, -32, 0].map(|exponent| self.like(y, 2f64.powi(exponent)));
        let size = self.apply(Op::FABS, [y]);
        let is_large = self.test(Op::FOLT, large, size);
        let factor = self.select(is_large, small, one);
        let scaled = self.apply(Op::FMUL, [y, factor]);
        let inverse = self.apply(Op::HW_RCP, [scaled]);
        let quotient = self.apply(Op::FMUL, [x, inverse]);
        [self.apply(Op::FMUL, [factor, quotient])]
    }

    /// The reciprocal root, kept finite.
    pub fn clamped_inverse_root(&mut self, x: [Value; 1]) -> [Value; 1] {
        let greatest = if self.ty == Type::F64 { f64::MAX } else { f32::MAX.into() };
        let inverse = self.apply(Op::HW_RSQ, x);
        let lowered = self.apply_to(Op::FMIN, inverse, greatest);
        [self.apply_to(Op::FMAX, lowered, -greatest)]
    }

    /// C's `modf`.
    pub fn fraction_and_whole(&mut self, [x]: [Value; 1]) -> [Value; 2] {
        let (whole, zero) = (self.apply(Op::FTRUNC, [x]), self.like(x, 0.0));
        let (is_whole, rest) = (self.test(Op::FOEQ, x, whole), self.apply(Op::FSUB, [x, whole]));
        let fraction = self.select(is_whole, zero, rest);
        [self.apply(Op::FCOPYSIGN, [fraction, x]), whole]
    }

    /// The least or the greatest lane, or a NaN if any is one.
    pub fn extreme_lane(&mut self, op: Op, [vector]: [Value; 1]) -> Option<[Value; 1]> {
        let lanes: Vec<_> =
            (0..self.parser.type_of(vector).lanes()).map(|lane| [self.parser.lane(vector, lane)]).collect();
        lanes.into_iter().reduce(|[a], [b]| self.extreme_or_nan(op, [a, b]))
    }

    /// The lane's own bit of a mask.
    pub fn own_bit(&mut self, [mask]: [Value; 1]) -> [Value; 1] {
        let [all, zero] = [-1, 0].map(|bits| self.parser.uniform(Type::I32, bits));
        let low = self.apply(Op::MBCNT_LO, [all, zero]);
        let lane = self.apply(Op::MBCNT_HI, [all, low]);
        let lane = self.parser.resize(lane, self.parser.type_of(mask).bits(), Op::ZEXT);
        let mask = self.apply(Op::READFIRSTLANE, [mask]);
        let shifted = self.apply(Op::LSHR, [mask, lane]);
        [self.parser.slice(shifted, Type::I1, 0)]
    }

    /// Four sums of masked differences, each from a window that starts a byte later.
    pub fn masked_differences(&mut self, [windows, reference, sums]: [Value; 3]) -> Option<[Value; 1]> {
        ([windows, sums].map(|it| self.parser.type_of(it).bits()) == [64, 128]).then_some(())?;
        let parts = [0, 1, 2, 3].map(|index| {
            let [window, sum] =
                [(windows, 8), (sums, 32)].map(|(it, step)| self.parser.slice(it, Type::I32, step * index));
            self.make(Op::V_MSAD_U8, Type::I32, &[window, reference, sum])
        });
        Some([self.parser.concat(self.ty, &parts)])
    }

    pub fn permute_row(&mut self, [old, x, low, high, inactive, zero_fill]: [Value; 6]) -> Option<[Value; 1]> {
        let imm = OP_SEL.of(self.constant(inactive)? | (ZERO_FILL * self.constant(zero_fill)?));
        self.by_dwords([x, old], |this, [x, old]| {
            Some(this.parser.emit(Op::V_PERMLANE16_B32, Type::I32, &[x, low, high, old], imm))
        })
    }

    /// DPP8, as a permute of each row that treats its two halves alike.
    pub fn permute_eight(&mut self, [x, selects]: [Value; 2]) -> Option<[Value; 1]> {
        let selects = self.constant(selects)?;
        let low = (0..8).fold(0, |nibbles, lane| nibbles | (selects >> (3 * lane) & 7) << (4 * lane));
        let [low, high] = [low, low | 0x8888_8888].map(|nibbles| self.parser.f.constant(Type::I32, nibbles));
        let [no, yes] = [0, 1].map(|bit| self.parser.uniform(Type::I1, bit));
        let nothing = self.parser.floating(Op::UNDEF, self.ty);
        self.permute_row([nothing, x, low, high, no, yes])
    }

    pub fn exchange_halves(&mut self, x: [Value; 1]) -> Option<[Value; 1]> {
        self.by_dwords(x, |this, x| Some(this.make(Op::V_PERMLANE64_B32, Type::I32, &x)))
    }

    pub fn read_any_lane(&mut self, [x, lane]: [Value; 2]) -> Option<[Value; 1]> {
        (self.parser.type_of(lane) == Type::I32).then_some(())?;
        let two = self.parser.f.constant(Type::I32, 2);
        let address = self.make(Op::SHL, Type::I32, &[lane, two]);
        self.by_dwords([x], |this, [x]| {
            Some(this.parser.emit(Op::BPERMUTE, Type::I32, &[address, x], field::WHOLE_WAVE.mask()))
        })
    }

    /// DPP with no old value.
    pub fn move_across(&mut self, [x, control, rows, banks, zero_fill]: [Value; 5]) -> Option<[Value; 1]> {
        let parts =
            [(field::CONTROL, control), (field::ROWS, rows), (field::BANKS, banks), (field::ZERO_FILL, zero_fill)];
        let imm = parts.iter().map(|(field, value)| Some(field.of(self.constant(*value)?))).sum::<Option<u64>>()?;
        let nothing = self.parser.floating(Op::UNDEF, self.ty);
        Some([self.parser.emit(Op::DPP, self.ty, &[nothing, x], imm)])
    }

    /// On GFX9 only M0 can name the lane beside a value in an SGPR.
    pub fn write_lane(&mut self, [x, lane, old]: [Value; 3]) -> Option<[Value; 1]> {
        let is_inline = self.constant(lane).is_some_and(|lane| lane < 64);
        let constraints = if is_inline { "=v,s,n,0" } else { "=v,s,{m0},0" };
        self.by_dwords([x, old], |this, [x, old]| {
            let text = "v_writelane_b32 $0, $1, $2";
            Some(this.parser.statement(text, constraints, &[Type::I32], &[x, lane, old]).ok()?[0])
        })
    }

    /// Applies `apply` to each dword of operands that have the result's type.
    fn by_dwords<const N: usize>(
        &mut self,
        operands: [Value; N],
        apply: impl Fn(&mut Self, [Value; N]) -> Option<Value>,
    ) -> Option<[Value; 1]> {
        operands.iter().all(|operand| self.parser.type_of(*operand) == self.ty).then_some(())?;
        let wholes = operands.map(|operand| self.parser.in_dwords(operand));
        let dwords = (0..self.ty.dwords()).map(|index| {
            let parts = wholes.map(|whole| self.parser.lane(whole, index));
            apply(self, parts)
        });
        let dwords: Vec<_> = dwords.collect::<Option<_>>()?;
        let whole = self.parser.concat(Type::I32.with_lanes(self.ty.dwords()), &dwords);
        Some([self.parser.slice(whole, self.ty, 0)])
    }
}
