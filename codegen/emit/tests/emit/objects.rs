//! Code objects and listings.

use std::{fs, iter};

use wavelift_emit::Emitter;
use wavelift_ir::{AddressSpace, Argument, Module, Resources, Type};
use wavelift_isa::{Feature, Opcode, Operand, Target};

use crate::{finished, run};

#[test]
fn a_branch_that_reaches_no_further_hops() {
    let target = Target::parse("gfx942").unwrap();
    for distance in [0x7ffd, 0x7ffe, 0x7fff, 0x8000, 0x20000] {
        let skipped = iter::repeat_n("s_nop 0", distance);
        let lines = ["s_cbranch_scc0 block2", ":", "s_sleep 1"].into_iter().chain(skipped);
        let f = finished(lines.chain([":", "s_sleep 2", "s_cbranch_scc1 block1", ":"]), "gfx942").unwrap();
        assert_eq!(f.blocks.len() > 4, distance > 0x7ffd, "{distance}");
        // Follows the hops from an instruction to the first that is none.
        let land = |mut index: usize, mut is_taken| loop {
            match f.code[index].uses[0] {
                Operand::Label(block) if is_taken || f.code[index].opcode == Opcode::SBranch => {
                    (index, is_taken) = (f.blocks.values().nth(block as usize).unwrap().code.start as usize, false);
                }
                _ => break index,
            }
        };
        let find = |opcode| f.code.iter().position(|inst| inst.opcode == opcode).unwrap();
        assert_eq!(f.code[land(find(Opcode::SCbranchScc0), true)].to_string(), "s_sleep 2");
        assert_eq!(f.code[land(find(Opcode::SCbranchScc1), true)].to_string(), "s_sleep 1");
        let straight = iter::successors(Some(0), |&index| (index + 1 < f.code.len()).then(|| land(index + 1, false)));
        assert_eq!(straight.count(), distance + 5);
        Emitter::default().code_object(&Module { functions: vec![f], ..Module::default() }, &target).unwrap();
    }
}

fn module(code_object_version: u8, target: &Target) -> Module {
    let names = ["plain", "true", "1 \"odd\" \\ näme; #", "v0"];
    let scratch_inputs = if target.has(Feature::HasArchitectedFlatScratch) { 0 } else { 0b111 << 8 };
    let functions = names.into_iter().zip(0..).map(|(name, index): (_, u16)| {
        let lines = [
            "s_cbranch_scc0 block2",
            ":",
            "v_mov_b32 v0, 0x1234",
            "v_add_f32 v1, s0, v2",
            "s_cbranch_vccz block1",
            ":",
        ];
        let mut f = finished(lines, &format!("{} +wavefrontsize{}", target.name(), target.wave_size())).unwrap();
        let types = [Type::pointer(AddressSpace::GLOBAL), Type::pointer(AddressSpace::LOCAL), Type::I8];
        let argument = |(ty, offset)| Argument { name: name.into(), ty, offset, ..Argument::default() };
        f.name = name.into();
        f.arguments = types.into_iter().zip([0, 8, 12]).take(index.into()).map(argument).collect();
        f.attributes.float_mode.denormals32 = index == 1;
        f.attributes.required_workgroup_size = (index == 2).then_some([64, 2, 1]);
        f.resources = Resources {
            lds_bytes: 64 * u32::from(index),
            scratch_bytes: 12 * u32::from(index),
            implicit_args: index == 3,
            last_workitem_axis: index as u8 % 3,
            inputs: [0, 0b110, 0b11111, 0b1001 | scratch_inputs][usize::from(index)],
            sgprs: 34 * index,
            vgprs: 85 * index,
            agprs: if target.has(Feature::HasMatrixCores) { 7 * (index / 2) } else { 0 },
            ..Resources::default()
        };
        f
    });
    Module { functions: functions.collect(), code_object_version, ..Module::default() }
}

#[test]
#[ignore = "needs llvm-mc-22, llvm-objdump-22, llvm-readelf-22 and ld.lld-22"]
fn llvm_makes_the_same_of_the_listing() {
    let plain = Target::processors().map(|name| (name, "", 6));
    let varied =
        [("gfx942", "+sramecc,-xnack", 5), ("gfx900", "-xnack", 5), ("gfx1100", "+wavefrontsize64,+cumode", 5)];
    for (name, features, version) in plain.chain(varied) {
        let target = Target::parse(name).unwrap().with_features(features).unwrap();
        let (module, mut emitter) = (module(version, &target), Emitter::default());
        let directory = tempfile::tempdir().unwrap();
        let (run, path) = (|command: &str| run(directory.path(), command), |name| directory.path().join(name));
        fs::write(path("own.s"), emitter.assembly(&module, &target).unwrap()).unwrap();
        fs::write(path("own.o"), emitter.object(&module, &target).unwrap()).unwrap();
        fs::write(path("own.so"), emitter.code_object(&module, &target).unwrap()).unwrap();
        run(&format!(
            "llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu={name} -mattr={features} -filetype=obj own.s -o llvm.o"
        ));
        run("ld.lld-22 -shared own.o -o linked.so");
        run("llvm-readelf-22 --all --hash-symbols own.so");

        let after = |text: String, start| text.split_once(start).unwrap().1.to_owned();
        let sections = |file| {
            after(run(&format!("llvm-objdump-22 -s -j .rodata {file}")), "Contents")
                + &after(run(&format!("llvm-objdump-22 -s -j .text {file}")), "Contents")
        };
        let metadata = |file| after(run(&format!("llvm-readelf-22 --notes {file}")), "AMDGPU Metadata");
        let identity = |file| fs::read(path(file)).map(|bytes| [&bytes[..16], &bytes[48..52]].concat()).unwrap();
        assert_eq!(sections("own.o"), sections("llvm.o"));
        assert_eq!(metadata("own.so"), metadata("llvm.o"));
        assert_eq!(identity("own.so"), identity("llvm.o"));
        for file in ["own.so", "linked.so"] {
            check_entries(&fs::read(path(file)).unwrap(), &module);
        }
    }
}

/// Each descriptor leads to its kernel.
fn check_entries(bytes: &[u8], module: &Module) {
    use object::{Object, ObjectSection, ObjectSymbol};
    let file = object::File::parse(bytes).unwrap();
    let address = |name: &str| file.dynamic_symbols().find(|symbol| symbol.name() == Ok(name)).unwrap().address();
    for f in &module.functions {
        let descriptor = address(&format!("{}.kd", f.name));
        let entry = file.section_by_name(".rodata").unwrap().data_range(descriptor + 16, 8).unwrap().unwrap();
        assert_eq!(descriptor + u64::from_le_bytes(entry.try_into().unwrap()), address(&f.name));
    }
}
