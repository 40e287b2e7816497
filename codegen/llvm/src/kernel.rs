//! The second pass: the parser's state, and a kernel's header and blocks.

use std::collections::VecDeque;
use std::mem;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use wavelift_ir::cfg::Cfg;
use wavelift_ir::{
    AddressSpace, Argument, Block, Function, Global, Loc, Module, Op, Type, Value, ValueList, check_types,
};
use wavelift_isa::Target;
use wavelift_isa::shader::{BARE_ARGUMENTS_OFFSET, Runtime, Shader};

use crate::cursor::Cursor;
use crate::function::Returns;
use crate::global::Rest;
use crate::locals::{Definition, Locals};
use crate::outline::Outline;
use crate::shader::PixelInput;
use crate::token::Token;
use crate::types::{Aggregates, Shape, Spelling};
use crate::{Result, invalid, unsupported};

/// How deep types and constants may nest.
const NESTING_LIMIT: u32 = 64;

/// Text seldom takes fewer bytes for a node than this, so a function's arena seldom has to grow.
const BYTES_PER_NODE: usize = 20;

/// What the parser keeps from one module to the next.
#[derive(Default)]
pub struct Buffers {
    aggregates: Aggregates,
    locals: Locals,
    cfg: Cfg,
    insts: Vec<Value>,
    constants: Vec<Value>,
    /// Finished functions, whose memory the next ones take.
    pub spares: Vec<Function>,
}

