//! What the runtime is told of each kernel: one description, written as MessagePack for a note or YAML for a listing.

use std::fmt::Write;

use rmp::encode;
use wavelift_ir::{AddressSpace, Argument, Function, Kind, Module};
use wavelift_isa::{Feature, Target, abi::hidden_arguments};

use super::{descriptor, descriptor_symbol, target_id};

/// The version of the metadata in code objects 5 and 6.
const VERSION: [u32; 2] = [1, 2];
/// The same in code objects of version 4.
const OLD_VERSION: [u32; 2] = [1, 1];

enum Value<'a> {
    Number(u32),
    Numbers(&'a [u32]),
    Flag(bool),
    /// A word of the format's own.
    Word(&'a str),
    /// Anything that a user chose.
    Text(&'a str),
    /// A list of this many maps, which follow.
    Maps(usize),
}

trait Document: Sized {
    fn entry(&mut self, key: &str, value: Value);
    fn map(&mut self, entries: impl FnOnce(&mut Self));
}

/// Replaces `note` by the ELF note.
pub fn write_note(module: &Module, target: &Target, note: &mut Vec<u8>) {
    const OWNER: &[u8; 8] = b"AMDGPU\0\0";
    const OWNER_BYTES: u32 = 7;
    const NT_AMDGPU_METADATA: u32 = 32;
    note.clear();
    note.extend([OWNER_BYTES, 0, NT_AMDGPU_METADATA].map(u32::to_le_bytes).as_flattened());
    note.extend(OWNER);
    let start = note.len();
    describe(&mut MessagePack { bytes: note, entries: 0 }, module, target);
    let size = (note.len() - start) as u32;
    note[4..8].copy_from_slice(&size.to_le_bytes());
    note.resize(note.len().next_multiple_of(4), 0);
}

pub fn yaml(module: &Module, target: &Target) -> String {
    let mut yaml = Yaml::default();
    describe(&mut yaml, module, target);
    yaml.text
}

fn describe(out: &mut impl Document, module: &Module, target: &Target) {
    out.map(|out| {
        let kernels = || module.functions.iter().filter(|f| !f.attributes.is_callable);
        out.entry("amdhsa.kernels", Value::Maps(kernels().count()));
        for f in kernels() {
            out.map(|out| kernel(out, f, module, target));
        }
        out.entry("amdhsa.target", Value::Text(&target_id(module.runtime, target)));
        out.entry(
            "amdhsa.version",
            Value::Numbers(if module.code_object_version == 4 { &OLD_VERSION } else { &VERSION }),
        );
    });
}

fn kernel(out: &mut impl Document, f: &Function, module: &Module, target: &Target) {
    let descriptor = descriptor(f, module, target);
    let hidden = hidden_arguments(module.code_object_version, f.attributes.unused_services)
        .take_while(|_| f.resources.implicit_args);
    out.entry(".name", Value::Text(&f.name));
    out.entry(".symbol", Value::Text(&descriptor_symbol(f)));
    out.entry(".args", Value::Maps(f.arguments.len() + hidden.clone().count()));
    for arg in &f.arguments {
        out.map(|out| argument(out, arg));
    }
    let first_hidden = f.hidden_arguments_offset();
    for (kind, offset, size) in hidden {
        out.map(|out| place(out, first_hidden + offset, size, kind));
    }
    let align =
        f.arguments.iter().map(Argument::alignment).fold(if f.resources.implicit_args { 8 } else { 4 }, u32::max);
    for (key, number) in [
        (".kernarg_segment_size", descriptor.kernarg_bytes),
        (".kernarg_segment_align", align),
        (".group_segment_fixed_size", descriptor.lds_bytes),
        (".private_segment_fixed_size", descriptor.scratch_bytes),
        (".max_flat_workgroup_size", f.attributes.max_workgroup_size),
        (".wavefront_size", target.wave_size()),
        (".sgpr_count", descriptor.total_sgprs(target).into()),
        (".vgpr_count", descriptor.total_vgprs().into()),
        (".sgpr_spill_count", f.resources.sgpr_spills),
        (".vgpr_spill_count", f.resources.vgpr_spills),
    ] {
        out.entry(key, Value::Number(number));
    }
    if target.has(Feature::HasMatrixCores) {
        out.entry(".agpr_count", Value::Number(descriptor.agprs.into()));
    }
    if target.has(Feature::HasWave32) {
        out.entry(".workgroup_processor_mode", Value::Number((!target.has(Feature::Cumode)).into()));
    }
    if let Some(size) = &f.attributes.required_workgroup_size {
        out.entry(".reqd_workgroup_size", Value::Numbers(size));
    }
    if f.attributes.runs_at_load || f.attributes.runs_at_unload {
        out.entry(".kind", Value::Word(if f.attributes.runs_at_load { "init" } else { "fini" }));
    }
    if f.attributes.uniform_workgroups {
        out.entry(".uniform_work_group_size", Value::Number(1));
    }
    out.entry(".uses_dynamic_stack", Value::Flag(descriptor.dynamic_stack));
}

fn argument(out: &mut impl Document, arg: &Argument) {
    if !arg.name.is_empty() {
        out.entry(".name", Value::Text(&arg.name));
    }
    let is_pointer = arg.ty.kind() == Kind::Pointer && arg.ty.lanes() == 1 && !arg.by_reference;
    let (kind, space) = match is_pointer.then(|| arg.ty.space()) {
        Some(AddressSpace::GLOBAL) => ("global_buffer", "global"),
        Some(AddressSpace::CONSTANT) => ("global_buffer", "constant"),
        Some(AddressSpace::FLAT) => ("global_buffer", "generic"),
        Some(AddressSpace::LOCAL) => ("dynamic_shared_pointer", "local"),
        _ => return place(out, arg.offset, arg.size(), "by_value"),
    };
    place(out, arg.offset, arg.size(), kind);
    out.entry(".address_space", Value::Word(space));
    if arg.ty.space() == AddressSpace::LOCAL {
        out.entry(".pointee_align", Value::Number(1 << arg.pointee_align.min(31)));
    } else if arg.readonly && arg.noalias {
        out.entry(".actual_access", Value::Word("read_only"));
    }
}

fn place(out: &mut impl Document, offset: u32, size: u32, kind: &str) {
    out.entry(".offset", Value::Number(offset));
    out.entry(".size", Value::Number(size));
    out.entry(".value_kind", Value::Word(kind));
}

struct MessagePack<'a> {
    bytes: &'a mut Vec<u8>,
    /// How many the open map has so far.
    entries: u16,
}

/// Writing to a `Vec` cannot fail.
impl Document for MessagePack<'_> {
    #[inline(always)]
    fn entry(&mut self, key: &str, value: Value) {
        let out = &mut *self.bytes;
        self.entries += 1;
        let _ = encode::write_str(out, key);
        match value {
            Value::Number(number) => _ = encode::write_uint(out, number.into()),
            Value::Numbers(numbers) => {
                let _ = encode::write_array_len(out, numbers.len() as u32);
                numbers.iter().for_each(|&number| _ = encode::write_uint(out, number.into()));
            }
            Value::Flag(flag) => _ = encode::write_bool(out, flag),
            Value::Word(text) | Value::Text(text) => _ = encode::write_str(out, text),
            Value::Maps(count) => _ = encode::write_array_len(out, count as u32),
        }
    }

    /// Uses the header with a 16-bit count, which can be filled in afterwards.
    fn map(&mut self, entries: impl FnOnce(&mut Self)) {
        let (outer, count_at) = (std::mem::take(&mut self.entries), self.bytes.len() + 1);
        self.bytes.extend([rmp::Marker::Map16.to_u8(), 0, 0]);
        entries(self);
        self.bytes[count_at..][..2].copy_from_slice(&std::mem::replace(&mut self.entries, outer).to_be_bytes());
    }
}

