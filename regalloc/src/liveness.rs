//! Which dwords are live where.
//!
//! Only a value that outlives its block gets a bit in the blocks' live sets, and values whose stretches of the layout
//! do not overlap share one. A set is therefore as wide as the register pressure, however long the function is.

use cranelift_entity::EntityRef;

use crate::function::{NOWHERE, Value};
use crate::graph::{Graph, Loop};
use crate::intervals::Numbering;
use crate::{Block, Function, Inst, Operand};

const NO_BIT: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Life {
    /// The last place in the layout at which the value is live.
    end: Inst,
    /// The block of its last read.
    end_block: Block,
    bit: u32,
    /// While a block is walked backward: its last use of the value.
    last_use: Inst,
}

#[derive(Default)]
pub(crate) struct Liveness {
    lives: Vec<Life>,
    /// For each operand, a bit for each dword that is dead after the instruction.
    dying: Vec<u32>,
    /// The most dwords live at once.
    pub pressure: u32,
    pub graph: Graph,
    /// The values that outlive their blocks, in order, each with the head of its block.
    travellers: Vec<(Value, Inst)>,
    /// The values that each block reads and an earlier one defines.
    arrivals: Vec<(Block, Value)>,
    bits: Numbering,
    /// The words in one set.
    words: usize,
    live_in: Vec<u64>,
    defined: Vec<u64>,
    live_out: Vec<u64>,
}

impl Liveness {
    pub fn compute(&mut self, f: &Function) {
        self.compute_ends(f);
        self.give_bits();
        self.solve(f);
        self.find_deaths(f);
    }

    /// Finds only the graph and where each value ends.
    pub fn compute_ends(&mut self, f: &Function) {
        self.graph.compute(f);
        self.lives.clear();
        let unused = |def| Life { end: def, end_block: Block::new(0), bit: NO_BIT, last_use: NOWHERE };
        self.lives.extend(f.values.values().map(|value| unused(value.def)));
        self.arrivals.clear();
        for (block, data) in &f.blocks {
            let lives = &mut self.lives[..];
            for_each_read(
                f,
                block,
                #[inline(always)]
                |inst, value| {
                    let life = &mut lives[value.index()];
                    // Until its first read here, a value ends at its definition or in an earlier block.
                    if life.end < data.head && f.values[value].def < data.head {
                        self.arrivals.push((block, value));
                    }
                    (life.end, life.end_block) = (inst, block);
                },
            );
        }

        self.travellers.clear();
        let (mut block, mut end) = (Block::new(0), f.end_of(Block::new(0)));
        for ((value, data), life) in f.values.iter().zip(&mut self.lives).filter(|((_, data), _)| data.def != NOWHERE) {
            while end <= data.def {
                block = Block::new(block.index() + 1);
                end = f.end_of(block);
            }
            if life.end_block > block {
                life.end = self.graph.entered_since(data.def, life.end_block).map_or(life.end, |around| around.last);
                self.travellers.push((value, f.blocks[block].head));
            }
        }
    }

    /// Whether `value`, which is live at the end of a predecessor, is live at the start of `block`.
    #[inline]
    pub fn is_live_in(&self, block: Block, value: Value) -> bool {
        self.live_in_test(block)(value)
    }

    /// The same, for asking of many values.
    #[inline]
    pub fn live_in_test(&self, block: Block) -> impl Fn(Value) -> bool {
        let (set, lives) = (self.live_in(block), &self.lives[..]);
        move |value| has_bit(set, lives[value.index()].bit)
    }

    /// Whether `value` is live at the end of `block`, other than as an argument.
    pub fn is_live_out(&self, f: &Function, block: Block, value: Value) -> bool {
        // Its bit is its own only between its definition and its end.
        let spans = |head: Inst| f.values[value].def < head && head <= self.end(value);
        f.edges_of(block).iter().any(|&(_, target)| spans(f.blocks[target].head) && self.is_live_in(target, value))
    }

    /// The loop that `value` lives through and ends with, if it does.
    pub fn last_loop(&self, f: &Function, value: Value) -> Option<Loop> {
        self.graph.entered_since(f.values[value].def, self.lives[value.index()].end_block)
    }

    /// How many dwords other than its parameters are live at the start of `block`.
    pub fn live_in_count(&self, block: Block) -> u32 {
        count_bits(self.live_in(block))
    }

    /// A bit for each dword of `operand` that is dead after its instruction.
    #[inline]
    pub fn dying(&self, operand: Operand) -> u32 {
        self.dying[operand.index()]
    }

    /// The last place in the layout at which `value` is live.
    #[inline]
    pub fn end(&self, value: Value) -> Inst {
        self.lives[value.index()].end
    }

    #[inline]
    fn live_in(&self, block: Block) -> &[u64] {
        &self.live_in[block.index() * self.words..][..self.words]
    }

