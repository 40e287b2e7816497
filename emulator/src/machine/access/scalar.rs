//! Scalar loads.

use wavelift_isa::{Operand, Reg, field};

use super::{DWORD, extend, resource};
use crate::error::{Check, Fault};
use crate::machine::registers::Registers;
use crate::machine::site::{Site, unmodelled};
use crate::memory::Memory;
use crate::resource::Resource;

/// Carries out `s_load` or `s_buffer_load` into `result`.
pub(in crate::machine) fn scalar_load(
    site: &Site,
    result: Reg,
    registers: &mut Registers,
    memory: &Memory,
) -> Result<(), Fault> {
    let (inst, [base, scalar_offset, ..]) = (&site.inst, site.inst.uses);
    let shape = inst.opcode.info().access.ok_or_else(|| unmodelled("this instruction"))?;
    let (size, coherent) =
        (usize::from(shape.bytes).min(DWORD), field::SC0.is_set(inst.mods) || field::CACHE_SCOPE.is_set(inst.mods));
    let offset = field::OFFSET.get(inst.mods).wrapping_add(registers.read(scalar_offset, 0));
    let is_buffer = matches!(base, Operand::Reg(reg) if reg.dwords > 2);
    let (resource, base) =
        (is_buffer.then(|| resource(registers, base, &site.target)).transpose()?, registers.read(base, 0));
    for (value, step) in registers.scalars_mut(result).iter_mut().zip((0..).step_by(DWORD)) {
        let offset = offset.wrapping_add(step);
        let in_buffer = |resource: Resource| resource.for_scalars().address(None, (offset as u32).into(), 0, 1);
        *value = match resource.map_or(Some(base.wrapping_add(offset)), in_buffer) {
            Some(address) if !address.is_multiple_of(size as u64) => {
                return Err(
                    Check::Access.fault(format!("loads from address {address:#x}, which is not aligned to {size}"))
                );
            }
            Some(address) => extend(memory.read_dword(address, coherent)?, size, shape.signed),
            None => 0,
        };
    }
    Ok(())
}
