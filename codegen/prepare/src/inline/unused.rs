//! Drops the internal functions that nothing names any more, with their symbols.

use std::mem;

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use wavelift_ir::call_graph::{CallGraph, references};
use wavelift_ir::{Global, Linkage, Module, Op, field};

/// `graph` need only be right about the bodies of the globals.
pub fn drop_functions(module: &mut Module, graph: &CallGraph) {
    let mut is_kept: Vec<_> = module.functions.iter().map(|f| !f.attributes.is_callable).collect();
    let kernels = module.functions.iter().filter(|f| !f.attributes.is_callable);
    let (mut named, mut used): (Vec<_>, _) = (kernels.flat_map(references).collect(), EntitySet::new());
    for (global, data) in &module.globals {
        named.extend((data.linkage != Linkage::Internal || graph.bodies[global].is_none()).then_some(global));
        named.extend(data.pointers.iter().map(|pointer| pointer.target).chain(data.aliasee.map(Global::from_u32)));
    }
    while let Some(global) = named.pop() {
        if used.insert(global)
            && let Some(body) = graph.bodies[global]
        {
            is_kept[body] = true;
            named.extend(references(&module.functions[body]));
        }
    }
    let mut is_kept = is_kept.into_iter();
    module.functions.retain(|_| is_kept.next() == Some(true));

    let mut numbers = SecondaryMap::<Global, Option<Global>>::new();
    for (global, data) in mem::take(&mut module.globals).into_iter().filter(|(global, _)| used.contains(*global)) {
        numbers[global] = Some(module.globals.push(data));
    }
    for data in module.globals.values_mut() {
        data.aliasee = data.aliasee.and_then(|old| numbers[Global::from_u32(old)]).map(Global::as_u32);
        for pointer in &mut data.pointers {
            pointer.target = numbers[pointer.target].expect("what an initial value names is kept");
        }
    }
    for node in module.functions.iter_mut().flat_map(|f| f.nodes.values_mut()).filter(|node| node.op == Op::GLOBAL) {
        // One that names a dropped function is in no block.
        (node.op, node.imm) = match numbers[Global::new(field::INDEX.get(node.imm) as usize)] {
            Some(global) => (Op::GLOBAL, field::INDEX.set(node.imm, global.as_u32().into())),
            None => (Op::POISON, 0),
        };
    }
}
