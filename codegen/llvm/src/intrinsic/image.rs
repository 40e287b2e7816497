//! The image intrinsics. Each names a row of `rules/isa/image.isle`, and then a dimension.

use wavelift_ir::{Op, Type, Value};
use wavelift_isa::field::{A16, CACHE_SCOPE, D16, DA, DIM, DLC, DMASK, LWE, NT, ORDERED, SC0, TFE, TH, UNORM};
use wavelift_isa::image::{DIMENSIONS, Image, has_status};
use wavelift_isa::{AccessKind, Opcode};

use super::memory::VOLATILE_POLICY;
use super::mistyped;
use crate::aggregate::Leaves;
use crate::cursor::Cursor;
use crate::kernel::Parser;
use crate::locals::Definition;
use crate::types::Shape;
use crate::{Result, unsupported};

/// The intrinsics whose rows are spelt otherwise.
const RENAMED: [(&str, &str); 4] = [
    ("getlod", "get_lod"),
    ("getresinfo", "get_resinfo"),
    ("atomic.fmin", "atomic_min_flt"),
    ("atomic.fmax", "atomic_max_flt"),
];

/// The row and the dimension that the name of an intrinsic stands for.
pub fn row(name: &str) -> Option<(Opcode, u64)> {
    let name = name.strip_prefix("amdgcn.image.")?;
    DIMENSIONS.iter().zip(0..).find_map(|(dimension, dim)| {
        let (stem, rest) = name.split_once(dimension.name)?;
        let stem = stem.strip_suffix('.').filter(|_| rest.is_empty() || rest.starts_with('.'))?;
        let stem = RENAMED.iter().find(|(own, _)| *own == stem).map_or(stem, |(_, row)| row);
        Some((Opcode::named(&format!("image_{}", stem.replace('.', "_")))?, dim))
    })
}

/// The arguments of a call, by their part in it.
struct Arguments<'a> {
    /// What is stored, or the operands of an update.
    data: &'a [Value],
    address: &'a [Value],
    /// The resource, and any sampler.
    descriptors: &'a [Value],
    mods: u64,
}

