//! The header and the results of a shader, cut into the dwords of its calling convention.

use std::mem;
use std::ops::Range;

use cranelift_entity::{EntityRef, EntitySet};
use wavelift_ir::{Kind, Loc, Op, Type, Value, field};
use wavelift_isa::abi::Input;
use wavelift_isa::shader::{PIXEL_INPUTS, PixelInputs, Runtime, SGPRS, Shader, VGPRS};

use crate::aggregate::Leaves;
use crate::function::Returns;
use crate::kernel::Parser;
use crate::types::Shape;
use crate::{Result, invalid};

/// The attributes with which code outside HSA declines an input, after `amdgpu-no-`.
const DECLINED: [(&str, Input); 8] = [
    ("queue-ptr", Input::Queue),
    ("dispatch-id", Input::DispatchId),
    ("dispatch-ptr", Input::DispatchPacket),
    ("workgroup-id-x", Input::WorkgroupX),
    ("workgroup-id-y", Input::WorkgroupY),
    ("workgroup-id-z", Input::WorkgroupZ),
    ("workitem-id-y", Input::WorkitemY),
    ("workitem-id-z", Input::WorkitemZ),
];

/// A scalar or a vector among the arguments that a pixel shader gets in VGPRs.
pub struct PixelInput {
    /// The nodes that receive its dwords and join them.
    nodes: Range<usize>,
    /// The leaves of the argument that it is part of.
    argument: Leaves,
}

