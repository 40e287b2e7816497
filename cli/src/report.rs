//! `--report`: what each kernel needs, as JSON.

use std::path::Path;

use serde_json::{Value, json};
use wavelift::ir::{Function, Module};

/// The entries for the kernels of one input.
pub fn kernels(input: &Path, module: &Module) -> Vec<Value> {
    module.functions.iter().filter(|f| !f.attributes.is_callable).map(|f| kernel(input, f)).collect()
}

fn kernel(input: &Path, f: &Function) -> Value {
    let resources = &f.resources;
    json!({
        "input": input.to_string_lossy(),
        "kernel": f.name,
        "instructions": f.code.len(),
        "sgprs": resources.sgprs,
        "vgprs": resources.vgprs,
        "agprs": resources.agprs,
        "sgpr_spills": resources.sgpr_spills,
        "vgpr_spills": resources.vgpr_spills,
        "lds_bytes": resources.lds_bytes,
        "scratch_bytes": resources.scratch_bytes + resources.callee_scratch_bytes,
    })
}

/// The whole file.
pub fn render(target: &wavelift::Target, kernels: Vec<Value>) -> String {
    format!("{:#}\n", json!({ "target": target.to_string(), "kernels": kernels }))
}
