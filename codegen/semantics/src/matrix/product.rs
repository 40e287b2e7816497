//! MFMA, SMFMAC, WMMA and SWMMAC: `D = A * B + C`.
//!
//! Each sum is formed in f64 and rounded once, and denormals are kept. The hardware's order of summing is not published.

mod multiply;

use wavelift_isa::{Family, Feature, Format, Opcode, Target, field};

use super::element::{Element, FORMATS};
use super::layout::{Layout, Lines};
use super::{Row, Tuple};
use crate::wave::LANES;

/// The bit of a source modifier that concerns C.
const ADDEND: usize = 2;

/// One matrix instruction, with its modifiers.
#[derive(Debug)]
pub struct Product {
    /// The rows, and the columns, of one block of D.
    size: usize,
    blocks: usize,
    lanes: usize,
    /// A and B.
    factors: [Factor; 2],
    output: Element,
    layout: Layout,
    /// If A has only two of every four elements, the bit of the third operand at which their places start.
    first_index: Option<usize>,
    /// Whether every group of lanes holds all of A and B, and each element of D has a register.
    is_replicated: bool,
    /// The bit of such a register at which a 16-bit element lies.
    output_shift: usize,
    /// The base-2 logarithm of how many blocks share their A, and which of them has it.
    broadcast: (usize, usize),
    /// The value of `:blgp`, if it is a lane pattern.
    pattern: u64,
    /// For each source, whether its even and its odd elements are negated. For C, whether it is and whether `abs` is first.
    signs: [[bool; 2]; 3],
    saturates: bool,
}

#[derive(Debug)]
struct Factor {
    element: Element,
    /// The elements that a line has in registers.
    length: usize,
    layout: Layout,
    /// The byte of its scale operand that is read, if it has one.
    scale_byte: Option<usize>,
}