#[derive(Default)]
struct Yaml {
    text: String,
    /// How many maps are open.
    depth: usize,
    /// Whether the next entry opens an element of a list.
    opens_element: bool,
}

impl Document for Yaml {
    fn entry(&mut self, key: &str, value: Value) {
        let (out, indent) = (&mut self.text, 4 * (self.depth - 1));
        let dash = if std::mem::take(&mut self.opens_element) { "- " } else { "" };
        let _ = write!(out, "{dash:>indent$}{key}:");
        let _ = match value {
            Value::Number(number) => writeln!(out, " {number}"),
            Value::Numbers(numbers) => writeln!(out, " {numbers:?}"),
            Value::Flag(flag) => writeln!(out, " {flag}"),
            Value::Word(word) => writeln!(out, " {word}"),
            Value::Text(text) => writeln!(out, " {}", scalar(text)),
            Value::Maps(0) => writeln!(out, " []"),
            Value::Maps(_) => writeln!(out),
        };
    }

    fn map(&mut self, entries: impl FnOnce(&mut Self)) {
        (self.opens_element, self.depth) = (self.depth > 0, self.depth + 1);
        entries(self);
        self.depth -= 1;
    }
}

/// The assembler reads even a quoted `1` or `true` as a number or a flag, unless it is tagged.
fn scalar(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\x{:02x}", u32::from(character)),
        ' '..='~' => character.into(),
        _ => format!("\\U{:08x}", u32::from(character)),
    };
    format!("!str \"{}\"", text.chars().map(escape).collect::<String>())
}
