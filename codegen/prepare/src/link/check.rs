//! Refuses code that its runtime cannot launch, or that reads what its calling convention does not pass.

use wavelift_ir::{Function, Op, Result, Stage, field};
use wavelift_isa::convention::stack_resource;
use wavelift_isa::shader::{Runtime, Shader};
use wavelift_isa::{Feature, Target};

use super::nodes;

/// Each runtime launches only some kinds of code.
pub fn runtime(f: &Function, target: &Target) -> Result<()> {
    let fault = match (f.attributes.runtime, f.attributes.shader) {
        (Runtime::Hsa, Some(_)) => {
            "a shader needs the triple `amdgcn-mesa-mesa3d` or `amdgcn--`, and is not supported under HSA"
        }
        (Runtime::Mesa, None) if !f.attributes.is_callable => {
            "a kernel is not supported under `mesa3d`; use the triple `amdgcn-amd-amdhsa` or `amdgcn--`"
        }
        _ if f.attributes.is_graphics() && f.stage == Stage::Translate => return graphics_inputs(f, target),
        _ => return Ok(()),
    };
    Err(f.loc.error(fault))
}

/// Graphics code gets its arguments, and whatever ids the hardware keeps in registers of their own.
fn graphics_inputs(f: &Function, target: &Target) -> Result<()> {
    let shader = f.attributes.shader;
    let has_ids = shader.is_none_or(|shader| shader == Shader::Compute) && target.has(Feature::HasArchitectedSgprs);
    let is_absent = |op| match op {
        Op::WORKGROUP_ID | Op::WAVE_ID => !has_ids,
        Op::LDS_KERNEL_ID => shader.is_none(),
        Op::WORKITEM_ID | Op::KERNARG_SEGMENT | Op::IMPLICIT_ARGS => true,
        Op::DISPATCH_PACKET | Op::QUEUE | Op::DISPATCH_ID => true,
        _ => false,
    };
    let Some(node) = nodes(f).map(|inst| &f.nodes[inst]).find(|node| is_absent(node.op)) else { return Ok(()) };
    Err(node.loc.error(format!("`{:?}` is not supported in graphics code, which gets only its arguments", node.op)))
}

/// No argument may lie in the stack's resource, and a function has no argument segment.
pub fn convention(f: &Function, target: &Target) -> Result<()> {
    for node in nodes(f).filter(|_| f.stage == Stage::Translate).map(|inst| &f.nodes[inst]) {
        let first_sgpr = match node.op {
            Op::SGPR_ARGUMENT if f.attributes.is_callable => field::REGISTER.get(node.imm) as u8,
            Op::CALL => field::SCALARS.get(node.imm).trailing_zeros() as u8,
            _ => u8::MAX,
        };
        if stack_resource(target).contains(&first_sgpr) {
            return Err(node.loc.error(format!("s{first_sgpr} takes no argument here: it holds the stack's resource")));
        }
        if node.op == Op::KERNARG_SEGMENT && f.attributes.is_callable {
            return Err(node.loc.error("the kernel argument segment is not supported outside a kernel"));
        }
    }
    Ok(())
}
