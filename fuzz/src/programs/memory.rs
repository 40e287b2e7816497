//! Accesses. Each work-item has an area of its own in each kind of memory, so that only atomics meet others'.

use wavelift::isa::Feature;

use super::INPUT_BYTES;
use super::types::{F32, I1, I8, I16, I32, I64, Type};
use super::writer::{Writer, define, perform};

pub const AREA_BYTES: usize = 128;
/// The most that a computed offset adds to an area's address.
const MOST_COMPUTED: usize = 48;
/// A value that `%b` does not have, which the compiler cannot know.
const NEVER_PASSED: i64 = 0x1234_5678_9abc_def1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Area {
    Global,
    Local,
    Private,
}

const AREAS: [Area; 3] = [Area::Global, Area::Local, Area::Private];

impl Area {
    fn space(self) -> u8 {
        [1, 3, 5][self as usize]
    }
}

/// An address with room for `AREA_BYTES - MOST_COMPUTED` bytes.
#[derive(Clone)]
struct Pointer {
    name: String,
    space: u8,
    align: usize,
}

impl Writer {
    /// A value from the input, which has no signalling NaN at any even offset.
    pub fn input(&mut self, ty: Type) -> String {
        let stored = ty.stored();
        let (base, align) = self.input_base(stored);
        let offset = self.random.below(64) * align;
        let value = self.load_input(stored, &base, offset, align);
        self.resize(stored, &value, ty, "zext")
    }

    fn input_base(&mut self, ty: Type) -> (String, usize) {
        let align = self.random.pick(&[ty.bits / 8, 4, 16]).next_power_of_two().max(if ty.is_int() { 1 } else { 2 });
        let index = self.random.pick(if self.uniform { &["0", "%a"][..] } else { &["%a", "%id", "%id", "%id"] });
        let index = define!(self, "and i32 {index}, {}", INPUT_BYTES / 32 - 1);
        (define!(self, "getelementptr [{align} x i8], ptr addrspace(1) %in, i32 {index}"), align)
    }

    fn load_input(&mut self, ty: Type, base: &str, offset: usize, align: usize) -> String {
        let at = define!(self, "getelementptr inbounds i8, ptr addrspace(1) {base}, i32 {offset}");
        let value = define!(self, "load {ty}, ptr addrspace(1) {at}, align {}", alignment(align, offset));
        self.tamed(ty, value, false)
    }

    /// Loads and stores that mostly lie side by side, with a few that overlap or come by another way.
    pub fn accesses(&mut self) {
        let mut ty = self.access_type();
        if self.random.one_in(5) {
            let (base, align) = self.input_base(ty);
            for index in 0..2 + self.random.below(6) {
                let value = self.load_input(ty, &base, index * ty.bytes(), align);
                self.keep(ty, value, self.uniform);
            }
            return;
        }
        let area = self.random.pick(&AREAS);
        let (usual, other) = (self.pointer(area), self.pointer(area));
        let (mut offset, mut stores) = (self.random.below(8) * self.random.pick(&[1, 4, 4, 8]), self.random.one_in(2));
        let stored: Vec<_> =
            (0..2 + self.random.below(7)).map(|_| self.random.one_in(2).then(|| self.operand(ty))).collect();
        let first_type = ty;
        for value in stored {
            match self.random.below(12) {
                0 => ty = self.access_type(),
                1 | 2 => stores = !stores,
                3 | 4 => offset = offset.saturating_sub(ty.bytes() * (1 + self.random.below(3))),
                5 => offset = offset.saturating_sub(self.random.below(4)),
                _ => {}
            }
            if offset + ty.bytes() > AREA_BYTES - MOST_COMPUTED {
                offset = 0;
            }
            let Pointer { name, space, align } = if self.random.one_in(5) { &other } else { &usual };
            let flags = self.random.pick(&["", "inbounds ", "inbounds nuw "]);
            let at = define!(self, "getelementptr {flags}i8, ptr addrspace({space}) {name}, i32 {offset}");
            let (align, volatile) = (alignment(*align, offset), if self.random.one_in(24) { "volatile " } else { "" });
            let hint = if self.random.one_in(10) { ", !nontemporal !{i32 1}" } else { "" };
            if stores {
                let value = value.filter(|_| ty == first_type).unwrap_or_else(|| self.computed(ty));
                let value = self.without_nan(ty, &value);
                perform!(self, "store {volatile}{ty} {value}, ptr addrspace({space}) {at}, align {align}{hint}");
            } else {
                let value = define!(self, "load {volatile}{ty}, ptr addrspace({space}) {at}, align {align}{hint}");
                let value = self.tamed(ty, value, true);
                self.keep(ty, value, false);
            }
            offset += ty.bytes();
        }
    }

