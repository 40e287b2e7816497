//! Reading launch files, and comparing results with what they expect.

use wavelift_emulator::{Arg, Element, Expectation, LaunchFile, Outcome, Result, Scalar, Stats};

fn bytes<T: Scalar>(elements: &[T]) -> Vec<u8> {
    elements.iter().flat_map(|element| element.to_bytes()).collect()
}

/// Reads a launch with these arguments, beside a few arrays.
fn read(args: &str) -> Result<LaunchFile> {
    let folder = tempfile::tempdir().unwrap();
    for (name, dtype, data) in [
        ("x", "<f4", bytes(&[1.0f32, 2.0])),
        ("b", "<u2", bytes(&[0x3f80u16, 0])),
        ("big", ">f4", vec![0; 8]),
        ("cut", "<f8", vec![0]),
    ] {
        let header = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': (2,), }}\n");
        let file = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), &data].concat();
        std::fs::write(folder.path().join(format!("{name}.npy")), file).unwrap();
    }
    let path = folder.path().join("launch.json");
    let text =
        format!("\u{feff}{{\"kernel\": \"k\", \"grid\": [2, 1, 1], \"block\": [64, 1, 1],\r\n\"args\": [{args}]}}");
    std::fs::write(&path, text).unwrap();
    LaunchFile::read(&path)
}

#[test]
fn every_kind_of_argument_is_read() {
    let file = read(
        r#"{"buffer": "x.npy"}, {"zeros": 4, "expect": "b.npy", "as": "bf16", "rtol": 0.5}, {"null": true},
           {"i8": 255}, {"i16": -2}, {"i64": 18446744073709551615}, {"f16": 1}, {"f32": 2.5}, {"bytes": "01fF"}"#,
    );
    let LaunchFile { launch, expectations } = file.unwrap();
    let scalars = [255u8.into(), (-2i16).into(), u64::MAX.into(), 0x3c00u16.into(), 2.5f32.into(), 0xff01u16.into()];
    assert_eq!(launch.args, [&[Arg::buffer(&[1.0f32, 2.0]), Arg::zeros(4), Arg::Null][..], &scalars].concat());
    let [expectation] = &expectations[..] else { panic!("{expectations:?}") };
    assert_eq!((expectation.argument, expectation.element, expectation.rtol), (1, Element::Bf16, 0.5));
}

#[test]
fn mistakes_are_refused_with_their_place() {
    for (args, words) in [
        (r#"{"zeros": 8, "expected": "x.npy"}"#, "launch.json:2:32: unknown field `expected`"),
        (r#"{"i32": 1}, {"i8": 256}"#, "launch.json: argument 1: 256 does not fit i8"),
        (r#"{"i32": 1, "f32": 1}"#, "exactly one"),
        (r#"{"bytes": "123"}"#, "pairs of hex digits"),
        (r#"{"buffer": "none.npy"}"#, "none.npy"),
        (r#"{"buffer": "big.npy"}"#, "little-endian"),
        (r#"{"buffer": "cut.npy"}"#, "1 bytes of data"),
        (r#"{"zeros": 99999999999999}"#, "limit"),
        (r#"{"zeros": 4, "expect": "x.npy"}"#, "the buffer has 4 bytes, but x.npy has 8"),
        (r#"{"zeros": 8, "expect": "x.npy", "as": "bf16"}"#, "must hold u16"),
        (r#"{"i64": 0, "expect": "x.npy"}"#, "only a buffer"),
    ] {
        let error = read(args).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

fn compare<T: Scalar>(element: Element, got: &[T], want: &[T]) -> Result<()> {
    let expectation =
        Expectation { argument: 0, source: "y".into(), element, bytes: bytes(want), rtol: 0.25, atol: 1.0 };
    expectation.check(&Outcome { buffers: vec![Some(bytes(got))], stats: Stats::default() })
}

#[test]
fn floats_have_a_tolerance_and_integers_none() {
    const INFINITY: f32 = f32::INFINITY;
    compare(Element::F32, &[11.0, f32::NAN, INFINITY], &[8.0, -f32::NAN, INFINITY]).unwrap();
    for (got, want) in [(11.1, 8.0), (f32::NAN, 0.0), (0.0, f32::NAN), (-INFINITY, INFINITY), (1.0, INFINITY)] {
        compare(Element::F32, &[got], &[want]).unwrap_err();
    }
    assert_eq!(
        compare(Element::Signed(2), &[1i16, -2, 4], &[1, -3, 3]).unwrap_err().to_string(),
        "argument 0 differs from y in 2 of 3 elements; the first is [1]: got -2, expected -3"
    );
}
