//! Gives each kernel the registers and the stack that its callees need. It needs a module that has been allocated.

use wavelift_ir::call_graph::{CallGraph, Callee};
use wavelift_ir::{Attributes, Content, Function, Module, Result};
use wavelift_isa::abi::{ACCUMULATOR_ALIGN, Input};
use wavelift_isa::convention::STACK_ALIGN;
use wavelift_isa::shader::Runtime;
use wavelift_isa::{Feature, Target};

/// Only an HSA code object past version 4 can ask the runtime for a stack. Others bring one of the size that LLVM assumes.
const ASSUMED_STACK_BYTES: u64 = 16 << 10;

/// What a function needs, with all that it reaches.
#[derive(Clone, Copy, Default, PartialEq)]
struct Needs {
    sgprs: u16,
    vgprs: u16,
    agprs: u16,
    /// Whether it may call any function of the module.
    calls_indirectly: bool,
    /// Whether it may call a function of another.
    leaves_module: bool,
    dynamic_stack: bool,
}

impl Needs {
    fn and(self, other: Self) -> Self {
        Self {
            sgprs: self.sgprs.max(other.sgprs),
            vgprs: self.vgprs.max(other.vgprs),
            agprs: self.agprs.max(other.agprs),
            calls_indirectly: self.calls_indirectly || other.calls_indirectly,
            leaves_module: self.leaves_module || other.leaves_module,
            dynamic_stack: self.dynamic_stack || other.dynamic_stack,
        }
    }
}

/// Raises the resources of every kernel that calls, or whose stack grows. Doing so again changes nothing.
pub fn add_callee_resources(module: &mut Module, target: &Target) -> Result<()> {
    if !module.functions.iter().any(|f| f.resources.calls || f.resources.grows_stack) {
        return Ok(());
    }
    let graph = CallGraph::new(module);
    let own = |(f, &recurses): (&Function, &bool)| {
        let wavelift_ir::Resources { sgprs, vgprs, agprs, calls_indirectly, .. } = f.resources;
        Needs {
            sgprs,
            vgprs,
            agprs,
            calls_indirectly,
            leaves_module: false,
            dynamic_stack: recurses || calls_indirectly || f.resources.grows_stack,
        }
    };
    let mut needs: Vec<_> = module.functions.iter().zip(&graph.recurses).map(own).collect();
    let foreign = Needs { leaves_module: true, dynamic_stack: true, ..Needs::default() };
    graph.propagate(&mut needs, foreign, Needs::and);

    // The deepest chain of frames below each function, with no cycle taken twice.
    let mut below = vec![0_u64; needs.len()];
    for (caller, callee) in graph.calls() {
        if let Callee::Known(callee) = callee {
            below[caller] =
                below[caller].max(below[callee] + u64::from(module.functions[callee].resources.scratch_bytes));
        }
    }
    let callable = || module.functions.iter().enumerate().filter(|(_, f)| f.attributes.is_callable);
    let imports =
        module.globals.iter().any(|(global, data)| data.content == Content::Code && graph.bodies[global].is_none());
    let anyone =
        callable().fold(if imports { foreign } else { Needs::default() }, |all, (index, _)| all.and(needs[index]));
    let deepest = callable().map(|(index, f)| below[index] + u64::from(f.resources.scratch_bytes)).max().unwrap_or(0);

    let brings_stack = module.code_object_version == 4 || module.runtime != Runtime::Hsa;
    let needs_more = |f: &Function| (f.resources.calls || f.resources.grows_stack) && !f.attributes.is_callable;
    for (index, f) in module.functions.iter_mut().enumerate().filter(|(_, f)| needs_more(f)) {
        let (mut needs, mut stack) = match needs[index].calls_indirectly {
            true => (needs[index].and(anyone), below[index] + deepest),
            false => (needs[index], below[index]),
        };
        if brings_stack && std::mem::take(&mut needs.dynamic_stack) {
            stack += ASSUMED_STACK_BYTES;
        }
        raise(f, needs, stack, target)?;
    }
    Ok(())
}

fn raise(kernel: &mut Function, mut needs: Needs, stack: u64, target: &Target) -> Result<()> {
    let share = |items: u32| target.max_vgprs(items.div_ceil(target.wave_size() * target.simds_per_workgroup()));
    let limit = share(kernel.attributes.max_workgroup_size);
    if needs.leaves_module {
        // Code that is compiled on its own has what the largest workgroup leaves, and half as many AGPRs.
        let vgprs = needs.vgprs.max(share(Attributes::WORKGROUP_SIZE_LIMIT));
        let agprs = if target.has(Feature::HasMatrixCores) {
            limit.saturating_sub(vgprs.next_multiple_of(ACCUMULATOR_ALIGN)).min(vgprs / 2)
        } else {
            0
        };
        needs = needs.and(Needs { sgprs: target.max_sgprs(), vgprs, agprs, ..needs });
    }
    let vector =
        if needs.agprs == 0 { needs.vgprs } else { needs.vgprs.next_multiple_of(ACCUMULATOR_ALIGN) + needs.agprs };
    if vector > limit {
        return Err(kernel
            .loc
            .error(format!("with its callees, the kernel's {vector} vector registers are past the limit of {limit}")));
    }
    // Scratch is set up only for a kernel that asks for some.
    let is_expected = needs.dynamic_stack || !target.has(Feature::HasArchitectedFlatScratch);
    let stack = stack.max(if is_expected { STACK_ALIGN.into() } else { 0 });
    let (total, limit) = (stack + u64::from(kernel.resources.scratch_bytes), target.scratch_bytes());
    if total > limit.into() {
        return Err(kernel
            .loc
            .error(format!("with its callees, {total} bytes of stack are past the limit of {limit}")));
    }
    let resources = &mut kernel.resources;
    (resources.sgprs, resources.vgprs, resources.agprs) = (needs.sgprs, needs.vgprs, needs.agprs);
    (resources.callee_scratch_bytes, resources.dynamic_stack) = (stack as u32, needs.dynamic_stack);
    if resources.calls && target.has(Feature::HasArchitectedSgprs) {
        // A callee reads these from the trap handler's registers.
        [Input::WorkgroupX, Input::WorkgroupY, Input::WorkgroupZ]
            .into_iter()
            .for_each(|input| resources.inputs |= 1 << input as u16);
    }
    Ok(())
}
