//! Builds a kernel in generic IR, with variables and structured control flow in place of SSA by hand.
//!
//! ```
//! use wavelift_ir::{AddressSpace, Axis, Builder, Module, Type};
//!
//! let mut module = Module::default();
//! let mut b = Builder::new(&mut module, "squares");
//! let out = b.argument("out", Type::pointer(AddressSpace::GLOBAL));
//! let id = b.workitem_id(Axis::X);
//! let (square, address) = (b.imul(id, id), b.element(out, Type::I32, id));
//! b.store(square, address);
//! b.finish()?;
//! # Ok::<(), wavelift_ir::Error>(())
//! ```
//!
//! No method fails or panics on misuse. The first mistake is kept, and [`Builder::finish`] gives it with the line of
//! Rust that made it.

mod operations;

use std::panic::Location;

use cranelift_entity::EntityRef;
pub use operations::Axis;

use crate::cfg::Cfg;
use crate::ssa::{Ssa, Variable};
use crate::{AddressSpace, Argument, Attributes, Block, Error, Function, GlobalData, Loc, Module, Op, Result, Traits};
use crate::{Type, Value, check_types, field, verify};

/// A kernel under construction, and the block that is being added to.
pub struct Builder<'a> {
    module: &'a mut Module,
    f: Function,
    block: Block,
    ssa: Ssa,
    mistake: Option<Error>,
}

impl<'a> Builder<'a> {
    /// Starts a kernel that [`finish`](Self::finish) adds to `module`.
    pub fn new(module: &'a mut Module, name: &str) -> Self {
        let mut f = Function { name: name.into(), ..Function::default() };
        Self { module, block: f.add_block(), f, ssa: Ssa::default(), mistake: None }
    }

    /// The kernel's promises and settings.
    pub fn attributes(&mut self) -> &mut Attributes {
        &mut self.f.attributes
    }

    /// Adds an argument after the others.
    pub fn argument(&mut self, name: &str, ty: Type) -> Value {
        self.argument_with(Argument { name: name.into(), ty, ..Argument::default() })
    }

    /// Adds an argument with promises, such as `noalias`. Its offset is the next that suits its type.
    pub fn argument_with(&mut self, argument: Argument) -> Value {
        let end = self.f.arguments.last().map_or(0, |last| last.offset + last.ty.stride());
        let ty = argument.ty;
        self.f.arguments.push(Argument { offset: end.next_multiple_of(ty.alignment()), ..argument });
        self.f.add_param(Block::ENTRY, ty, Loc::NONE)
    }

    /// The address of a new array in LDS. With a `count` of 0 it is dynamic LDS, whose size the launch gives.
    #[track_caller]
    pub fn lds_array(&mut self, name: &str, element: Type, count: u32) -> Value {
        let (space, size, align) = (AddressSpace::LOCAL, element.stride().saturating_mul(count), element.alignment());
        let global = self.module.globals.push(GlobalData::variable(name.into(), space, size, align, Loc::NONE));
        self.op(Op::GLOBAL, Type::pointer(space), &[], field::INDEX.of(global.index() as u64))
    }

