//! A table of what a pass works out once about each kind of instruction.

use crate::{Form, Opcode, Target};

const FORMS: usize = Form::Dpp as usize + 1;

/// A row for each opcode and form on one target. A kernel has few kinds of instruction, so a row is made when it is
/// first asked for.
pub struct ByOpcode<T> {
    target: Option<Target>,
    /// For each opcode and form, its place in `rows`, or one past them all.
    places: Box<[[u16; FORMS]; Opcode::ALL.len()]>,
    rows: Vec<T>,
}

impl<T> Default for ByOpcode<T> {
    fn default() -> Self {
        Self { target: None, places: Box::new([[u16::MAX; _]; _]), rows: Vec::new() }
    }
}

impl<T> ByOpcode<T> {
    /// Forgets the rows if they were made for another target.
    pub fn set_target(&mut self, target: &Target) {
        if self.target.replace(*target).is_some_and(|old| old != *target) {
            self.places.as_flattened_mut().fill(u16::MAX);
            self.rows.clear();
        }
    }

    /// The row of an instruction, which `make` gives if there is none yet.
    #[inline(always)]
    pub fn get(&mut self, opcode: Opcode, form: Form, make: impl FnOnce() -> T) -> &T {
        let place = usize::from(self.places[opcode as usize][form as usize]);
        if place < self.rows.len() { &self.rows[place] } else { self.add(opcode, form, make) }
    }

    #[cold]
    fn add(&mut self, opcode: Opcode, form: Form, make: impl FnOnce() -> T) -> &T {
        self.places[opcode as usize][form as usize] = self.rows.len() as u16;
        self.rows.push_mut(make())
    }
}