    /// A value that takes no load, which would keep the accesses around it apart.
    fn computed(&mut self, ty: Type) -> String {
        let earlier = self.body.values.iter().rfind(|value| value.ty == ty).map(|value| value.name.clone());
        let constant = ty.constant(&mut self.random);
        earlier.filter(|_| !self.random.one_in(4)).unwrap_or(constant)
    }

    fn access_type(&mut self) -> Type {
        let ty = if self.random.one_in(2) { self.any_type() } else { self.random.pick(&[I8, I16, I32, I32, I64]) };
        if ty.stored().bytes() > 32 { I32 } else { ty.stored() }
    }

    /// An update of the work-item's own word, or one whose order does not matter of a word that all share.
    pub fn atomic(&mut self) {
        const COMMUTING: [&str; 8] = ["add", "sub", "and", "or", "xor", "max", "min", "umax"];
        let ty = self.random.pick(&[I8, I16, I32, I32, I32, I64]);
        let (value, choice) = (self.expression(ty, 1), self.random.below(COMMUTING.len()));
        let scope = self.random.pick(&["", "syncscope(\"agent\") ", "syncscope(\"workgroup\") "]);
        let order = self.random.pick(&["monotonic", "monotonic", "acquire", "seq_cst"]);
        if self.random.one_in(3) {
            // Each operation and width has its own word, in the record after the last work-item's.
            let (record, offset) = (self.items(), 16 * choice + ty.bytes());
            let at = define!(self, "getelementptr %record, ptr addrspace(1) %out, i32 {record}, i32 {offset}");
            define!(self, "atomicrmw {} ptr addrspace(1) {at}, {ty} {value} {scope}{order}", COMMUTING[choice]);
            return;
        }
        let area = self.random.pick(&[Area::Global, Area::Local]);
        let (base, offset) = (self.area(area), self.random.below(8) * ty.bytes());
        let mut at = format!("ptr addrspace({}) ", area.space());
        at += &define!(self, "getelementptr i8, {at}{base}, i32 {offset}");
        if self.random.one_in(3) {
            at = format!("ptr {}", define!(self, "addrspacecast {at} to ptr"));
        } else if self.random.one_in(4) {
            at = format!("ptr {}", self.global_or_local());
        }
        let old = if self.random.one_in(4) {
            let (now, noise) = (define!(self, "load {ty}, {at}"), self.operand(ty));
            let noise = define!(self, "and {ty} {noise}, 1");
            let expected = define!(self, "xor {ty} {now}, {noise}");
            let both = define!(self, "cmpxchg {at}, {ty} {expected}, {ty} {value} {scope}{order} monotonic");
            define!(self, "extractvalue {{{ty}, i1}} {both}, 0")
        } else {
            let others = ["xchg", "nand", "umin", "uinc_wrap", "udec_wrap", "usub_sat", "usub_cond"];
            let op = if self.random.one_in(2) { COMMUTING[choice] } else { self.random.pick(&others) };
            define!(self, "atomicrmw {op} {at}, {ty} {value} {scope}{order}")
        };
        self.keep(ty, old, false);
    }

    /// The flat address of one of the two areas that have atomics.
    pub fn global_or_local(&mut self) -> String {
        let [global, local] = [Area::Global, Area::Local].map(|area| {
            let base = self.area(area);
            define!(self, "addrspacecast ptr addrspace({}) {base} to ptr", area.space())
        });
        let condition = self.operand(I1);
        define!(self, "select i1 {condition}, ptr {global}, ptr {local}")
    }