/// The state of the second pass. Each file of this crate adds the methods for its part of the language.
pub struct Parser<'a> {
    pub at: Cursor<'a>,
    pub outline: &'a Outline<'a>,
    pub target: Option<Target>,
    pub module: Module,
    pub aggregates: &'a mut Aggregates,
    pub named_types: FxHashMap<&'a str, Shape>,
    /// The latest vector types.
    pub vector_types: [Spelling; 6],
    pub globals: FxHashMap<&'a str, Global>,
    /// For each attribute group that a call has named: whether it forbids inlining.
    pub call_groups: FxHashMap<u32, bool>,
    /// The globals that have been named and not yet read to their end.
    pub unread: VecDeque<Rest>,
    /// The bytes that the initial values of variables take so far.
    pub initial_bytes: u64,
    pub returns: Returns,
    /// The arguments in VGPRs of the pixel shader being read.
    pub pixel_inputs: Vec<PixelInput>,
    depth: u32,

    pub f: Function,
    /// The block being read.
    pub block: Block,
    /// The instruction being read.
    pub loc: Loc,
    pub locals: &'a mut Locals,
    pub cfg: &'a mut Cfg,
    /// The instructions of the block being read.
    pub insts: &'a mut Vec<Value>,
    /// The instructions that make up constants. They open the entry block, where they dominate every use.
    pub constants: &'a mut Vec<Value>,
    spares: &'a mut Vec<Function>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, outline: &'a Outline<'a>, target: Option<Target>, buffers: &'a mut Buffers) -> Self {
        let Buffers { aggregates, locals, cfg, insts, constants, spares } = buffers;
        aggregates.layouts.clear();
        aggregates.members.clear();
        Self {
            at: Cursor::new(text, text.len()),
            outline,
            target,
            module: Module::default(),
            aggregates,
            named_types: FxHashMap::default(),
            vector_types: Default::default(),
            globals: FxHashMap::default(),
            call_groups: FxHashMap::default(),
            unread: VecDeque::new(),
            initial_bytes: 0,
            returns: Returns::default(),
            pixel_inputs: Vec::new(),
            depth: 0,
            f: Function::default(),
            block: Block::ENTRY,
            loc: Loc::NONE,
            locals,
            cfg,
            insts,
            constants,
            spares,
        }
    }

    pub fn module(mut self) -> Result<Module> {
        self.module.runtime = self.outline.runtime.unwrap_or_default();
        self.module_flags()?;
        for &(loc, length) in &self.outline.kernels {
            self.function(loc, length, Self::header)?;
        }
        self.startup_kernels()?;
        self.exports()?;
        while let Some(rest) = self.unread.pop_front() {
            match rest {
                Rest::Body(loc, length) => self.function(loc, length, Self::function_header)?,
                Rest::Value(loc, global) => {
                    self.at = self.at.at(loc);
                    self.variable_value(global)?;
                }
            }
        }
        self.check_symbols()?;
        wavelift_ir::verify_globals(&self.module.globals)?;
        Ok(self.module)
    }

    fn function(&mut self, loc: Loc, length: usize, header: fn(&mut Self) -> Result<()>) -> Result<()> {
        self.at = self.at.at(loc);
        self.at.advance();
        if let Some(mut spare) = self.spares.pop() {
            spare.clear_body();
            let Function { blocks, nodes, lists, code, .. } = spare;
            self.f = Function { blocks, nodes, lists, code, ..Function::default() };
        }
        self.f.nodes.reserve(length / BYTES_PER_NODE);
        self.f.lists.reserve(2 * length / BYTES_PER_NODE);
        self.begin_locals(length);
        self.insts.clear();
        self.constants.clear();
        header(self)?;
        self.body()?;
        self.resolve_locals()?;
        self.pack_pixel_inputs()?;
        self.module.functions.push(mem::take(&mut self.f));
        Ok(())
    }

    /// Escapes give one symbol several spellings, which the first pass takes for different names.
    fn check_symbols(&self) -> Result<()> {
        let mut seen = FxHashSet::default();
        let twice = self.module.functions.iter().find(|f| !seen.insert(&f.name));
        twice.map_or(Ok(()), |f| invalid(f.loc, format!("`@{}` is defined twice", f.name)))
    }

    fn header(&mut self) -> Result<()> {
        self.returns = Returns::default();
        while !self.at.eat_word("amdgpu_kernel") && !self.at.eat_word("spir_kernel") {
            if let Some(shader) = Shader::named(self.at.text()) {
                return self.keyword(|this| this.shader_header(shader));
            }
            if !self.eat_linkage() {
                return unsupported(self.at.loc(), format_args!("`{}` on a kernel", self.at.text()));
            }
        }
        self.at.expect_word("void")?;
        self.begin_function()?;
        let mut end = 0;
        while self.at.list_goes_on(self.f.arguments.is_empty(), b')')? {
            end = self.argument(end)?;
        }
        self.kernel_attributes()
    }

    /// Reads an argument that follows `start` bytes of others, and gives its end. An aggregate is passed like a `byref`
    /// argument, and loaded.
    fn argument(&mut self, start: u32) -> Result<u32> {
        self.loc = self.at.loc();
        let (loc, shape, promises) = (self.loc, self.shape()?, self.value_attributes()?);
        if promises.by_value.is_some() {
            return unsupported(loc, "a `byval` argument of a kernel");
        }
        let segment = Type::pointer(AddressSpace::CONSTANT);
        let mut argument = Argument { ty: segment, by_reference: true, ..Argument::default() };
        let mut layout = self.aggregates.layout(promises.by_reference.unwrap_or(shape));
        match (shape, promises.by_reference) {
            (Shape::Value(ty), None) => {
                let (pointee_align, noalias, readonly) = (promises.align as u8, promises.noalias, promises.readonly);
                argument = Argument {
                    ty,
                    pointee_align,
                    noalias,
                    readonly,
                    preload: promises.in_sgprs && self.module.runtime == Runtime::Hsa,
                    ..Argument::default()
                };
            }
            (Shape::Aggregate(_), None) => {}
            (_, Some(_)) if shape != Shape::Value(segment) => {
                return unsupported(loc, "a `byref` argument outside the constant address space");
            }
            (_, Some(_)) if promises.has_align => layout.align = 1 << promises.align,
            (_, Some(_)) => {}
        }
        let offset = u64::from(start).next_multiple_of(layout.align);
        if offset.max(layout.align) + layout.size > Function::ARGUMENT_BYTES_LIMIT.into() {
            return invalid(loc, "the kernel's arguments are over the limit of 1 MiB");
        }
        if argument.by_reference {
            (argument.pointee_size, argument.pointee_align) = (layout.size as u32, layout.align.ilog2() as u8);
        }
        let symbol = if self.at.token == Token::Named { self.at.symbol()? } else { String::new() };
        let (name, value) = (self.local_name(), self.f.add_param(Block::ENTRY, argument.ty, loc));
        let first = if self.module.runtime == Runtime::Hsa { 0 } else { BARE_ARGUMENTS_OFFSET };
        self.f.arguments.push(Argument { name: symbol, offset: first + offset as u32, ..argument });
        let definition = match shape {
            Shape::Value(_) => Definition::Value(value),
            Shape::Aggregate(_) => {
                let imm = self.place_fields(Op::LOAD, value, (layout.align | u64::from(first)).trailing_zeros())?;
                self.load_leaves(shape, value, imm).map(|leaves| self.aggregate(&leaves))?
            }
        };
        self.define(name, definition, loc)?;
        Ok((offset + layout.size) as u32)
    }

    fn body(&mut self) -> Result<()> {
        self.block()?;
        let entry: SmallVec<[Value; 128]> = self.insts.drain(..).collect();
        while self.at.token != Token::Mark(b'}') {
            self.block = self.f.add_block();
            self.block()?;
            self.f.blocks[self.block].insts = ValueList::from_slice(self.insts, &mut self.f.lists);
            self.insts.clear();
        }
        self.constants.extend(entry);
        self.f.blocks[Block::ENTRY].insts = ValueList::from_slice(self.constants, &mut self.f.lists);
        Ok(())
    }

    fn block(&mut self) -> Result<()> {
        let (loc, label) = (self.at.loc(), self.block_label()?);
        self.define(label, Definition::Block, loc)?;
        while !self.instruction()? {}
        Ok(())
    }

    /// Appends a node that is well typed by construction.
    #[inline]
    pub fn emit(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Value {
        let value = self.f.make(op, ty, args, imm, self.loc);
        self.insts.push(value);
        value
    }

    /// Appends a node whose types the text chose.
    #[inline]
    pub fn emit_checked(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Result<Value> {
        let value = self.emit(op, ty, args, imm);
        check_types(&self.f, value)?;
        Ok(value)
    }

    #[inline]
    pub fn type_of(&self, value: Value) -> Type {
        self.f.nodes[value].ty
    }

    /// Reads something that may hold its own kind.
    #[inline]
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == NESTING_LIMIT {
            return invalid(self.at.loc(), format!("nesting is over the limit of {NESTING_LIMIT} levels"));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Reads what follows the `=` of the entity at `loc`, and comes back.
    pub fn visit<T>(&mut self, loc: Loc, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let back = self.at;
        self.at = back.at(loc);
        self.at.advance();
        self.at.expect(b'=')?;
        let result = read(self);
        self.at = back;
        result
    }
}
