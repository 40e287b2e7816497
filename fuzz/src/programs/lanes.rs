//! Operations across the lanes of a wave. They stand only where it is certain which lanes are active.

use super::types::{F32, I1, I16, I32, I64, Type};
use super::writer::{Writer, define};

/// Permutations of quads, shifts and rotations of rows, and mirrors, which every processor has.
const DPP_CONTROLS: [u32; 9] = [0x1b, 0xb1, 0x55, 0x101, 0x111, 0x114, 0x123, 0x140, 0x141];

/// A matrix product: its intrinsic with `A`, `B` and `C` for the operands, and the types of a factor and of the sum.
#[derive(Clone, Copy, Debug)]
pub struct Product(&'static str, Type, Type);

const FLOAT_4X4: Product = Product("mfma.f32.4x4x1f32(A, B, C, i32 0, i32 0, i32 0)", F32, F32.times(4));
const FLOAT_32X32: Product = Product("mfma.f32.32x32x2f32(A, B, C, i32 0, i32 0, i32 0)", F32, F32.times(16));
const WMMA: &str = "wmma.i32.16x16x16.iu8(i1 1, A, i1 0, B, C, i1 0)";

pub const CDNA2: &[Product] =
    &[FLOAT_4X4, FLOAT_32X32, Product("mfma.i32.16x16x16i8(A, B, C, i32 0, i32 0, i32 0)", I32, I32.times(4))];
pub const CDNA3: &[Product] =
    &[FLOAT_4X4, FLOAT_32X32, Product("mfma.i32.16x16x32.i8(A, B, C, i32 0, i32 0, i32 0)", I64, I32.times(4))];
pub const RDNA3_WAVE32: &[Product] = &[Product(WMMA, I32.times(4), I32.times(8))];
pub const RDNA3_WAVE64: &[Product] = &[Product(WMMA, I32.times(4), I32.times(4))];
pub const RDNA4_WAVE32: &[Product] = &[Product(WMMA, I32.times(2), I32.times(8))];
pub const RDNA4_WAVE64: &[Product] = &[Product(WMMA, I32, I32.times(4))];

impl Writer {
    pub fn across_lanes(&mut self) {
        if !self.is_together() {
            return;
        }
        let choice = self.random.below(if self.has_whole_waves() { 8 } else { 3 });
        let ty = if choice < 2 { self.random.pick(&[I16, I32, I64]) } else { I32 };
        let x = self.expression(ty, 1);
        let value = match choice {
            0 => self.intrinsic("amdgcn.readfirstlane", ty, &[&x]),
            1 => {
                let (condition, mask) = (self.expression(I1, 2), Type::int(self.machine.wave_size));
                let ballot = define!(self, "call {mask} @llvm.amdgcn.ballot.{mask}(i1 {condition})");
                self.resize(mask, &ballot, ty, "zext")
            }
            2 => {
                // LLVM 22 takes the `xor` of a constant over the wave to be that constant.
                let (x, op) = (define!(self, "add i32 {x}, %id"), self.random.pick(&["umin", "max", "add", "xor"]));
                define!(self, "call i32 @llvm.amdgcn.wave.reduce.{op}.i32(i32 {x}, i32 0)")
            }
            3 => {
                self.uniform = true;
                let any = self.operand(I32);
                let lane = define!(self, "and i32 {any}, 31");
                define!(self, "call i32 @llvm.amdgcn.readlane.i32(i32 {x}, i32 {lane})")
            }
            4 => {
                let any = self.operand(I32);
                let address = define!(self, "and i32 {any}, 124");
                define!(self, "call i32 @llvm.amdgcn.ds.bpermute(i32 {address}, i32 {x})")
            }
            _ => self.shifted_row(&x),
        };
        self.keep(ty, value, false);
    }

    /// A DPP move, and an operation that it may fold into.
    fn shifted_row(&mut self, x: &str) -> String {
        let (any, other, control) = (self.operand(I32), self.operand(I32), self.random.pick(&DPP_CONTROLS));
        let old = self.random.pick(&["0", "0", "-1", &any, &other, x]);
        let [rows, banks] = [(); 2].map(|()| self.random.pick(&[15, 15, 15, 10, 3]));
        let zeroes = self.random.below(2);
        let moved = define!(
            self,
            "call i32 @llvm.amdgcn.update.dpp.i32(i32 {old}, i32 {x}, i32 {control}, i32 {rows}, i32 {banks}, i1 {zeroes})"
        );
        let (left, right) = self.random.pick(&[(&moved, &other), (&other, &moved)]);
        match self.random.pick(&["add", "sub", "and", "or", "xor", "umin", "umax", "smax"]) {
            op @ ("umin" | "umax" | "smax") => self.intrinsic(op, I32, &[left, right]),
            op => define!(self, "{op} i32 {left}, {right}"),
        }
    }

    /// A short chain of matrix products.
    pub fn product(&mut self) {
        if !self.has_whole_waves() || self.machine.products.is_empty() {
            return;
        }
        let Product(call, factor, ty) = self.random.pick(self.machine.products);
        if self.flushes_f32 && !ty.is_int() {
            return;
        }
        self.has_many_operands = true;
        let mut sum = self.operand(ty);
        // Where a lane holds a whole row, each group of 16 lanes must hold the same factors.
        self.uniform |= factor.lanes == 4;
        for _ in 0..1 + self.random.below(3) {
            let [a, b] = [(); 2].map(|()| format!("{factor} {}", self.operand(factor)));
            let (before, after) = call.split_once('A').expect("a product has factors");
            let (between, after) = after.split_once("B, C").expect("a product has a sum");
            sum = define!(self, "call {ty} @llvm.amdgcn.{before}{a}{between}{b}, {ty} {sum}{after}");
        }
        self.keep(ty, sum, false);
    }

    pub fn has_whole_waves(&self) -> bool {
        self.is_converged() && self.workitems.is_multiple_of(self.machine.wave_size)
    }
}