    /// A `memmove` or a `memset`.
    pub fn copy(&mut self) {
        let [to, from] = [(); 2].map(|()| {
            let area = self.random.pick(&AREAS);
            self.plain_pointer(area)
        });
        let mut length = self.random.below(64).to_string();
        if self.random.one_in(3) {
            let any = self.operand(I32);
            length = define!(self, "and i32 {any}, 15");
        }
        let [target, source] =
            [&to, &from].map(|it| format!("ptr addrspace({}) align {} {}", it.space, it.align, it.name));
        if self.random.one_in(3) {
            let byte = self.operand(I8);
            perform!(self, "call void @llvm.memset.p{}.i32({target}, i8 {byte}, i32 {length}, i1 0)", to.space);
        } else {
            let spaces = format!("p{}.p{}", to.space, from.space);
            perform!(self, "call void @llvm.memmove.{spaces}.i32({target}, {source}, i32 {length}, i1 0)");
        }
    }

    /// Reads another work-item's LDS, between barriers.
    pub fn exchange(&mut self) {
        if !self.is_converged() {
            return;
        }
        self.area(Area::Local);
        let (ty, any) = (self.random.pick(&[I16, I32, I64, F32.times(4)]), self.operand(I32));
        let workitems = self.workitems;
        let other = define!(self, "urem i32 {any}, {workitems}");
        self.barrier();
        for _ in 0..1 + self.random.below(3) {
            let offset = self.random.below(4) * ty.bytes();
            let at =
                define!(self, "getelementptr [{AREA_BYTES} x i8], ptr addrspace(3) @lds, i32 {other}, i32 {offset}");
            let value = define!(self, "load {ty}, ptr addrspace(3) {at}");
            let value = self.tamed(ty, value, true);
            self.keep(ty, value, self.uniform);
        }
        self.barrier();
    }

    fn barrier(&mut self) {
        perform!(self, "fence syncscope(\"workgroup\") release");
        if self.machine.target().has(Feature::HasSplitBarriers) && self.random.one_in(2) {
            perform!(self, "call void @llvm.amdgcn.s.barrier.signal(i32 -1)");
            perform!(self, "call void @llvm.amdgcn.s.barrier.wait(i16 -1)");
        } else {
            perform!(self, "call void @llvm.amdgcn.s.barrier()");
        }
        perform!(self, "fence syncscope(\"workgroup\") acquire");
    }

    /// An address in an area, which for global memory may go through a buffer resource.
    fn pointer(&mut self, area: Area) -> Pointer {
        if area != Area::Global || !self.random.one_in(4) {
            return self.plain_pointer(area);
        }
        let base = if self.random.one_in(4) { "%own" } else { "%out" };
        let resource = self.resource(base, 0, 1 << 24);
        let fat = define!(self, "addrspacecast ptr addrspace(8) {resource} to ptr addrspace(7)");
        let index = if base == "%own" { "0" } else { "%item" };
        Pointer {
            name: define!(self, "getelementptr %record, ptr addrspace(7) {fat}, i32 {index}"),
            space: 7,
            align: 16,
        }
    }

    fn plain_pointer(&mut self, area: Area) -> Pointer {
        let (mut name, mut space, mut align) = (self.area(area), area.space(), 16);
        if self.random.one_in(4) {
            (name, space) = (define!(self, "addrspacecast ptr addrspace({space}) {name} to ptr"), 0);
            if self.random.one_in(2) {
                let other = self.random.pick(&AREAS);
                let (base, condition) = (self.area(other), self.operand(I1));
                let flat = define!(self, "addrspacecast ptr addrspace({}) {base} to ptr", other.space());
                name = define!(self, "select i1 {condition}, ptr {name}, ptr {flat}");
            }
        }
        if self.random.one_in(2) {
            let (any, mask) = (self.operand(I32), self.random.pick(&[3, 6, 12, 24, MOST_COMPUTED]));
            let offset = define!(self, "and i32 {any}, {mask}");
            name = define!(self, "getelementptr i8, ptr addrspace({space}) {name}, i32 {offset}");
            align = alignment(align, mask);
        }
        if self.random.one_in(4) {
            name = self.detour(&name, space);
        }
        Pointer { name, space, align }
    }

