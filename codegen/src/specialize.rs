//! Compiling a kernel for known values of some of its arguments.

use std::fmt;

use wavelift_ir::{Function, Kind, Loc, Module, Type};

use crate::compiler::verify_input;
use crate::{Compiled, Compiler, Emit, Error, Result, Stage};

/// What a kernel is taken from.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// LLVM IR or `.wl` text.
    Text(&'a str),
    /// A module that was built, or [read](Compiler::read) once for many variants.
    Module(&'a Module),
}

/// An argument of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Which<'a> {
    /// The one of this name.
    Named(&'a str),
    /// The one at this position, from 0.
    At(usize),
}

/// A number of Rust's, which stands for an argument of the same kind and width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number(Type, u64);

/// The value of one argument, for [`Compiler::specialize`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Constant<'a> {
    argument: Which<'a>,
    /// The type that the argument must have, if the value has one.
    ty: Option<Type>,
    bits: u64,
}

impl<'a> Constant<'a> {
    /// A bool, an integer or a float, for the argument of this name or position.
    pub fn new(argument: impl Into<Which<'a>>, value: impl Into<Number>) -> Self {
        let Number(ty, bits) = value.into();
        Self { argument: argument.into(), ty: Some(ty), bits }
    }

    /// The bits of any scalar that has room for them, such as an f16 or a pointer.
    pub fn bits(argument: impl Into<Which<'a>>, bits: u64) -> Self {
        Self { argument: argument.into(), ty: None, bits }
    }

    /// The position of its argument in `f`, which it suits.
    fn position(&self, f: &Function) -> wavelift_ir::Result<usize> {
        let refuse = |fault: String| Err(f.loc.error(format!("argument {} of `{}` {fault}", self.argument, f.name)));
        let is_meant = |index: &usize| match self.argument {
            Which::Named(name) => !name.is_empty() && f.arguments[*index].name == name,
            Which::At(position) => *index == position,
        };
        let mut meant = (0..f.arguments.len()).filter(is_meant);
        let index = match (meant.next(), meant.next()) {
            (Some(index), None) => index,
            (None, _) => return refuse("does not exist".into()),
            _ => return refuse("is not the only one of that name".into()),
        };
        let (ty, by_reference) = (f.arguments[index].ty, f.arguments[index].by_reference);
        let is_in_lds = ty.kind() == Kind::Pointer && ty.bits() < u64::BITS;
        match self.ty {
            _ if by_reference || ty.lanes() > 1 || ty.bits() > u64::BITS => {
                refuse("is no scalar of at most 64 bits".into())
            }
            _ if is_in_lds => refuse("is an address that the runtime chooses".into()),
            Some(given) if given != ty => refuse(format!("is {ty}, but its constant is {given}")),
            _ if self.bits > ty.ones() => refuse(format!("is {ty}, which has no room for {:#x}", self.bits)),
            _ => Ok(index),
        }
    }
}

impl Compiler {
    /// Compiles one kernel with constants in place of some arguments. They fold through its arithmetic and its branches,
    /// and a short loop that they bound is unrolled.
    ///
    /// The kernel keeps its name and its argument layout, so the same launch serves. The module's other kernels are left
    /// out.
    ///
    /// ```
    /// use wavelift::{Compiler, Constant, Emit, Options};
    ///
    /// let text = "define amdgpu_kernel void @divide(ptr addrspace(1) %data, i32 %by) {
    ///   %x = load i32, ptr addrspace(1) %data
    ///   %quotient = udiv i32 %x, %by
    ///   store i32 %quotient, ptr addrspace(1) %data
    ///   ret void
    /// }";
    /// let mut compiler = Compiler::new(Options::new("gfx942".parse()?));
    /// let by_eight = compiler.specialize(text, "divide", &[Constant::new("by", 8)], Emit::Assembly)?;
    /// let assembly = String::from_utf8(by_eight.bytes)?;
    /// assert!(assembly.contains("s_lshr_b32") && !assembly.contains("v_rcp"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn specialize<'a>(
        &mut self,
        input: impl Into<Input<'a>>,
        kernel: &str,
        constants: &[Constant],
        emit: Emit,
    ) -> Result<Compiled> {
        let is_wanted = |f: &Function| f.name == kernel || f.attributes.is_callable || runs_by_itself(f);
        let compile = |compiler: &mut Self, mut module: Module| {
            replace_arguments(&mut module, kernel, constants)?;
            compiler.compile_sound(module, emit)
        };
        match input.into() {
            Input::Text(text) => {
                let mut module = self.read(text)?;
                module.functions.retain(is_wanted);
                compile(self, module).map_err(|error| Error::locate(error, text))
            }
            Input::Module(whole) => {
                let &Module { code_object_version, runtime, .. } = whole;
                let (globals, callers) = (whole.globals.clone(), whole.callers.clone());
                let functions = whole.functions.iter().filter(|f| is_wanted(f)).cloned().collect();
                let module = Module { functions, globals, code_object_version, runtime, callers };
                let compiled = verify_input(&module).and_then(|()| compile(self, module));
                Ok(compiled.map_err(|error| whole.callers.explain(error))?)
            }
        }
    }
}

fn runs_by_itself(f: &Function) -> bool {
    f.attributes.runs_at_load || f.attributes.runs_at_unload
}

fn replace_arguments(module: &mut Module, kernel: &str, constants: &[Constant]) -> wavelift_ir::Result<()> {
    let found = module.functions.iter_mut().find(|f| f.name == kernel && !f.attributes.is_callable);
    let f = found.ok_or_else(|| Loc::NONE.error(format!("there is no kernel `{kernel}`")))?;
    if f.stage != Stage::Translate {
        return Err(f
            .loc
            .error(format!("`{kernel}` has been through {}, and has no arguments left to replace", f.stage)));
    }
    let placed = constants.iter().map(|constant| Ok((constant.position(f)?, constant.bits)));
    let mut placed = placed.collect::<wavelift_ir::Result<Vec<_>>>()?;
    placed.sort_unstable();
    if let Some(pair) = placed.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        return Err(f.loc.error(format!("argument {} of `{kernel}` is given two constants", pair[0].0)));
    }
    wavelift_prepare::specialize(f, &placed);
    Ok(())
}

/// Declares each conversion, as the value that it takes and what it makes of that.
macro_rules! conversions {
    ($($to:ty { $($value:ident: $from:ty => $made:expr,)* })*) => {$($(
        impl<'a> From<$from> for $to {
            fn from($value: $from) -> Self {
                $made
            }
        }
    )*)*};
}

conversions! {
    Input<'a> {
        text: &'a str => Self::Text(text),
        text: &'a String => Self::Text(text),
        module: &'a Module => Self::Module(module),
    }
    Which<'a> {
        name: &'a str => Self::Named(name),
        position: usize => Self::At(position),
    }
    Number {
        value: bool => Self(Type::I1, value.into()),
        value: u8 => Self(Type::I8, value.into()),
        value: u16 => Self(Type::I16, value.into()),
        value: u32 => Self(Type::I32, value.into()),
        value: u64 => Self(Type::I64, value),
        value: i8 => value.cast_unsigned().into(),
        value: i16 => value.cast_unsigned().into(),
        value: i32 => value.cast_unsigned().into(),
        value: i64 => value.cast_unsigned().into(),
        value: f32 => Self(Type::F32, value.to_bits().into()),
        value: f64 => Self(Type::F64, value.to_bits()),
    }
}

impl fmt::Display for Which<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Named(name) => write!(f, "`{name}`"),
            Self::At(position) => write!(f, "{position}"),
        }
    }
}
