//! Decides where slots are filled: as late as possible, but once for all the steps of a block that follow.

use std::collections::BTreeSet;

use super::{Flattener, Slot, Source, Step};

pub fn place(table: &Flattener, steps: Vec<Step>) -> Vec<Step> {
    let parameters = table.slots.iter().take_while(|slot| matches!(slot.source, Source::Parameter(_))).count();
    block(table, steps, (0..parameters).collect())
}

fn block(table: &Flattener, steps: Vec<Step>, mut filled: BTreeSet<Slot>) -> Vec<Step> {
    let inner_reads: Vec<_> = steps.iter().map(|step| reads_within(table, step)).collect();
    let all_reads: Vec<_> = steps.iter().map(|step| reads(table, std::slice::from_ref(step))).collect();
    let mut placed = Vec::new();
    for (position, mut step) in steps.into_iter().enumerate() {
        let read_later = |slot: &Slot| all_reads[position + 1..].iter().any(|reads| reads.contains(slot));
        let mut lets = Vec::new();
        // Several steps often search one class, each under tests of its own.
        for &slot in inner_reads[position].iter().filter(|slot| read_later(slot)) {
            let info = &table.slots[slot];
            let at_hand =
                |need: &Slot| filled.contains(need) || matches!(table.slots[*need].source, Source::Operand(..));
            if matches!(info.source, Source::Operations(_)) && info.needs.iter().all(at_hand) {
                fill(table, slot, &mut filled, &mut lets);
            }
        }
        match &mut step {
            Step::Let(_) => {}
            Step::Switch(slot, arms) => {
                fill_inputs(table, *slot, &mut filled, &mut lets);
                if read_later(slot) || inner_reads[position].contains(slot) {
                    fill(table, *slot, &mut filled, &mut lets);
                }
                arms.iter_mut().for_each(|(_, arm)| *arm = block(table, std::mem::take(arm), filled.clone()));
            }
            Step::Search(slot, body) | Step::Try(slot, body) => {
                fill_inputs(table, *slot, &mut filled, &mut lets);
                *body = block(table, std::mem::take(body), filled.iter().copied().chain([*slot]).collect());
            }
            Step::Fire { lets: own, result, .. } => {
                let mut filled = filled.clone();
                for slot in std::mem::take(own).into_iter().chain(result.variables()) {
                    fill(table, slot, &mut filled, own);
                }
            }
        }
        placed.extend(lets.into_iter().map(Step::Let).chain([step]));
    }
    placed
}

fn fill(table: &Flattener, slot: Slot, filled: &mut BTreeSet<Slot>, lets: &mut Vec<Slot>) {
    if filled.insert(slot) {
        fill_inputs(table, slot, filled, lets);
        lets.push(slot);
    }
}

fn fill_inputs(table: &Flattener, slot: Slot, filled: &mut BTreeSet<Slot>, lets: &mut Vec<Slot>) {
    match &table.slots[slot].source {
        // The length only has to have been tested.
        Source::Element(node, ..) => fill(table, *node, filled, lets),
        source => source.inputs().into_iter().for_each(|input| fill(table, input, filled, lets)),
    }
}

/// The slots that some steps read, directly or not.
fn reads(table: &Flattener, steps: &[Step]) -> BTreeSet<Slot> {
    let mut slots = BTreeSet::new();
    for step in steps {
        let own = match step {
            Step::Let(slot) | Step::Switch(slot, _) | Step::Search(slot, _) | Step::Try(slot, _) => vec![*slot],
            Step::Fire { lets, result, .. } => [lets.clone(), result.variables()].concat(),
        };
        slots.extend(own.iter().flat_map(|&slot| &table.slots[slot].needs).chain(&own));
        slots.append(&mut reads_within(table, step));
    }
    slots
}

/// The slots that the blocks within a step read.
fn reads_within(table: &Flattener, step: &Step) -> BTreeSet<Slot> {
    match step {
        Step::Switch(_, arms) => arms.iter().flat_map(|(_, arm)| reads(table, arm)).collect(),
        Step::Search(_, body) | Step::Try(_, body) => reads(table, body),
        Step::Let(_) | Step::Fire { .. } => BTreeSet::new(),
    }
}
