//! Gives constant addresses to the LDS variables that a kernel uses, and to the stack slots that it still has.

use std::cmp::Reverse;

use cranelift_entity::{EntityRef, PrimaryMap};
use wavelift_ir::{AddressSpace, Function, Global, GlobalData, Op, Result, Value, field};
use wavelift_isa::Target;

use crate::edit::{Editor, Place};
use crate::pointers::Pointers;

#[derive(Default)]
pub struct Layout {
    /// Each `global` instruction, after the variable that it names.
    uses: Vec<(Global, Value)>,
}

impl Layout {
    /// Leaves its edits in `editor`.
    pub fn run(
        &mut self,
        f: &mut Function,
        globals: &PrimaryMap<Global, GlobalData>,
        target: &Target,
        pointers: &Pointers,
        editor: &mut Editor,
    ) -> Result<()> {
        self.uses.clear();
        f.resources.scratch_bytes = 0;
        for &place in &pointers.places {
            let node = &f.nodes[place.inst];
            match node.op {
                Op::ALLOCA => place_slot(f, place, target, editor)?,
                Op::GLOBAL => {
                    let global = Global::new(field::INDEX.get(node.imm) as usize);
                    let data = globals.get(global).ok_or_else(|| node.loc.error("no such global variable"))?;
                    if (data.space, node.ty.space()) != (AddressSpace::LOCAL, AddressSpace::LOCAL) {
                        let name = &data.name;
                        return Err(node
                            .loc
                            .error(format!("global variables outside LDS are not supported: `{name}`")));
                    }
                    self.uses.push((global, place.inst));
                }
                _ => {}
            }
        }
        self.place_variables(f, globals, target, editor)
    }

    /// The most aligned come first, which leaves the least padding. Dynamic ones come last, and share one address.
    fn place_variables(
        &mut self,
        f: &mut Function,
        globals: &PrimaryMap<Global, GlobalData>,
        target: &Target,
        editor: &mut Editor,
    ) -> Result<()> {
        self.uses.sort_unstable_by_key(|&(global, inst)| {
            (globals[global].size == 0, Reverse(globals[global].align), global.index(), inst)
        });
        let mut end = 0u64;
        for uses in self.uses.chunk_by(|a, b| a.0 == b.0) {
            let data = &globals[uses[0].0];
            let address = end.next_multiple_of(data.align.max(1).into());
            end = address + u64::from(data.size);
            if end > target.lds_bytes().into() {
                let (name, limit) = (&data.name, target.lds_bytes());
                return Err(data.loc.error(format!("with `{name}`, {end} bytes of LDS are past the limit of {limit}")));
            }
            uses.iter().for_each(|&(_, inst)| fix_address(f, inst, address, editor));
        }
        f.resources.lds_bytes = end as u32;
        Ok(())
    }
}

fn place_slot(f: &mut Function, place: Place, target: &Target, editor: &mut Editor) -> Result<()> {
    let node = &f.nodes[place.inst];
    if editor.cfg.loop_of(place.block).is_some() {
        return Err(node.loc.error("an `alloca` in a loop needs a stack that grows, which is not supported"));
    }
    let address = u64::from(f.resources.scratch_bytes).next_multiple_of(1 << field::SLOT_ALIGN.get(node.imm));
    let (end, limit) = ((address + field::SIZE.get(node.imm)).next_multiple_of(4), target.scratch_bytes());
    if end > limit.into() {
        return Err(node.loc.error(format!("{end} bytes of stack are past the limit of {limit}")));
    }
    f.resources.scratch_bytes = end as u32;
    fix_address(f, place.inst, address, editor);
    Ok(())
}

fn fix_address(f: &mut Function, inst: Value, address: u64, editor: &mut Editor) {
    let constant = f.constant(f.nodes[inst].ty, address);
    editor.replace(inst, constant);
}