impl Parser<'_> {
    /// Reads from the calling convention of a shader into its body.
    pub fn shader_header(&mut self, shader: Shader) -> Result<()> {
        let extension = self.value_attributes()?.extension;
        let shape = if self.at.eat_word("void") { None } else { Some(self.shape()?) };
        self.begin_function()?;
        self.returns = Returns { shape, extension, ..Returns::default() };
        (self.f.attributes.shader, self.f.attributes.float_mode.ieee) = (Some(shader), false);
        self.f.interface.sgprs = self.module.runtime.leading_sgprs();
        self.count_results(shape)?;
        let mut is_first = true;
        while self.at.list_goes_on(mem::take(&mut is_first), b')')? {
            self.shader_argument(shader)?;
        }
        self.kernel_attributes()
    }

    fn count_results(&mut self, shape: Option<Shape>) -> Result<()> {
        let mut counts = [0, 0];
        for (_, ty) in shape.map_or(Ok(Leaves::new()), |shape| self.leaf_types(shape))? {
            counts[usize::from(is_returned_in_vgprs(ty))] += self.dword_count(Some(Shape::Value(ty)))?;
        }
        if counts[0] > SGPRS.into() || counts[1] > VGPRS.into() {
            return invalid(self.loc, format!("the results are over the limit of {SGPRS} SGPRs and {VGPRS} VGPRs"));
        }
        (self.f.interface.scalar_results, self.f.interface.vector_results) = (counts[0] as u8, counts[1] as u8);
        Ok(())
    }

    fn shader_argument(&mut self, shader: Shader) -> Result<()> {
        self.loc = self.at.loc();
        let (shape, promises) = (self.shape()?, self.value_attributes()?);
        if promises.by_value.is_some() {
            return invalid(self.loc, "a shader cannot take a `byval` argument; use `inreg` to pass one in SGPRs");
        }
        let (mut leaves, first_input) = (Leaves::new(), self.pixel_inputs.len());
        for (_, ty) in self.leaf_types(shape)? {
            let start = self.f.nodes.len();
            leaves.extend(self.join(Shape::Value(ty), |this| this.shader_dword(promises.in_sgprs))?);
            if shader == Shader::Pixel && !promises.in_sgprs {
                self.pixel_inputs.push(PixelInput { nodes: start..self.f.nodes.len(), argument: Leaves::new() });
            }
        }
        self.pixel_inputs[first_input..].iter_mut().for_each(|input| input.argument.clone_from(&leaves));
        let (name, definition) = (self.local_name(), self.definition(shape, &leaves));
        self.define(name, definition, self.loc)
    }

    fn shader_dword(&mut self, in_sgprs: bool) -> Result<Value> {
        let (op, count, limit, bank) = match in_sgprs {
            true => (Op::SGPR_ARGUMENT, &mut self.f.interface.sgprs, SGPRS, "SGPRs"),
            false => (Op::VGPR_ARGUMENT, &mut self.f.interface.vgprs, VGPRS, "VGPRs"),
        };
        if *count == limit {
            return invalid(self.loc, format!("the arguments are over the limit of {limit} {bank}"));
        }
        let register = mem::replace(count, *count + 1);
        Ok(self.emit(op, Type::I32, &[], field::REGISTER.of(register.into())))
    }

    /// Takes an attribute that only matters outside HSA, and tells whether it is one.
    pub fn graphics_attribute(&mut self, key: &str, value: &str, loc: Loc) -> Result<bool> {
        let (is_pixel, mut unused) = (self.f.attributes.shader == Some(Shader::Pixel), Default::default());
        let interface = if is_pixel { &mut self.f.interface } else { &mut unused };
        let number = || {
            let number = value.strip_prefix("0x").map_or_else(|| value.parse(), |hex| u32::from_str_radix(hex, 16));
            number.or_else(|_| invalid(loc, format!("`\"{key}\"` needs a number")))
        };
        match key {
            "InitialPSInputAddr" => interface.input_address = number()? as u16,
            "amdgpu-color-export" => interface.no_color_export = number()? == 0,
            "amdgpu-depth-export" => interface.depth_export = number()? != 0,
            // These steer optimisations, or concern only PAL.
            "amdgpu-nsa-threshold" | "amdgpu-wave-priority-threshold" | "amdgpu-git-ptr-high" => {}
            _ if self.module.runtime == Runtime::Hsa => return Ok(false),
            _ => {
                let declined = DECLINED.iter().find(|(name, _)| key.strip_prefix("amdgpu-no-") == Some(name));
                let Some((_, input)) = declined else { return Ok(false) };
                self.f.attributes.declined_inputs |= 1 << *input as u16;
            }
        }
        Ok(true)
    }

    /// The operands of a shader's `ret`.
    pub fn shader_results(&mut self, leaves: &[Value], extension: Option<Op>) -> Result<Leaves> {
        let mut leaves = Leaves::from_slice(leaves);
        leaves.sort_by_key(|leaf| is_returned_in_vgprs(self.type_of(*leaf)));
        self.cut(&leaves, extension)
    }

    /// Once the body of a pixel shader is read, leaves out the inputs that it does not use and closes the gaps.
    pub fn pack_pixel_inputs(&mut self) -> Result<()> {
        if self.f.attributes.shader != Some(Shader::Pixel) {
            return Ok(());
        }
        let (list, used) = (mem::take(&mut self.pixel_inputs), self.used_values());
        let mut inputs = PixelInputs { address: self.f.interface.input_address, enable: 0 };
        for (index, input) in (0..PIXEL_INPUTS).zip(&list) {
            inputs.enable |= u16::from(input.argument.iter().any(|&leaf| used.contains(leaf))) << index;
        }
        inputs.address |= inputs.enable;
        let mut next = if inputs.lacks_weights() { PixelInputs::FIRST_DWORDS } else { 0 };
        for (index, input) in (0..).zip(list) {
            let is_kept = index >= PIXEL_INPUTS || inputs.address >> index & 1 != 0;
            for value in input.nodes.map(Value::new) {
                let node = &mut self.f.nodes[value];
                if node.op == Op::VGPR_ARGUMENT {
                    // Nothing reads one that is left out, so any register will do.
                    node.imm = field::REGISTER.of(if is_kept { next.into() } else { 0 });
                    next += u8::from(is_kept);
                }
            }
        }
        if next > VGPRS {
            return invalid(self.f.loc, format!("the arguments are over the limit of {VGPRS} VGPRs"));
        }
        let (forced, interface) = (u16::from(inputs.lacks_weights()), &mut self.f.interface);
        (interface.input_address, interface.input_enable) = (inputs.address | forced, inputs.enable | forced);
        interface.vgprs = next.max(1);
        Ok(())
    }

    fn used_values(&self) -> EntitySet<Value> {
        let edges = self.f.blocks.values().flat_map(|data| &data.edges).map(|edge| edge.args);
        let mut used = EntitySet::new();
        used.extend(
            self.f.nodes.values().map(|node| node.args).chain(edges).flat_map(|list| self.f.list(list)).copied(),
        );
        used
    }
}

/// The convention sees the registers that LLVM cuts a value into, and those of a double or of several bf16 are integers.
fn is_returned_in_vgprs(ty: Type) -> bool {
    ty.is_float() && ty.element_bits() <= 32 && !(ty.kind() == Kind::BrainFloat && ty.lanes() > 1)
}