    /// Any operation of `rules/ir/ops.isle`, with the fields in `imm`. The other methods are short forms of this one.
    #[track_caller]
    pub fn op(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Value {
        let are_own = self.require(args.iter().all(|arg| self.f.nodes.is_valid(*arg)), "a value is another kernel's");
        let value = self.f.make(op, ty, if are_own { args } else { &[] }, imm, Loc::NONE);
        if let Err(error) = check_types(&self.f, value) {
            self.require(false, &error.message);
        }
        if !op.is(Traits::FLOATING) && self.require(!self.is_terminated(), "the block has already ended") {
            self.f.blocks[self.block].insts.push(value, &mut self.f.lists);
        }
        value
    }

    /// The type of a value.
    pub fn type_of(&self, value: Value) -> Type {
        self.f.nodes.get(value).map_or(Type::VOID, |node| node.ty)
    }

    /// A variable that holds `value` from here until it is [`set`](Self::set).
    #[track_caller]
    pub fn variable(&mut self, value: Value) -> Variable {
        let variable = self.ssa.variable(self.type_of(value));
        self.set(variable, value);
        variable
    }

    /// Gives `variable` a new value.
    #[track_caller]
    pub fn set(&mut self, variable: Variable, value: Value) {
        let ty = self.type_of(value);
        if self.require(ty != Type::VOID && self.ssa.type_of(variable) == Some(ty), "the variable has another type") {
            self.ssa.write(variable, self.block, value);
        }
    }

    /// What `variable` holds here.
    #[track_caller]
    pub fn get(&mut self, variable: Variable) -> Value {
        if self.require(self.ssa.type_of(variable).is_some(), "the variable is another kernel's") {
            return self.ssa.read(&mut self.f, variable, self.block);
        }
        self.op(Op::POISON, Type::I32, &[], 0)
    }

    /// Builds `then` for the work-items where `condition` holds.
    #[track_caller]
    pub fn if_then(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        self.if_else(condition, then, |_| {});
    }

    /// Builds `then` for the work-items where `condition` holds, and `otherwise` for the rest.
    #[track_caller]
    pub fn if_else(&mut self, condition: Value, then: impl FnOnce(&mut Self), otherwise: impl FnOnce(&mut Self)) {
        let [then_block, otherwise_block, join] = [(); 3].map(|()| self.block());
        self.branch(condition, then_block, otherwise_block);
        self.fill(then_block, then, join);
        self.fill(otherwise_block, otherwise, join);
        self.switch_to(join);
    }

    /// Repeats `body` while `condition` holds. Only variables carry values from one iteration to the next.
    #[track_caller]
    pub fn while_loop(&mut self, condition: impl FnOnce(&mut Self) -> Value, body: impl FnOnce(&mut Self)) {
        let [header, body_block, exit] = [(); 3].map(|()| self.block());
        self.jump(header);
        self.switch_to(header);
        let condition = condition(self);
        self.branch(condition, body_block, exit);
        self.fill(body_block, body, header);
        self.switch_to(exit);
    }

    /// A new block, for control flow of any other shape.
    pub fn block(&mut self) -> Block {
        self.f.add_block()
    }

    /// Adds to `block` from now on.
    #[track_caller]
    pub fn switch_to(&mut self, block: Block) {
        if self.require(self.f.blocks.is_valid(block), "the block is another kernel's") {
            self.block = block;
        }
    }

    /// Ends the block with a jump.
    #[track_caller]
    pub fn jump(&mut self, target: Block) {
        self.terminate(Op::JUMP, &[], &[target]);
    }

    /// Ends the block with a branch.
    #[track_caller]
    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        self.terminate(Op::BRIF, &[condition], &[then, otherwise]);
    }

    /// Ends the block, and the work-items that reach it.
    #[track_caller]
    pub fn ret(&mut self) {
        self.terminate(Op::RET, &[], &[]);
    }

    /// Returns from the current block if it is still open, verifies the kernel, and adds it to the module.
    pub fn finish(mut self) -> Result<()> {
        if !self.is_terminated() {
            self.ret();
        }
        self.mistake.take().map_or(Ok(()), Err)?;
        if let Some(open) = self.f.blocks.keys().find(|block| !ends_in_terminator(&self.f, *block)) {
            return Err(Loc::NONE.error(format!("{open} does not end in a jump, a branch or a return")));
        }
        let mut cfg = Cfg::default();
        cfg.compute(&self.f);
        self.ssa.finish(&mut self.f, &cfg);
        crate::verify_globals(&self.module.globals)?;
        verify(&self.f, &self.module.globals).map(|()| self.module.functions.push(self.f))
    }

    /// Builds `body` from `block` on, and then goes to `next` unless `body` has left for elsewhere.
    #[track_caller]
    fn fill(&mut self, block: Block, body: impl FnOnce(&mut Self), next: Block) {
        self.switch_to(block);
        body(self);
        if !self.is_terminated() {
            self.jump(next);
        }
    }

    #[track_caller]
    fn terminate(&mut self, op: Op, args: &[Value], targets: &[Block]) {
        let is_target = |block: &Block| self.f.blocks.is_valid(*block) && *block != Block::ENTRY;
        self.require(targets.iter().all(is_target), "the target is the entry block, or another kernel's");
        self.op(op, Type::VOID, args, 0);
        targets.iter().for_each(|target| self.f.add_edge(self.block, *target, &[]));
    }

    fn is_terminated(&self) -> bool {
        ends_in_terminator(&self.f, self.block)
    }

    /// Notes a mistake of the caller's unless `holds`.
    #[track_caller]
    fn require(&mut self, holds: bool, mistake: &str) -> bool {
        if !holds && self.mistake.is_none() {
            self.mistake = Some(Loc::NONE.error(format!("{}: {mistake}", Location::caller())));
        }
        holds
    }
}

fn ends_in_terminator(f: &Function, block: Block) -> bool {
    f.insts(block).last().is_some_and(|last| f.nodes[*last].op.is(Traits::TERMINATOR))
}
