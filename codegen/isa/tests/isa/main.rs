//! Tests of the tables, the encoder, the decoder and the assembly syntax.

mod graphics;
mod samples;

use std::io::Write;
use std::process::{Command, Stdio};

use wavelift_isa::{Dual, Encoded, Encoder, Feature, Inst, InstError, Operand, Setting, Target, decode, encode};

fn gfx942() -> Target {
    Target::parse("gfx942").unwrap()
}

/// Every processor, and those that can also with waves of 64.
fn targets() -> impl Iterator<Item = Target> {
    let plain = || Target::processors().map(|name| Target::parse(name).unwrap());
    let wide = plain().filter(|target| matches!(target.name(), "gfx1100" | "gfx1200"));
    plain().chain(wide.map(|target| target.with_features("+wavefrontsize64").unwrap()))
}

fn bytes(inst: &Inst, target: &Target) -> Result<Vec<u8>, InstError> {
    let mut out = Vec::new();
    encode(inst, target, &mut out).map(|()| out)
}

/// One processor for each set of layouts.
const LAYOUTS: [&str; 4] = ["gfx90a", "gfx950", "gfx1150", "gfx1200"];

fn check_round_trips(inst: &Inst, target: &Target) {
    let (bytes, line) = (bytes(inst, target).unwrap(), inst.on(target).to_string());
    assert_eq!(decode(&bytes, target), Ok((*inst, bytes.len())), "{target}: {line}");
    assert_eq!(Inst::parse(&line, target), Ok(*inst), "{target}: {line}");
    assert_eq!(inst.to_string().parse::<Inst>().map(|own| own.to_string()), Ok(inst.to_string()), "{target}: {line}");
}

#[test]
fn samples_survive_bytes_and_text_and_no_bit_is_ignored() {
    for target in LAYOUTS.map(|name| Target::parse(name).unwrap()) {
        let samples = samples::all(&target);
        samples.iter().step_by(13).for_each(|inst| check_round_trips(inst, &target));
        for inst in samples.into_iter().step_by(397) {
            let bytes = bytes(&inst, &target).unwrap();
            // The high half of a 16-bit literal means nothing.
            let has_literal = inst.to_string().contains(" 0x") && bytes.len() > 4;
            for bit in 0..8 * bytes.len() - if has_literal { 32 } else { 0 } {
                let mut changed = bytes.clone();
                changed[bit / 8] ^= 1 << (bit % 8);
                assert_ne!(decode(&changed, &target).map(|(inst, _)| inst), Ok(inst), "{inst}: {bit}");
            }
        }
    }
}

#[test]
fn the_encoder_with_shortcuts_agrees_with_the_general_one() {
    let (mut encoder, mut refused) = (Encoder::default(), 0);
    for target in targets().filter(|target| LAYOUTS.contains(&target.name())) {
        let mut encode = encoder.on(&target);
        for (index, sample) in samples::all(&target).into_iter().enumerate().step_by(3) {
            // Also with one operand at or near an end of its kind, which is often illegal.
            let (mut changed, number) =
                (sample, [0, 1, 2, 3, 64, 65, 99, 100, 101, 104, 105, 127, 128, 252, 254, 255][index / 7 % 16]);
            match changed.defs.iter_mut().chain(&mut changed.uses).nth(index % 7) {
                Some(Operand::Reg(reg)) => reg.index = number,
                Some(Operand::Const(bits)) => *bits = number.into(),
                _ => {}
            }
            for inst in [sample, changed] {
                assert_eq!(encode(&inst), Encoded::new(&inst, &target), "{target}: {inst:?}");
            }
            refused += usize::from(encode(&changed).is_err());
        }
    }
    assert!(refused > 1000, "{refused}");
}

#[test]
fn a_pair_survives_bytes_and_text() {
    let target = Target::parse("gfx1100").unwrap();
    for line in PAIRS {
        let (pair, mut bytes) = (Dual::parse(line, &target).unwrap(), Vec::new());
        pair.encode(&target).unwrap().append_to(&mut bytes);
        assert_eq!(Dual::decode(&bytes, &target), Some(Ok((pair, bytes.len()))));
        assert_eq!(pair.on(&target).to_string(), line);
    }
    let same_parity = Dual::parse("v_dual_mov_b32 v0, 1 :: v_dual_mov_b32 v2, 1", &target).unwrap();
    assert_eq!(same_parity.encode(&target), Err(InstError::Register));
}

