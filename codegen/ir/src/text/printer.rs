//! Prints a module. Faulty IR prints too, since that is when a dump is needed most.

use std::fmt::{self, Display, Formatter, Write};

use cranelift_entity::SecondaryMap;
use wavelift_isa::shader::Runtime;

use super::properties::{GLOBAL_WORDS, Properties};
use super::quoted::Quoted;
use super::{DIVERGENT_LOOP, STRAY_BITS};
use crate::{Block, Edge, Function, Kind, Module, Node, Op, Stage, Traits, Type, Value};

/// Numbers from this size on read better in hexadecimal.
const HEXADECIMAL_FROM: u64 = 1 << 16;

/// The `.wl` text of `module`, with each function's values numbered in layout order.
pub fn print(module: &Module) -> String {
    module.to_string()
}

impl Display for Module {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        writeln!(out, "code_object_version {}", self.code_object_version)?;
        if self.runtime != Runtime::Hsa {
            writeln!(out, "runtime {}", Runtime::ALL[self.runtime as usize].1)?;
        }
        for global in self.globals.values() {
            write!(out, "global {}", Quoted(&global.name))?;
            for (word, set) in GLOBAL_WORDS {
                let mut changed = global.clone();
                set(&mut changed);
                if changed == *global {
                    write!(out, " {word}")?;
                }
            }
            properties(out, "", global)?;
        }
        self.functions.iter().try_for_each(|f| write!(out, "\n{f}"))
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let keyword = if self.attributes.is_callable { "function" } else { "kernel" };
        writeln!(out, "{keyword} {}\n  stage {}", Quoted(&self.name), self.stage)?;
        for argument in &self.arguments {
            properties(out, format_args!("  argument {} {}", Quoted(&argument.name), argument.ty), argument)?;
        }
        if let Some(shader) = self.attributes.shader {
            properties(out, format_args!("  shader {}", shader.name()), &self.interface)?;
        }
        properties(out, "  attributes", &self.attributes)?;
        properties(out, "  float_mode", &self.attributes.float_mode)?;
        if self.resources != Default::default() {
            properties(out, "  resources", &self.resources)?;
        }
        for statement in &self.assembly {
            let constraints: Vec<_> = statement.constraints.iter().map(ToString::to_string).collect();
            writeln!(out, "  assembly {} \"{}\"", Quoted(&statement.text), constraints.join(" "))?;
        }
        let mut printer = Printer { f: self, numbers: number_values(self), out };
        self.blocks.keys().try_for_each(|block| printer.block(block))
    }
}

fn properties(out: &mut Formatter, head: impl Display, header: &impl Properties) -> fmt::Result {
    write!(out, "{head}")?;
    for (name, property) in header.clone().properties() {
        if let Some(numbers) = property.get() {
            write!(out, " :{name}")?;
            numbers.iter().try_for_each(|number| write!(out, " {number}"))?;
        }
    }
    writeln!(out)
}

fn number_values(f: &Function) -> SecondaryMap<Value, Option<u32>> {
    let mut numbers = SecondaryMap::new();
    if f.stage < Stage::Allocate {
        let lists = f.blocks.values().flat_map(|block| [block.params, block.lane_params, block.insts]);
        let values = lists.flat_map(|list| f.list(list)).filter(|value| f.nodes[**value].ty != Type::VOID);
        values.zip(0..).for_each(|(value, number)| numbers[*value] = Some(number));
    }
    numbers
}

struct Printer<'a, 'b> {
    f: &'a Function,
    numbers: SecondaryMap<Value, Option<u32>>,
    out: &'a mut Formatter<'b>,
}

