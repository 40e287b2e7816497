//! The names of a kernel's values and blocks, and what must wait for its end: labels, phis and dominance.
//!
//! A value used before its definition gets a stand-in node.

use std::mem::{replace, take};

use cranelift_entity::EntityRef;
use cranelift_entity::packed_option::ReservedValue;
use wavelift_ir::{Block, Function, Loc, Op, Type, Value, ValueList};

use crate::aggregate::Leaves;
use crate::kernel::Parser;
use crate::names::Names;
use crate::token::{Token, number};
use crate::types::Shape;
use crate::{Result, invalid};

/// The operation of a stand-in. Its immediate becomes the value that it stands for.
const STAND_IN: Op = Op::EITHER;

/// A local name: twice its number, or for one that is spelt out, an odd number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Name(u32);

/// What a name stands for.
#[derive(Clone, Copy, Default)]
pub enum Definition {
    #[default]
    Missing,
    Block,
    Value(Value),
    /// An array or a struct, by its place in [`Locals::aggregates`].
    Aggregate(u32),
}

/// A mention of a name.
#[derive(Clone, Copy)]
struct Use {
    name: Name,
    loc: Loc,
}

/// What is meant of a named value: all of a scalar or a vector, or one of this many leaves of an aggregate.
#[derive(Clone, Copy)]
enum Part {
    Whole,
    Leaf { index: u16, of: u16 },
}

/// One `[value, label]` of a phi.
#[derive(Clone, Copy)]
struct Incoming {
    block: Block,
    param: u32,
    /// The constant, or else the parameter, which gives the type.
    value: Value,
    /// Its name, unless it is a constant.
    name: Option<Name>,
    part: Part,
    loc: Loc,
    label: Use,
}

/// The tables of one kernel.
#[derive(Default)]
pub struct Locals {
    /// By the two kinds of [`Name`]: each definition, and its block.
    definitions: [Vec<(Definition, u32)>; 2],
    /// The leaves of each value that is an aggregate.
    pub aggregates: Vec<ValueList>,
    names: Names,
    next_number: u32,
    /// Numbers from here on are hashed like spelt names, so that a huge one needs no huge table.
    sparse_from: u32,
    /// The label of each edge, in order.
    labels: Vec<Use>,
    incoming: Vec<Incoming>,
    /// The edges into blocks with phis, unreachable ones too: target, source and index there.
    joins: Vec<(Block, Block, usize)>,
    /// Uses before the definition: the stand-in, and the block of the use.
    early: Vec<(Use, Part, Value, Block)>,
    /// Uses outside the block of the definition: that block, and the block of the use.
    distant: Vec<(Block, Block, Loc)>,
    /// For the block whose phis are being resolved, the arguments of each predecessor.
    arguments: Vec<Value>,
    /// By predecessor: the block that it was last seen to lead to, and where its arguments start.
    rows: Vec<(Block, usize)>,
}

impl Locals {
    #[inline]
    fn get(&self, name: Name) -> (Definition, Block) {
        let (definition, block) =
            self.definitions[name.0 as usize & 1].get(name.0 as usize >> 1).copied().unwrap_or_default();
        (definition, Block::from_u32(block))
    }

    #[inline]
    fn note_use(&mut self, home: Block, block: Block, loc: Loc) {
        if home != block
            && home != Block::ENTRY
            && self.distant.last().is_none_or(|last| (last.0, last.1) != (home, block))
        {
            self.distant.push((home, block, loc));
        }
    }
}