const PAIRS: [&str; 3] = [
    "v_dual_mov_b32 v1, m0 :: v_dual_add_nc_u32 v254, 0x1234, v255",
    "v_dual_fmamk_f32 v2, v1, 0x1234, v7 :: v_dual_cndmask_b32 v3, v2, v4",
    "v_dual_dot2acc_f32_f16 v4, s3, v7 :: v_dual_fmac_f32 v9, 1.0, v200",
];

#[test]
fn each_processor_refuses_what_it_lacks() {
    for (name, line, error) in [
        ("gfx900", "v_fmac_f32 v0, v1, v2", InstError::Unknown),
        ("gfx900", "global_load_dword a0, v[0:1], off", InstError::Register),
        ("gfx90a", "scratch_load_dword v0, off, off", InstError::Operand),
        ("gfx90a", "global_load_dword v0, v[0:1], off sc1", InstError::Modifier),
        ("gfx942", "s_mov_b32 null, 0", InstError::Register),
        ("gfx1100", "v_mov_b32_dpp v0, v1 row_bcast:15", InstError::Modifier),
        ("gfx1100", "v_add_f16_e32 v128, v0, v1", InstError::Register),
        ("gfx1100", "v_cmp_eq_u32_e64 s[0:1], v0, v1", InstError::Register),
        ("gfx1100", "v_fma_f32 v0, s0, s1, 0x1234", InstError::ConstantBus),
        ("gfx1100", "v_lshlrev_b64 v[0:1], s0, s[2:3]", InstError::ConstantBus),
        ("gfx1200", "global_load_dword v0, v[0:1], off sc0", InstError::Modifier),
        ("gfx1200", "buffer_load_dword v0, off, s[0:3], 4", InstError::Operand),
    ] {
        assert_eq!(bytes(&line.parse().unwrap(), &Target::parse(name).unwrap()), Err(error), "{name}: {line}");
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
        assert_eq!(bytes(&line.parse().unwrap(), &gfx942()), Err(error), "{line}");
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
    assert!(
        target.with_features("-hasAlignedVgprTuples").is_err() && target.with_features("+wavefrontsize32").is_err()
    );
    let rdna = Target::parse("gfx1100").unwrap();
    assert_eq!((rdna.wave_size(), rdna.elf_flags(), rdna.xnack), (32, 0x41, Setting::Off));
    assert_eq!(rdna.with_features("-wavefrontsize32,+wavefrontsize64,+cumode").unwrap().wave_size(), 64);
    for id in ["gfx1100:xnack-", "", "gfx9000", "gfx942:", "gfx942:xnack", "gfx942:xnack+:xnack-", "gfx942:é"] {
        assert!(Target::parse(id).is_err(), "{id}");
    }
}

#[test]
#[ignore = "needs llvm-mc-22"]
fn llvm_assembles_every_sample_to_the_same_bytes() {
    for target in targets() {
        let samples = samples::all(&target);
        let mut own: Vec<_> =
            samples.iter().map(|inst| (inst.on(&target).to_string(), bytes(inst, &target).unwrap())).collect();
        for line in PAIRS.into_iter().filter(|_| target.wave_size() == 32) {
            own.push((line.into(), Vec::new()));
            Dual::parse(line, &target).unwrap().encode(&target).unwrap().append_to(&mut own.last_mut().unwrap().1);
        }
        let listing = assemble(own.iter().map(|(line, _)| format!("{line}\n")).collect(), &target);
        let encodings: Vec<_> = listing.lines().filter_map(|line| line.split_once("; encoding: ")).collect();
        assert_eq!(encodings.len(), own.len(), "llvm-mc refuses some for {target}");
        for ((line, bytes), (_, encoding)) in own.iter().zip(encodings) {
            let bytes: Vec<_> = bytes.iter().map(|byte| format!("{byte:#04x}")).collect();
            assert_eq!(format!("[{}]", bytes.join(",")), encoding, "{target}: {line}");
        }
        if LAYOUTS.contains(&target.name()) {
            samples.iter().for_each(|inst| check_round_trips(inst, &target));
        }
    }
}

fn assemble(source: String, target: &Target) -> String {
    let mut command = Command::new("llvm-mc-22");
    command.args(["-triple=amdgcn", "-show-encoding", &format!("-mcpu={target}")]);
    command.arg(format!("-mattr=+wavefrontsize{}", target.wave_size())).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    std::thread::spawn(move || input.write_all(source.as_bytes()));
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
}