impl Parser<'_> {
    pub(super) fn image(
        &mut self,
        (opcode, dim): (Opcode, u64),
        shape: Option<Shape>,
        args: &[Value],
        callee: &Cursor,
    ) -> Result<Definition> {
        let results: Leaves<Type> =
            shape.map_or(Ok(Leaves::new()), |shape| self.leaf_types(shape))?.iter().map(|leaf| leaf.1).collect();
        let Some(arguments) = self.image_arguments(opcode, dim, args) else { return mistyped(callee) };
        if has_status(arguments.mods) && !opcode.info().takes(TFE) {
            return unsupported(callee.loc(), "`tfe` or `lwe` on a write to an image");
        }
        match (self.image_access(opcode, arguments, &results), shape) {
            (Some(leaves), Some(shape)) => Ok(self.definition(shape, &leaves)),
            (Some(_), None) => Ok(Definition::Missing),
            (None, _) => mistyped(callee),
        }
    }

    fn image_arguments<'a>(&self, opcode: Opcode, dim: u64, args: &'a [Value]) -> Option<Arguments<'a>> {
        let (image, kind) = (Image::of(opcode.info())?, opcode.info().access?.kind);
        let [rest @ .., failures, policy] = args else { return None };
        let (failures, policy) =
            (self.f.as_constant(*failures).filter(|bits| *bits < 4)?, self.f.as_constant(*policy)?);
        let mut mods =
            DIM.of(dim) | DA.of(DIMENSIONS[dim as usize].is_array.into()) | TFE.of(failures) | LWE.of(failures >> 1);
        // Each family reads the policy in its own way, and encodes only its own fields. An update's first bit is implied.
        let policy = if kind == AccessKind::Atomic { policy & !1 } else { policy };
        mods |= SC0.of(policy) | NT.of(policy >> 1) | DLC.of(policy >> 2) | TH.of(policy) | CACHE_SCOPE.of(policy >> 3);
        mods |= ORDERED.of((policy & VOLATILE_POLICY != 0).into());

        let (rest, unorm) = rest.split_at_checked(rest.len().checked_sub(image.samples.into())?)?;
        mods |= UNORM.of(unorm.first().map_or(Some(1), |unorm| self.f.as_constant(*unorm))?);
        let (rest, descriptors) = rest.split_at_checked(rest.len().checked_sub(1 + usize::from(image.samples))?)?;
        let values = usize::from(kind != AccessKind::Load) + usize::from(opcode == Opcode::ImageAtomicCmpswap);
        let (data, mut address) = rest.split_at_checked(values)?;
        if kind != AccessKind::Atomic {
            mods |= DMASK.of(self.f.as_constant(*address.split_off_first()?)?);
        }
        Some(Arguments { data, address, descriptors, mods })
    }

    /// Gives the leaves of the result, or nothing if the types are wrong.
    fn image_access(&mut self, opcode: Opcode, arguments: Arguments, results: &[Type]) -> Option<Leaves> {
        let Arguments { data, address, descriptors, mut mods } = arguments;
        let texel = data.first().map(|data| self.type_of(*data)).or(results.first().copied())?;
        let kind = opcode.info().access?.kind;
        match kind {
            AccessKind::Atomic if texel.bits() % 32 != 0 || texel.bits() > 64 || results != [texel] => return None,
            AccessKind::Atomic => mods |= DMASK.of((1 << (texel.dwords() * data.len() as u32)) - 1),
            _ if texel.element_bits() == 16 && opcode.info().takes(D16) => mods |= D16.mask(),
            _ if texel.element_bits() != 32 => return None,
            _ => {}
        }
        let fits = match results {
            [] | [_] => results.is_empty() == (kind == AccessKind::Store) && !has_status(mods),
            _ => results == [texel, Type::I32] && has_status(mods),
        };
        if !fits || data.iter().any(|value| self.type_of(*value) != texel) {
            return None;
        }
        // The hardware moves at least one component.
        if kind == AccessKind::Load && !DMASK.is_set(mods) {
            if !has_status(mods) {
                return Some(Leaves::from_slice(&[self.floating(Op::UNDEF, texel)]));
            }
            mods |= DMASK.of(1);
        }

        let (opcode, address) = self.image_address(opcode, address, &mut mods)?;
        let texels = u32::from(Image::of(opcode.info())?.texel_dwords(mods));
        let own = Type::I32.with_lanes(texels + u32::from(has_status(mods)));
        let mut operands: Leaves = [address].iter().chain(descriptors).copied().collect();
        match kind {
            AccessKind::Store => operands.insert(0, self.with_lane_count(data[0], 32 * texels / texel.element_bits())),
            AccessKind::Atomic => operands.push(if let [only] = data { *only } else { self.concat(own, data) }),
            // What is missing reads as 0.
            AccessKind::Load => operands.extend(has_status(mods).then(|| self.uniform(own, 0))),
        }
        let value = self
            .emit_checked(opcode.into(), if results.is_empty() { Type::VOID } else { own }, &operands, mods)
            .ok()?;
        let mut leaves = Leaves::new();
        if !results.is_empty() {
            let given = texel.element().with_lanes(texel.lanes().min(32 * texels / texel.element_bits()));
            let given = self.slice(value, given, 0);
            leaves.push(self.with_lane_count(given, texel.lanes()));
        }
        leaves.extend(has_status(mods).then(|| self.slice(value, Type::I32, 32 * texels)));
        Some(leaves)
    }

    /// The dwords of an address. The widths of its values settle `:a16`, and may call for another row.
    fn image_address(&mut self, mut opcode: Opcode, mut values: &[Value], mods: &mut u64) -> Option<(Opcode, Value)> {
        let is_narrow = |value: Option<&Value>| Some(self.type_of(*value?).bits() == 16);
        let image = Image::of(opcode.info())?;
        *mods |= A16.of(is_narrow(values.last())?.into());
        let first_gradient = usize::from(image.has_offsets) + usize::from(image.compares);
        if image.has_gradients && is_narrow(values.get(first_gradient))? {
            opcode = Opcode::named(&format!("{}_g16", opcode.info().name))?;
        }
        let mut dwords = Leaves::new();
        for part in Image::of(opcode.info())?.address(*mods) {
            let ty = if part.is_narrow { Type::I16 } else { Type::I32 };
            for values in values.split_off(..usize::from(part.values))?.chunks(1 + usize::from(part.is_narrow)) {
                let fitting = values
                    .iter()
                    .map(|&value| (self.type_of(value).bits() == ty.bits()).then(|| self.slice(value, ty, 0)));
                dwords.push(match fitting.collect::<Option<Leaves>>()?[..] {
                    [half] if part.is_narrow => self.emit(Op::ANYEXT, Type::I32, &[half], 0),
                    ref parts => self.concat(Type::I32, parts),
                });
            }
        }
        values.is_empty().then(|| (opcode, self.concat(Type::I32.with_lanes(dwords.len() as u32), &dwords)))
    }

    /// A vector cut to `count` lanes, or filled up with undefined ones.
    fn with_lane_count(&mut self, vector: Value, count: u32) -> Value {
        let ty = self.type_of(vector);
        if count <= ty.lanes() {
            return self.slice(vector, ty.element().with_lanes(count), 0);
        }
        let lane =
            |index| if index < ty.lanes() { self.lane(vector, index) } else { self.floating(Op::UNDEF, ty.element()) };
        let lanes: Leaves = (0..count).map(lane).collect();
        self.concat(ty.element().with_lanes(count), &lanes)
    }
}
