//! Accesses through buffer resources, with the address spread over an index, an offset and a scalar offset.

use super::INPUT_BYTES;
use super::types::{F16, F32, I8, I16, I32, I64, Type};
use super::writer::{Writer, define, perform};

const TYPES: [Type; 10] = [I8, I16, F16, I32, I32, F32, I32.times(2), I32.times(3), F32.times(4), F16.times(4)];
/// The size of a record, in a resource that has them.
const STRIDE: usize = 16;

impl Writer {
    pub fn buffer_access(&mut self) {
        match self.random.below(5) {
            0 => self.scalar_buffer_load(),
            1 | 2 => self.buffer_loads(),
            _ => self.own_buffer_access(),
        }
    }

    pub fn resource(&mut self, base: &str, stride: usize, records: usize) -> String {
        let (make, flags) = ("call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1", self.machine.buffer_flags);
        define!(self, "{make}(ptr addrspace(1) {base}, i16 {stride}, i64 {records}, i32 {flags})")
    }

    fn scalar_buffer_load(&mut self) {
        let has_subwords = self.machine.target().has(wavelift::isa::Feature::HasScalarSubwordLoads);
        let types = [I32, F32, I32.times(2), I32.times(4), I32.times(8), I16, I8];
        let (ty, resource) =
            (self.random.pick(&types[..if has_subwords { 7 } else { 5 }]), self.resource("%in", 0, INPUT_BYTES));
        let bits = define!(self, "ptrtoint ptr addrspace(8) {resource} to i128");
        let (dwords, offset) = (define!(self, "bitcast i128 {bits} to <4 x i32>"), self.offset(1020, 1024));
        let name = if ty.bits < 32 { format!("u{}", ty.bits) } else { ty.suffix() };
        let value =
            define!(self, "call {ty} @llvm.amdgcn.s.buffer.load.{name}(<4 x i32> {dwords}, i32 {offset}, i32 0)");
        let value = self.tamed(ty, value, false);
        self.keep(ty, value, self.uniform);
    }

    /// Neighbouring loads of the input, some of which are out of the resource's range.
    fn buffer_loads(&mut self) {
        let (ty, has_records) = (self.random.pick(&TYPES), self.random.one_in(3));
        let (kind, start) = if has_records {
            let (resource, index) = (self.resource("%in", STRIDE, 2000), self.offset(63, 64));
            ("struct", format!("{resource}, i32 {index}"))
        } else {
            let bytes = self.random.pick(&[INPUT_BYTES, INPUT_BYTES, 1000]);
            ("raw", self.resource("%in", 0, bytes))
        };
        let (first, scalar) = (self.offset(508, 512), self.offset(252, 256));
        for index in 0..1 + self.random.below(4) {
            let offset = define!(self, "add i32 {first}, {}", index * ty.bytes());
            let (suffix, policy) = (ty.suffix(), self.random.pick(&[0, 0, 0, 1, 2]));
            let place = format!("ptr addrspace(8) {start}, i32 {offset}, i32 {scalar}, i32 {policy}");
            let value = define!(self, "call {ty} @llvm.amdgcn.{kind}.ptr.buffer.load.{suffix}({place})");
            let value = self.tamed(ty, value, false);
            self.keep(ty, value, self.uniform);
        }
    }

    /// A load, a store or an update in the work-item's own area.
    fn own_buffer_access(&mut self) {
        let (kind, start, mut offset) = match self.random.below(3) {
            0 => ("raw", self.resource("%own", 0, 1 << 24), self.offset(24, 32)),
            choice => {
                let place = define!(self, "getelementptr %record, ptr addrspace(3) zeroinitializer, i32 %item");
                let (place, within) = (define!(self, "ptrtoint ptr addrspace(3) {place} to i32"), self.offset(24, 32));
                if choice == 1 {
                    ("raw", self.resource("%out", 0, 1 << 24), define!(self, "add i32 {place}, {within}"))
                } else {
                    let (resource, index) =
                        (self.resource("%out", STRIDE, 1 << 24), define!(self, "udiv i32 {place}, {STRIDE}"));
                    ("struct", format!("{resource}, i32 {index}"), within)
                }
            }
        };
        let (choice, scalar) = (self.random.below(4), self.offset(24, 16));
        let ty = self.random.pick(if choice < 2 { &TYPES[..] } else { &[I32, I32, I64] });
        if self.random.one_in(3) {
            offset = define!(self, "add i32 {offset}, 16");
        }
        let place = format!("ptr addrspace(8) {start}, i32 {offset}, i32 {scalar}, i32 0");
        let (callee, suffix, any) = (format!("@llvm.amdgcn.{kind}.ptr.buffer"), ty.suffix(), self.operand(ty));
        let (data, updates) = (self.without_nan(ty, &any), ["swap", "add", "sub", "smin", "umax", "and", "xor", "inc"]);
        let value = match choice {
            0 => return perform!(self, "call void {callee}.store.{suffix}({ty} {data}, {place})"),
            1 => define!(self, "call {ty} {callee}.load.{suffix}({place})"),
            2 => define!(self, "call {ty} {callee}.atomic.cmpswap.{suffix}({ty} {data}, {ty} 0, {place})"),
            _ => {
                let update = self.random.pick(&updates);
                define!(self, "call {ty} {callee}.atomic.{update}.{suffix}({ty} {data}, {place})")
            }
        };
        if !self.random.one_in(4) {
            let value = self.tamed(ty, value, true);
            self.keep(ty, value, false);
        }
    }

    /// Some bits of `mask`, a multiple of 8 below `bound`, or their sum.
    fn offset(&mut self, mask: usize, bound: usize) -> String {
        let constant = self.random.pick(&[0, 8, 8]) * self.random.below(bound / 8);
        if self.random.one_in(3) {
            return constant.to_string();
        }
        let any = self.operand(I32);
        let bits = define!(self, "and i32 {any}, {mask}");
        define!(self, "add i32 {bits}, {constant}")
    }
}
