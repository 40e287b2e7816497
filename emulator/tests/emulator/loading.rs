//! Code objects and launches that are refused before anything runs.

use wavelift_emulator::{Arg, CodeObject, Error, Launch};

use crate::assemble::{Kernel, launch};

#[test]
fn a_launch_must_fit_its_kernel() {
    for (launch, words) in [
        (Launch { kernel: "other".into(), ..launch(64) }, "no kernel `other`; the code object has `k`"),
        (launch(257), "limit of 256 work-items"),
        (launch(0), "at least 1"),
        (Launch { grid: [u32::MAX, 1, 1], ..launch(64) }, "limit"),
        (launch(64).arg(1), "takes 1 arguments, but the launch gives 2"),
        (Launch { args: vec![Arg::from(1u32)], ..launch(64) }, "has 8 bytes, but the launch gives a value of 4"),
        (Launch { shared_bytes: 65536, ..launch(64) }, "66048 bytes of LDS are past the limit"),
    ] {
        let error = Kernel::new("").launch(&launch).unwrap_err();
        assert!(matches!(&error, Error::Launch(message) if message.contains(words)), "{error}");
    }
}

#[test]
fn a_descriptor_must_make_sense() {
    for (dword, flipped, words) in
        [(12, 1 << 12, "rounding mode"), (13, 1 << 2, "user SGPRs"), (11, 1 << 5, "first AGPR"), (4, 4, "entry")]
    {
        let mut kernel = Kernel::new("");
        kernel.descriptor[dword] ^= flipped;
        let error = kernel.launch(&launch(64)).unwrap_err();
        assert!(matches!(&error, Error::CodeObject(message) if message.contains(words)), "{error}");
    }
}

#[test]
fn damage_anywhere_is_refused_or_run_without_a_panic() {
    let file = Kernel::new("global_load_dwordx2 v[2:3], v1, s[4:5]; ds_write2_b32 v1, v0, v0 offset1:1").elf();
    let launch = Launch { instruction_limit: 100, ..launch(64) };
    let fails = |file: &[u8]| CodeObject::load(file).and_then(|code| code.run(&launch)).is_err();
    assert!(!fails(&file));
    assert!((0..file.len()).all(|length| fails(&file[..length])));
    let flipped = |bit: usize| {
        let mut file = file.clone();
        file[bit / 8] ^= 1 << (bit % 8);
        file
    };
    // The first 0xe8 bytes hold the segments' sizes, where one flip asks for a gigabyte.
    assert!((0xe8 * 8..file.len() * 8).filter(|&bit| fails(&flipped(bit))).count() > 1000);
}

#[test]
fn a_small_file_that_claims_huge_code_meets_a_limit() {
    const CODE_SIZE_IN_MEMORY: usize = 0xa0;
    let mut file = Kernel::new("").elf();
    file[CODE_SIZE_IN_MEMORY + 3] = 0x2d;
    assert!(CodeObject::load(&file).unwrap_err().to_string().contains("limit"));
}