impl Printer<'_, '_> {
    fn block(&mut self, block: Block) -> fmt::Result {
        let (f, data) = (self.f, &self.f.blocks[block]);
        write!(self.out, "{block}")?;
        if f.stage >= Stage::Allocate {
            writeln!(self.out, ":")?;
            let code = &f.code[data.code.start as usize..data.code.end as usize];
            return code.iter().try_for_each(|inst| writeln!(self.out, "  {inst}"));
        }
        self.list("(", f.params(block), ")", Self::param)?;
        self.list(" lanes(", f.list(data.lane_params), ")", Self::param)?;
        if data.heads_divergent_loop {
            write!(self.out, " :{DIVERGENT_LOOP}")?;
        }
        self.out.write_char(':')?;
        for &value in f.insts(block) {
            self.out.write_str("\n  ")?;
            self.instruction(value)?;
        }
        self.list(" -> ", &data.edges, "", Self::edge)?;
        self.list("\n  lanes -> ", &data.lane_edges, "", Self::edge)?;
        writeln!(self.out)
    }

    /// Prints nothing at all for an empty list.
    fn list<T: Copy>(
        &mut self,
        open: &str,
        items: &[T],
        close: &str,
        item: fn(&mut Self, T) -> fmt::Result,
    ) -> fmt::Result {
        for (index, &each) in items.iter().enumerate() {
            self.out.write_str(if index == 0 { open } else { ", " })?;
            item(self, each)?;
        }
        self.out.write_str(if items.is_empty() { "" } else { close })
    }

    fn param(&mut self, value: Value) -> fmt::Result {
        self.operand(value)?;
        write!(self.out, ": {}", self.f.nodes[value].ty)?;
        self.fields(self.f.nodes[value])
    }

    fn edge(&mut self, edge: Edge) -> fmt::Result {
        write!(self.out, "{}", edge.target)?;
        self.list("(", self.f.list(edge.args), ")", Self::operand)
    }

    fn instruction(&mut self, value: Value) -> fmt::Result {
        let node = self.f.nodes[value];
        match self.numbers[value] {
            Some(number) => write!(self.out, "%{number} = {} {}", node.op.name(), node.ty)?,
            None => self.out.write_str(node.op.name())?,
        }
        self.list(" ", self.f.args(value), "", Self::operand)?;
        self.fields(node)
    }

    fn operand(&mut self, value: Value) -> fmt::Result {
        match (self.numbers[value], self.f.nodes.get(value)) {
            (Some(number), _) => write!(self.out, "%{number}"),
            (_, Some(node)) if node.op == Op::CONST => self.constant(node.ty, node.imm),
            (_, Some(node)) if node.op.is(Traits::FLOATING) => write!(self.out, "{} {}", node.ty, node.op.name()),
            (_, node) => write!(self.out, "%unplaced.{}.{}", node.map_or("", |node| node.op.name()), value.as_u32()),
        }
    }

    fn constant(&mut self, ty: Type, bits: u64) -> fmt::Result {
        let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
        let negated = bits.wrapping_neg() & ty.ones();
        write!(self.out, "{ty} ")?;
        match ty.kind() {
            _ if bits > ty.ones() => write!(self.out, "{bits:#x}"),
            Kind::Float if ty == Type::F32 && single.is_finite() => write!(self.out, "{single:?}"),
            Kind::Float if ty == Type::F64 && double.is_finite() => write!(self.out, "{double:?}"),
            Kind::Float | Kind::BrainFloat => write!(self.out, "{bits:#x}"),
            _ if negated < bits.min(HEXADECIMAL_FROM) => write!(self.out, "-{negated}"),
            _ => self.number(bits),
        }
    }

    fn number(&mut self, number: u64) -> fmt::Result {
        if number < HEXADECIMAL_FROM { write!(self.out, "{number}") } else { write!(self.out, "{number:#x}") }
    }

    fn fields(&mut self, node: Node) -> fmt::Result {
        let mut rest = node.imm;
        for field in node.op.fields().iter().chain([&STRAY_BITS]) {
            let value = field.get(rest);
            rest &= !field.mask();
            if value == 0 {
                continue;
            }
            write!(self.out, " :{}", field.name)?;
            match field.values.get(value as usize) {
                Some(&name) if name != "_" => write!(self.out, " {name}")?,
                _ if field.width == 1 => {}
                _ if field.signed => write!(self.out, " {}", value as i64)?,
                _ => self.out.write_char(' ').and_then(|()| self.number(value))?,
            }
        }
        Ok(())
    }
}