    /// Gives a bit to each value that outlives its block.
    fn give_bits(&mut self) {
        self.bits.clear();
        for &(value, head) in &self.travellers {
            let life = &mut self.lives[value.index()];
            life.bit = self.bits.take(head.0, life.end.0);
        }
        self.words = self.bits.count().div_ceil(64) as usize;
    }

    /// Fills `live_in`.
    fn solve(&mut self, f: &Function) {
        let words = self.words;
        refill(&mut self.live_in, f.blocks.len() * words, 0);
        refill(&mut self.defined, f.blocks.len() * words, 0);
        refill(&mut self.live_out, words, 0);
        if words == 0 {
            return;
        }
        let mut travellers = self.travellers.iter().peekable();
        for block in f.blocks.keys() {
            let (start, head) = (block.index() * words, f.blocks[block].head);
            while let Some((value, _)) = travellers.next_if(|(_, own)| *own == head) {
                set_bit(&mut self.defined[start..], self.lives[value.index()].bit);
            }
        }
        for &(block, value) in &self.arrivals {
            set_bit(&mut self.live_in[block.index() * words..], self.lives[value.index()].bit);
        }

        let mut again = true;
        while std::mem::take(&mut again) {
            for block in f.blocks.keys().rev() {
                self.find_live_out(f, block);
                for (word, out) in (block.index() * words..).zip(&self.live_out) {
                    let new = out & !self.defined[word] & !self.live_in[word];
                    self.live_in[word] |= new;
                    again |= new != 0 && self.graph.heads_loop(block);
                }
            }
        }
    }

    fn find_live_out(&mut self, f: &Function, block: Block) {
        let edges = f.edges_of(block);
        for (word, out) in self.live_out.iter_mut().enumerate() {
            *out = edges.iter().fold(0, |out, (_, target)| out | self.live_in[target.index() * self.words + word]);
        }
    }

    /// Fills `dying` and measures the pressure.
    #[inline(never)]
    fn find_deaths(&mut self, f: &Function) {
        self.dying.resize(f.operands.len(), 0);
        self.pressure = 0;
        for block in f.blocks.keys().rev() {
            self.find_live_out(f, block);
            let (end, mut live) = (f.end_of(block), count_bits(&self.live_out));
            let (jump, mut inst, mut peak) = (f.jump_of(block), end, live);
            let (lives, live_out) = (&mut self.lives[..], &self.live_out[..]);
            for (operand, data) in f.operands_between(f.blocks[block].head, end).rev() {
                // Results may take the registers of dying operands, so the count between instructions is what matters.
                if data.inst != inst {
                    (inst, peak) = (data.inst, peak.max(live));
                }
                let mut dying = 0;
                f.each_dword(
                    data,
                    #[inline(always)]
                    |dword, value| {
                        let life = &mut lives[value.index()];
                        if life.last_use >= end && !has_bit(live_out, life.bit) {
                            if !data.role.reads() || is_held(f, value, Some(inst) == jump) {
                                (life.last_use, live) = (inst, live + 1);
                            }
                            dying |= 1 << dword;
                        } else if life.last_use == inst {
                            dying |= 1 << dword;
                        }
                    },
                );
                self.dying[operand.index()] = dying;
                live -= if data.role.reads() { 0 } else { u32::from(data.tuple.width()) };
            }
            peak = peak.max(live);
            self.pressure = self.pressure.max(peak);
            self.graph.note_pressure(block, peak);
        }
    }
}

/// Whether a read needs `value` to be kept somewhere. A jump makes a constant anew, which on another edge might
/// take a block of its own.
#[inline]
pub(crate) fn is_held(f: &Function, value: Value, on_jump: bool) -> bool {
    let value = &f.values[value];
    value.def != NOWHERE && !(on_jump && value.constant.is_some())
}

/// Visits, in order, every read in `block` of a value that has to be kept for it.
#[inline]
pub(crate) fn for_each_read(f: &Function, block: Block, mut visit: impl FnMut(Inst, Value)) {
    let (end, jump) = (f.end_of(block), f.jump_of(block));
    for (_, operand) in f.operands_between(f.blocks[block].head, end).filter(|(_, operand)| operand.role.reads()) {
        f.each_dword(
            operand,
            #[inline(always)]
            |_, value| {
                if is_held(f, value, Some(operand.inst) == jump) {
                    visit(operand.inst, value);
                }
            },
        );
    }
}

/// Makes `buffer` hold `len` copies of `item`.
pub(crate) fn refill<T: Clone>(buffer: &mut Vec<T>, len: usize, item: T) {
    buffer.clear();
    buffer.resize(len, item);
}

#[inline]
fn has_bit(set: &[u64], bit: u32) -> bool {
    set.get(bit as usize / 64).is_some_and(|word| word >> (bit % 64) & 1 != 0)
}

#[inline]
fn set_bit(set: &mut [u64], bit: u32) {
    set[bit as usize / 64] |= 1 << (bit % 64);
}

fn count_bits(set: &[u64]) -> u32 {
    set.iter().map(|word| word.count_ones()).sum()
}