impl Product {
    /// Takes the shape from the name of the row, such as `v_mfma_f32_16x16x4_4b_f16`. The error says what has no meaning.
    pub fn new(opcode: Opcode, mods: u64, target: &Target) -> Result<Self, &'static str> {
        target.encoding(opcode).ok_or("a matrix instruction of another processor or wave size")?;
        let mut product = Self::dense(opcode, mods, target).ok_or("this matrix shape or format")?;
        let info = opcode.info();
        let [cbsz, abid, blgp] = [field::CBSZ, field::ABID, field::BLGP].map(|field| field.get(mods));
        let bit = |word: u64, source: usize| word >> source & 1 != 0;
        let is_cdna3 = target.has(Feature::HasSparseMatrices);
        if info.takes(field::NEG_HI) {
            product.signs = [0, 1, 2].map(|source| [field::NEG, field::NEG_HI].map(|it| bit(it.get(mods), source)));
        }
        if info.name.contains("mac_") {
            let set_bits = 2 * product.factors[0].layout.per_lane;
            let set = if cbsz % 4 == 0 { abid | field::INDEX_KEY.get(mods) } else { 0 };
            product.first_index = Some(set as usize * set_bits % 32);
        } else if product.output == Element::F64 && is_cdna3 && cbsz | abid == 0 {
            product.signs = [[bit(blgp, 0); 2], [bit(blgp, 1); 2], [bit(blgp, ADDEND), false]];
        } else if info.takes(field::ABID) {
            let is_f64 = product.output == Element::F64;
            let has_patterns = !is_cdna3 || product.blocks > 1 || product.factors[0].element == Element::F32;
            if 1 << cbsz > product.blocks || abid >> cbsz != 0 || blgp != 0 && !has_patterns || is_f64 && mods != 0 {
                return Err("broadcasts that this matrix shape does not have");
            }
            (product.broadcast, product.pattern) = ((cbsz as usize, abid as usize), blgp);
        }
        Ok(product)
    }

    /// The product without its signs, its broadcasts and the places of a sparse A.
    fn dense(opcode: Opcode, mods: u64, target: &Target) -> Option<Self> {
        let info = opcode.info();
        let words: Vec<_> = info.name.split('_').filter(|word| !["scale", "split", "w64"].contains(word)).collect();
        let ["v", kind, output, shape, ref inputs @ ..] = words[..] else { return None };
        let (blocks, inputs) = match inputs.first()?.strip_suffix('b') {
            Some(count) => (count.parse().ok()?, &inputs[1..]),
            None => (1, inputs),
        };
        let sizes: Vec<usize> = shape.split('x').map(str::parse).collect::<Result<_, _>>().ok()?;
        let [size, _, depth] = sizes[..] else { return None };
        let (is_sparse, is_ocp) = (kind.ends_with("mac"), target.has(Feature::HasOcpFp8));
        let factor = |source: usize, word: &str| {
            let bit = |field: field::Field| field.get(mods) as usize >> source & 1;
            let word = info.uses[source].format(mods).map_or(Some(word), |format| FORMATS.get(format).copied())?;
            let element = Element::named(word, bit(field::NEG) != 0, is_ocp)?;
            let length = if is_sparse && source == 0 { depth / 2 } else { depth };
            let lines = Lines { count: size * blocks, length, bits: element.bits() };
            let scale_byte =
                (info.format == Format::ScaledMatrix).then(|| bit(field::OP_SEL) + 2 * bit(field::OP_SEL_HI));
            Some(Factor {
                element,
                length,
                layout: Layout::of_factor(lines, is_sparse && source == 1, target),
                scale_byte,
            })
        };
        let output = Element::named(output, true, is_ocp)?;
        Some(Self {
            size,
            blocks,
            lanes: target.wave_size() as usize,
            factors: [factor(0, inputs.first()?)?, factor(1, inputs.last()?)?],
            output,
            layout: Layout::of_result(Lines { count: size, length: size * blocks, bits: output.bits() }, target),
            first_index: None,
            is_replicated: target.family() == Family::Gfx11,
            output_shift: 16 * (field::OP_SEL.get(mods) as usize >> ADDEND & 1),
            broadcast: (0, 0),
            pattern: 0,
            signs: Default::default(),
            saturates: field::CLAMP.is_set(mods),
        })
    }

    /// Which of the instruction's operands is C.
    pub fn addend_index(&self) -> usize {
        ADDEND + usize::from(self.first_index.is_some())
    }

    /// The registers that an inline constant stands for as C.
    pub fn constant_addend(&self, bits: u64, dwords: usize) -> Result<Vec<Row>, &'static str> {
        let dword = |index: usize| match self.output {
            Element::Bf16 if bits != 0 => Err("a constant other than 0 for a matrix of bf16"),
            Element::F16 => Ok(bits as u16 as u32 * 0x1_0001),
            Element::F64 => Ok((bits >> (index % 2 * 32)) as u32),
            _ => Ok(bits as u32),
        };
        (0..dwords).map(|index| Ok([dword(index)?; LANES])).collect()
    }

    /// Writes D into `result`, in every lane. `operands` are those of the row. An element is poison if its element of
    /// C, or any of its row of A or its column of B, is.
    pub fn run(&self, operands: &[Tuple], result: &mut Tuple) -> Result<(), &'static str> {
        if self.is_replicated && !(0..2).all(|source| self.repeats(&operands[source])) {
            return Err("a WMMA whose factors differ between the rows of the wave");
        }
        multiply::multiply(self, operands, result);
        Ok(())
    }

    fn repeats(&self, factor: &Tuple) -> bool {
        factor.bits.iter().enumerate().all(|(dword, row)| {
            let is_poison = |lane: usize| factor.poison.get(dword).is_some_and(|poison| poison[lane] != 0);
            let (first, others) = row[..self.lanes].split_at(self.size);
            let agrees = |lane| row[lane] == first[lane % self.size] || is_poison(lane) || is_poison(lane % self.size);
            others.chunks(self.size).all(|own| own == first) || (self.size..self.lanes).all(agrees)
        })
    }
}
