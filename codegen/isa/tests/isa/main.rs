//! Tests of the tables, the encoder, the decoder and the assembly syntax.

mod samples;

use std::io::Write;
use std::process::{Command, Stdio};

use wavelift_isa::{Feature, Inst, InstError, Setting, Target, decode, encode};

fn gfx942() -> Target {
    Target::parse("gfx942").unwrap()
}

fn bytes(inst: &Inst) -> Result<Vec<u8>, InstError> {
    let mut out = Vec::new();
    encode(inst, &gfx942(), &mut out).map(|()| out)
}

#[test]
fn every_sample_survives_bytes_and_text() {
    for inst in samples::all(&gfx942()) {
        let bytes = bytes(&inst).unwrap();
        assert_eq!(decode(&bytes, &gfx942()), Ok((inst, bytes.len())), "{inst}");
        assert_eq!(inst.to_string().parse(), Ok(inst), "{inst}");
    }
}

#[test]
fn no_bit_is_ignored() {
    for inst in samples::all(&gfx942()).into_iter().step_by(61) {
        let bytes = bytes(&inst).unwrap();
        // The high half of a 16-bit literal means nothing, so only the first dword of one with a literal counts.
        let has_literal = inst.to_string().contains(" 0x");
        for bit in 0..if has_literal { 32 } else { 8 * bytes.len() } {
            let mut changed = bytes.clone();
            changed[bit / 8] ^= 1 << (bit % 8);
            let decoded = decode(&changed, &gfx942()).map(|(inst, _)| inst);
            assert_ne!(decoded, Ok(inst), "{inst}: {bit}");
        }
    }
}

#[test]
fn illegal_instructions_are_refused() {
    for (line, error) in [
        ("v_add_f32_e64 v0, s0, s1", InstError::ConstantBus),
        ("v_cndmask_b32_e32 v0, 0x1234, v1, vcc", InstError::ConstantBus),
        ("v_div_fmas_f32 v0, s0, v1, v2", InstError::ConstantBus),
        ("v_fma_f32 v0, 0x1234, v1, v2", InstError::Literal),
        ("s_add_u32 s0, 0x1234, 0x5678", InstError::Literal),
        ("s_mov_b64 s[0:1], 0x100000000", InstError::Literal),
        ("v_add_f32_e32 v0, v1, s0", InstError::Operand),
        ("v_cmp_eq_u32_e32 s[0:1], v0, v1", InstError::Operand),
        ("v_add_f32_e32 v0, -v1, v2", InstError::Modifier),
        ("v_add_u32_e64 v0, -v1, v2", InstError::Modifier),
        ("global_load_dword v0, v[0:1], off offset:4096", InstError::Modifier),
        ("flat_load_dword v0, v[0:1] offset:-4", InstError::Modifier),
        ("global_load_dword v0, v[0:1], s[0:1]", InstError::Register),
        ("v_mov_b64 v[1:2], 0", InstError::Register),
        ("s_load_dwordx4 s[2:5], s[0:1], 0", InstError::Register),
        ("ds_write2_b32 v0, v1, a1", InstError::Disagreement),
    ] {
        assert_eq!(bytes(&line.parse().unwrap()), Err(error), "{line}");
    }
    assert_eq!(decode(&[0xff; 8], &gfx942()), Err(InstError::Unknown));
    assert_eq!(decode(&[0xff, 0, 0x80, 0xbe], &gfx942()), Err(InstError::Truncated));
}

#[test]
fn malformed_lines_are_refused() {
    for line in
        ["", "v_frob v0", "v_mov_b32 v0", "v_mov_b32 v0, v256", "s_nop 0 0", "s_waitcnt vmcnt(64)", "v_mov_b32 v[é"]
    {
        assert!(line.parse::<Inst>().is_err(), "{line}");
    }
}

#[test]
fn target_ids_and_features_parse() {
    let target = Target::parse("gfx942:xnack-:sramecc+").unwrap();
    assert_eq!((target.xnack, target.to_string().as_str()), (Setting::Off, "gfx942:sramecc+:xnack-"));
    assert_eq!(Target::from_elf_flags(target.elf_flags()), Some(target));
    assert!(!target.with_features("-hasMovB64").unwrap().has(Feature::HasMovB64));
    assert!(target.with_features("+hasScalarFloats").is_err());
    for id in ["", "gfx9000", "gfx942:", "gfx942:xnack", "gfx942:xnack+:xnack-", "gfx942:é"] {
        assert!(Target::parse(id).is_err(), "{id}");
    }
}

#[test]
#[ignore = "needs llvm-mc-22"]
fn llvm_assembles_every_sample_to_the_same_bytes() {
    let samples = samples::all(&gfx942());
    let source: String = samples.iter().map(|inst| format!("{inst}\n")).collect();
    let mut command = Command::new("llvm-mc-22");
    command.args(["-triple=amdgcn", "-mcpu=gfx942", "-show-encoding"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    std::thread::spawn(move || input.write_all(source.as_bytes()));
    let listing = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    let lines: Vec<_> = listing.lines().filter_map(|line| line.split_once("; encoding: ")).collect();
    assert_eq!(lines.len(), samples.len(), "llvm-mc refuses some");
    for (inst, (_, encoding)) in samples.iter().zip(lines) {
        let own: Vec<_> = bytes(inst).unwrap().iter().map(|byte| format!("{byte:#04x}")).collect();
        assert_eq!(format!("[{}]", own.join(",")), encoding, "{inst}");
    }
}