    /// The same address, as one that may lie outside all memory plus a constant.
    fn detour(&mut self, address: &str, space: u8) -> String {
        let distance = self.random.pick(&[16, 256, 2032, 4080, 4096, 65520, 1 << 23]) * self.random.pick(&[1, 1, -1]);
        let never = define!(self, "icmp eq i64 %b, {NEVER_PASSED}");
        let back = define!(self, "select i1 {never}, i32 %a, i32 {}", -distance);
        let away = define!(self, "getelementptr i8, ptr addrspace({space}) {address}, i32 {back}");
        define!(self, "getelementptr i8, ptr addrspace({space}) {away}, i32 {distance}")
    }

    /// The address of some area, and its address space.
    pub fn any_area(&mut self) -> (String, u8) {
        let area = self.random.pick(&AREAS);
        (self.area(area), area.space())
    }

    /// The address of an area. The kernel fills LDS, and each function its own private array.
    fn area(&mut self, area: Area) -> String {
        let (name, space) = (format!("%{area:?}"), area.space());
        let definition = match area {
            Area::Global => return "%own".into(),
            Area::Local => format!("getelementptr [{AREA_BYTES} x i8], ptr addrspace(3) @lds, i32 %id"),
            Area::Private => self.private_array(),
        };
        let fill = format!(
            "  {name}.source = getelementptr [16 x i8], ptr addrspace(1) %in, i32 %id\n  call void \
             @llvm.memcpy.p{space}.p1.i32(ptr addrspace({space}) align 16 {name}, ptr addrspace(1) align 16 {name}.source, \
             i32 {AREA_BYTES}, i1 0)\n"
        );
        let kernel = self.callers.first_mut().filter(|_| area == Area::Local).map(|(body, ..)| body);
        for body in kernel.into_iter().chain([&mut self.body]).filter(|body| !body.areas.contains(&area)) {
            body.areas.push(area);
            body.prologue += &format!("  {name} = {definition}\n");
            if area == Area::Private || body.returns.is_none() {
                body.prologue += &fill;
            }
        }
        name
    }

    /// Allocates the private area, unless that is done, and gives the instruction for its address. It may lie past the
    /// reach of an offset, or have a size that is not constant.
    fn private_array(&mut self) -> String {
        let (padding, align) = (self.random.pick(&[0, 0, 0, 4160]), self.random.pick(&[16, 16, 64]));
        let (size, is_dynamic) = (padding + AREA_BYTES, self.random.one_in(6));
        if !self.body.areas.contains(&Area::Private) {
            let allocated = if is_dynamic { "i8, i32 %size".into() } else { format!("[{size} x i8]") };
            if is_dynamic {
                self.body.prologue += &format!("  %extra = and i32 %id, 3\n  %size = add i32 %extra, {size}\n");
            }
            self.body.prologue += &format!("  %array = alloca {allocated}, align {align}, addrspace(5)\n");
        }
        format!("getelementptr i8, ptr addrspace(5) %array, i32 {padding}")
    }

    /// Makes results of what the function's areas hold.
    pub fn save_areas(&mut self) {
        let ty = I32.times(AREA_BYTES / 4 / 4);
        for area in self.body.areas.clone() {
            for part in 0..4 {
                let at = define!(self, "getelementptr {ty}, ptr addrspace({}) %{area:?}, i32 {part}", area.space());
                let value = define!(self, "load {ty}, ptr addrspace({}) {at}, align 16", area.space());
                self.store_result(ty, &value);
            }
        }
    }
}

/// The alignment of an address that is `offset` past one with alignment `base`.
fn alignment(base: usize, offset: usize) -> usize {
    1 << (base | offset).trailing_zeros()
}