impl Parser<'_> {
    /// Readies the tables for a kernel of `length` bytes.
    pub fn begin_locals(&mut self, length: usize) {
        let locals = &mut *self.locals;
        locals.definitions.iter_mut().for_each(Vec::clear);
        (locals.next_number, locals.sparse_from) = (0, length as u32);
        locals.aggregates.clear();
        locals.labels.clear();
        locals.incoming.clear();
        locals.joins.clear();
        locals.early.clear();
        locals.distant.clear();
        locals.names.clear();
    }

    /// Takes `%name`, if one is next.
    #[inline(always)]
    pub fn local_name(&mut self) -> Option<Name> {
        self.name_here().inspect(|_| self.at.advance())
    }

    /// The same, but stays on it.
    #[inline(always)]
    pub fn name_here(&mut self) -> Option<Name> {
        match self.at.token {
            Token::Numbered(number) if number < self.locals.sparse_from => Some(Name(number << 1)),
            Token::Numbered(_) | Token::Named => Some(self.spelt_token()),
            _ => None,
        }
    }

    #[inline(never)]
    fn spelt_token(&mut self) -> Name {
        match self.at.bytes() {
            [_, b'"', name @ .., _] | [_, name @ ..] | name => self.spelt(name),
        }
    }

    #[inline]
    fn spelt(&mut self, text: &[u8]) -> Name {
        Name(self.locals.names.number(text) << 1 | 1)
    }

    /// Takes the label that opens a block, if it has one.
    pub fn block_label(&mut self) -> Result<Option<Name>> {
        let (token, text) = match self.at.token {
            Token::Label | Token::Text => (self.at.token, self.at.name()),
            _ => return Ok(None),
        };
        self.at.advance();
        if token == Token::Text {
            self.at.expect(b':')?;
        }
        let is_number = token == Token::Label && text.bytes().all(|byte| byte.is_ascii_digit());
        let number =
            is_number.then(|| number(text.as_bytes())).flatten().filter(|number| *number < self.locals.sparse_from);
        Ok(Some(number.map_or_else(|| self.spelt(text.as_bytes()), |number| Name(number << 1))))
    }

    /// Defines `name`, or the next number if there is no name.
    #[inline(always)]
    pub fn define(&mut self, name: Option<Name>, mut definition: Definition, loc: Loc) -> Result<()> {
        // A name never stands for a stand-in, so that resolving one takes one step.
        match &mut definition {
            Definition::Value(value) => *value = self.settled(*value),
            Definition::Aggregate(aggregate) => self.settle_leaves(self.locals.aggregates[*aggregate as usize]),
            Definition::Missing | Definition::Block => {}
        }
        let Name(name) = name.unwrap_or(Name(self.locals.next_number << 1));
        let (table, index) = (&mut self.locals.definitions[name as usize & 1], name as usize >> 1);
        if name & 1 == 0 {
            self.locals.next_number = index as u32 + 1;
        }
        if table.len() <= index {
            table.resize(index + 64, Default::default());
        }
        match replace(&mut table[index], (definition, self.block.as_u32())) {
            (Definition::Missing, _) => Ok(()),
            _ => self.misnamed(loc, "is defined twice"),
        }
    }

    #[inline]
    fn settled(&mut self, value: Value) -> Value {
        if self.f.nodes[value].op == STAND_IN { self.copy_of(value) } else { value }
    }

    #[cold]
    fn copy_of(&mut self, value: Value) -> Value {
        self.emit(Op::SLICE, self.type_of(value), &[value], 0)
    }

    #[inline(never)]
    fn settle_leaves(&mut self, leaves: ValueList) {
        for index in 0..leaves.len() {
            leaves.as_mut_slice(&mut self.f.lists)[index] = self.settled(self.f.list(leaves)[index]);
        }
    }

    /// Reads a value of type `ty`.
    #[inline]
    pub fn value(&mut self, ty: Type) -> Result<Value> {
        let loc = self.at.loc();
        let Some(name) = self.local_name() else { return self.constant(ty) };
        match self.locals.get(name) {
            (Definition::Value(value), home) if self.type_of(value) == ty => {
                self.locals.note_use(home, self.block, loc);
                Ok(value)
            }
            _ => Ok(self.stand_in(Use { name, loc }, Part::Whole, ty)),
        }
    }

    #[inline(never)]
    fn stand_in(&mut self, used: Use, part: Part, ty: Type) -> Value {
        let stand_in = self.f.make(STAND_IN, ty, &[], 0, used.loc);
        self.locals.early.push((used, part, stand_in, self.block));
        stand_in
    }

    /// Reads a type and a value.
    #[inline]
    pub fn typed_value(&mut self) -> Result<Value> {
        let ty = self.ty()?;
        self.value(ty)
    }

    /// Reads the name of an aggregate.
    pub fn named_leaves(&mut self, shape: Shape) -> Result<Leaves> {
        let (used, types) = (self.label()?, self.leaf_types(shape)?);
        let is_early = matches!(self.locals.get(used.name).0, Definition::Missing);
        let of = types.len() as u16;
        let leaf = |(index, (_, ty))| {
            if is_early {
                return Ok(self.stand_in(used, Part::Leaf { index, of }, ty));
            }
            let (leaf, home) = self.value_named(used, Part::Leaf { index, of }, ty)?;
            self.locals.note_use(home, self.block, used.loc);
            Ok(leaf)
        };
        (0..).zip(types).map(leaf).collect()
    }

    fn label(&mut self) -> Result<Use> {
        let loc = self.at.loc();
        self.local_name().map_or_else(|| self.at.expected("a label"), |name| Ok(Use { name, loc }))
    }

    /// Reads `label %name` as the next edge of this block.
    pub fn edge(&mut self) -> Result<()> {
        self.at.expect_word("label")?;
        let label = self.label()?;
        self.locals.labels.push(label);
        self.f.add_edge(self.block, Block::ENTRY, &[]);
        Ok(())
    }

    /// Reads `[value, label]` for a phi whose leaves are `params`, the newest parameters of this block.
    pub fn incoming(&mut self, shape: Shape, params: &[Value]) -> Result<()> {
        self.at.expect(b'[')?;
        let (loc, name) = (self.at.loc(), self.local_name());
        let constants = if name.is_none() { self.constant_leaves(shape)? } else { Leaves::new() };
        self.at.expect(b',')?;
        let (label, first) = (self.label()?, self.f.params(self.block).len() - params.len());
        for (index, &value) in if name.is_none() { &constants } else { params }.iter().enumerate() {
            let part = match shape {
                Shape::Value(_) => Part::Whole,
                Shape::Aggregate(_) => Part::Leaf { index: index as u16, of: params.len() as u16 },
            };
            let param = (first + index) as u32;
            self.locals.incoming.push(Incoming { block: self.block, param, value, name, part, loc, label });
        }
        self.at.expect(b']')
    }

    /// Finishes the kernel, now that every name is known.
    pub fn resolve_locals(&mut self) -> Result<()> {
        self.resolve_labels()?;
        self.resolve_early_uses()?;
        self.resolve_phis()?;
        if !self.locals.distant.is_empty() {
            self.cfg.compute(&self.f);
        }
        let misplaced =
            |&&(home, block, _): &&(_, _, Loc)| self.cfg.is_reachable(block) && !self.cfg.dominates(home, block);
        self.locals
            .distant
            .iter()
            .find(misplaced)
            .map_or(Ok(()), |(.., loc)| self.misnamed(*loc, "does not dominate this use"))
    }

    fn resolve_labels(&mut self) -> Result<()> {
        let mut labels = 0..;
        for block in self.f.blocks.keys() {
            for (edge, label) in (0..self.f.blocks[block].edges.len()).zip(&mut labels) {
                let label = self.locals.labels[label];
                let target = self.block_named(label)?;
                if target == Block::ENTRY {
                    return self.misnamed(label.loc, "is the entry block, to which nothing may branch");
                }
                self.f.blocks[block].edges[edge].target = target;
                if !self.f.blocks[target].params.is_empty() {
                    self.locals.joins.push((target, block, edge));
                }
            }
        }
        Ok(())
    }

    fn resolve_early_uses(&mut self) -> Result<()> {
        let mut has_graph = false;
        for index in 0..self.locals.early.len() {
            let (used, part, stand_in, block) = self.locals.early[index];
            let (mut value, home) = self.value_named(used, part, self.type_of(stand_in))?;
            if home == block {
                if !replace(&mut has_graph, true) {
                    self.cfg.compute(&self.f);
                }
                if self.cfg.is_reachable(block) {
                    return self.misnamed(used.loc, "is used before its definition");
                }
                // Code that never runs may go round in circles, which no pass has to expect.
                value = self.floating(Op::POISON, self.type_of(stand_in));
            }
            self.locals.note_use(home, block, used.loc);
            self.f.nodes[stand_in].imm = value.as_u32().into();
        }
        if !self.locals.early.is_empty() {
            let Function { nodes, lists, .. } = &mut self.f;
            for value in nodes.keys() {
                let args = nodes[value].args;
                for arg in args.as_mut_slice(lists).iter_mut().filter(|arg| nodes[**arg].op == STAND_IN) {
                    *arg = Value::new(nodes[*arg].imm as usize);
                }
            }
        }
        Ok(())
    }

    /// Turns each block's phis into the arguments of the edges that lead to it.
    fn resolve_phis(&mut self) -> Result<()> {
        let (incoming, mut joins) = (take(&mut self.locals.incoming), take(&mut self.locals.joins));
        joins.sort_unstable();
        self.locals.rows.clear();
        self.locals.rows.resize(self.f.blocks.len(), (Block::ENTRY, 0));
        let mut later = &joins[..];
        for phis in incoming.chunk_by(|a, b| a.block == b.block) {
            let edges;
            (edges, later) = later.split_at(later.partition_point(|(target, ..)| *target == phis[0].block));
            self.resolve_block(phis, edges)?;
        }
        (self.locals.incoming, self.locals.joins) = (incoming, joins);
        Ok(())
    }

    fn resolve_block(&mut self, phis: &[Incoming], edges: &[(Block, Block, usize)]) -> Result<()> {
        let (block, width) = (phis[0].block, self.f.params(phis[0].block).len());
        let lacking = |f: &Function, param: usize| {
            invalid(f.nodes[f.params(block)[param]].loc, "a phi lacks an entry for some edge")
        };
        // A phi has an entry for each edge, so a table larger than this is sure to have a hole.
        if edges.len() * width > phis.len() {
            return lacking(&self.f, 0);
        }
        for (row, &(_, pred, _)) in edges.iter().enumerate() {
            self.locals.rows[pred.index()] = (block, row * width);
        }
        self.locals.arguments.clear();
        self.locals.arguments.resize(edges.len() * width, Value::reserved_value());
        phis.iter().try_for_each(|incoming| self.place(incoming))?;
        for &(_, pred, edge) in edges {
            let args = &self.locals.arguments[self.locals.rows[pred.index()].1..][..width];
            if let Some(hole) = args.iter().position(Value::is_reserved_value) {
                return lacking(&self.f, hole);
            }
            self.f.blocks[pred].edges[edge].args = ValueList::from_slice(args, &mut self.f.lists);
        }
        Ok(())
    }

    fn place(&mut self, &Incoming { block, param, mut value, name, part, loc, label }: &Incoming) -> Result<()> {
        let pred = self.block_named(label)?;
        if let Some(name) = name {
            let home;
            (value, home) = self.value_named(Use { name, loc }, part, self.type_of(value))?;
            self.locals.note_use(home, pred, loc);
        }
        let (successor, row) = self.locals.rows[pred.index()];
        if successor != block {
            return self.misnamed(label.loc, "is not a predecessor of the phi's block");
        }
        let earlier = replace(&mut self.locals.arguments[row + param as usize], value);
        if earlier.is_reserved_value() || earlier == value || name.is_none() && same_constant(&self.f, earlier, value) {
            return Ok(());
        }
        self.misnamed(label.loc, "has two different values in this phi")
    }

    fn block_named(&self, label: Use) -> Result<Block> {
        match self.locals.get(label.name) {
            (Definition::Block, block) => Ok(block),
            _ => self.misnamed(label.loc, "is not the label of any block"),
        }
    }

    fn value_named(&self, Use { name, loc }: Use, part: Part, ty: Type) -> Result<(Value, Block)> {
        let (definition, home) = self.locals.get(name);
        let definition = match (definition, part) {
            (Definition::Aggregate(aggregate), Part::Leaf { index, of })
                if let leaves = self.locals.aggregates[aggregate as usize]
                    && leaves.len() == of.into() =>
            {
                Definition::Value(self.f.list(leaves)[usize::from(index)])
            }
            (Definition::Missing, _) | (_, Part::Whole) => definition,
            _ => return self.misnamed(loc, "is not an aggregate of this type"),
        };
        match (definition, home) {
            (Definition::Value(value), home) if self.type_of(value) == ty => Ok((value, home)),
            (Definition::Value(value), _) => self.misnamed(loc, &format!("has type {}, not {ty}", self.type_of(value))),
            (Definition::Missing, _) => self.misnamed(loc, "is not defined"),
            _ => self.misnamed(loc, &format!("is not a value of type {ty}")),
        }
    }

    #[cold]
    fn misnamed<T>(&self, loc: Loc, fault: &str) -> Result<T> {
        invalid(loc, format!("`{}` {fault}", self.at.at(loc).text()))
    }
}

/// Whether `a` is the same tree as the constant `b`, whose depth the nesting limit bounds.
fn same_constant(f: &Function, a: Value, b: Value) -> bool {
    let shape = |value: Value| (f.nodes[value].op, f.nodes[value].ty, f.nodes[value].imm, f.args(value).len());
    shape(a) == shape(b) && f.args(a).iter().zip(f.args(b)).all(|(a, b)| same_constant(f, *a, *b))
}
