//! Makes a code object from a few lines of assembly, with no outside tool.

use serde_json::json;
use wavelift_emulator::{Arg, Check, CodeObject, Launch, Outcome, Result};
use wavelift_isa::{Dual, Family, Feature, Inst, Target};

/// The address of the first instruction.
pub const ENTRY: usize = 0x500;
const DESCRIPTOR: usize = 0x4c0;

/// Leaves the buffer's address in `s[4:5]`, the lane's number in `v0` and four times that in `v1`.
const PROLOGUE: &str = "s_load_dwordx2 s[4:5], s[0:1], 0x0; v_lshlrev_b32_e32 v1, 2, v0; s_waitcnt lgkmcnt(0)";

/// The kernel `k`, which takes one buffer. On gfx942 it has 26 SGPRs, 32 VGPRs, 32 AGPRs, 512 bytes of LDS and 16 of scratch, and
/// starts with the argument segment in `s[0:1]` and its workgroup's id in `s2`.
pub struct Kernel {
    pub code: Vec<u8>,
    pub target: Target,
    pub descriptor: [u32; 16],
}

impl Kernel {
    /// `body` has instructions parted by semicolons. They run behind [`PROLOGUE`] and before an `s_endpgm`.
    pub fn new(body: &str) -> Self {
        Self::on("gfx942", body)
    }

    /// The same for a processor, which may have a comma and features behind it.
    pub fn on(processor: &str, body: &str) -> Self {
        let (name, features) = processor.split_once(',').unwrap_or((processor, ""));
        let target = Target::parse(name).unwrap().with_features(features).unwrap();
        let mut descriptor = [0; 16];
        descriptor[..5].copy_from_slice(&[512, 16, 8, 0, (ENTRY - DESCRIPTOR) as u32]);
        let (offset, size32) =
            (7 * u32::from(target.has(Feature::HasMatrixCores)), u32::from(target.wave_size() == 32));
        let (settings, prologue) = match target.family() {
            Family::Gfx9 => ([offset, 0xaf_00c7, 0x85, 0x8], PROLOGUE.into()),
            _ => ([0, 0x400f_0007, 0x9f, size32 << 10 | 0x8], PROLOGUE.replace("dwordx2", "b64")),
        };
        descriptor[11..15].copy_from_slice(&settings);
        let mut kernel = Self { code: Vec::new(), target, descriptor };
        kernel.assemble(&format!("{prologue}; {body}; s_endpgm"));
        kernel
    }

    /// Replaces all of its code.
    pub fn assemble(&mut self, text: &str) {
        let Self { code, target, .. } = self;
        code.clear();
        for line in text.split(';').map(str::trim).filter(|line| !line.is_empty()) {
            let mut add = || -> std::result::Result<(), Box<dyn std::error::Error>> {
                if line.contains("::") {
                    let pair = Dual::parse(line, target)?.encode(target)?;
                    code.extend(&pair.word.to_le_bytes()[..pair.bytes.into()]);
                    return Ok(());
                }
                Ok(wavelift_isa::encode(&Inst::parse(line, target)?, target, code)?)
            };
            add().unwrap_or_else(|error| panic!("{line}: {error}"));
        }
    }

    pub fn elf(&self) -> Vec<u8> {
        const SYMBOLS: u64 = 0x1c0;
        const NAMES: u64 = 0x1f0;
        const NOTE: u64 = 0x200;
        let metadata = json!({"amdhsa.kernels": [{
            ".name": "k", ".symbol": "k.kd", ".kernarg_segment_size": 8, ".max_flat_workgroup_size": 256,
            ".group_segment_fixed_size": self.descriptor[0], ".private_segment_fixed_size": self.descriptor[1],
            ".args": [{".offset": 0, ".size": 8, ".value_kind": "global_buffer"}],
        }]});
        let metadata = rmp_serde::to_vec(&metadata).unwrap();
        let (size, note_size) = (self.code.len() as u64, 20 + metadata.len().next_multiple_of(4) as u64);
        let (entry, flags) = (ENTRY as u64, u64::from(self.target.elf_flags()));

        let mut file = vec![0; ENTRY];
        let mut put = |at: u64, bytes: &[u8]| file[at as usize..][..bytes.len()].copy_from_slice(bytes);
        let words = |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
        put(0, b"\x7fELF\x02\x01\x01\x40\x04");
        put(0x10, &words(&[0x1_00e0_0003, 0, 0x40, 0x100, 0x38_0040 << 32 | flags, 0x2_0003_0040_0003]));
        // Segments: read-only data, code and the note.
        put(0x40, &words(&[0x4_0000_0001, 0, 0, 0, entry, entry, 0x100]));
        put(0x78, &words(&[0x5_0000_0001, entry, entry, entry, size, size, 0x100]));
        put(0xb0, &words(&[0x4_0000_0004, NOTE, NOTE, NOTE, note_size, note_size, 4]));
        // Sections, behind the empty one: the dynamic symbols and their names.
        put(0x140, &words(&[11 << 32, 0, SYMBOLS, SYMBOLS, 48, 2, 8, 24]));
        put(0x180, &words(&[3 << 32, 0, NAMES, NAMES, 6, 0, 1, 0]));
        put(SYMBOLS + 24, &words(&[0x1_0011_0000_0001, DESCRIPTOR as u64, 64]));
        put(NAMES, b"\0k.kd\0");
        put(NOTE, [7, metadata.len() as u32, 32].map(u32::to_le_bytes).as_flattened());
        put(NOTE + 12, b"AMDGPU");
        put(NOTE + 20, &metadata);
        put(DESCRIPTOR as u64, self.descriptor.map(u32::to_le_bytes).as_flattened());
        file.extend(&self.code);
        file
    }

    pub fn launch(&self, launch: &Launch) -> Result<Outcome> {
        CodeObject::load(&self.elf())?.run(launch)
    }
}

/// One workgroup, on a buffer that holds the dwords 1000 to 1255.
pub fn launch(workitems: u32) -> Launch {
    Launch::new("k", [1, 1, 1], [workitems, 1, 1]).arg(Arg::buffer(&(1000..1256).collect::<Vec<u32>>()))
}

/// Runs `body` in one wave.
pub fn run(body: &str) -> Result<Outcome> {
    Kernel::new(body).launch(&launch(64))
}

#[track_caller]
pub fn passes(body: &str) -> Outcome {
    run(body).unwrap_or_else(|error| panic!("{body}: {error}"))
}

#[track_caller]
pub fn stops(body: &str, check: Check, words: &str) {
    let error = run(body).expect_err(body);
    assert!(error.check() == Some(check) && error.to_string().contains(words), "{body}: {error}");
}
