//! The compiler: input, pipeline and output.

use std::collections::HashSet;
use std::mem;

use wavelift_emit::Emitter;
use wavelift_ir::{Content, Linkage, Loc, Module, text, verify};
use wavelift_llvm::Reader;

use crate::pipeline::Pipeline;
use crate::source::is_wavelift_ir;
use crate::timings::time;
use crate::{Emit, Error, OptLevel, Options, Result, Stage, Target, Timings};

/// A compiler for one target. The same input always gives the same bytes, whatever it has compiled or refused before.
///
/// It keeps its buffers between calls, so reuse one. It shares nothing with another, so give each thread its own:
///
/// ```
/// use wavelift::{Compiler, Emit, Options};
///
/// let options = Options::new("gfx942".parse()?);
/// let compile = |name| {
///     let text = format!("define amdgpu_kernel void @{name}() {{ ret void }}");
///     Compiler::new(options.clone()).compile(&text, Emit::CodeObject)
/// };
/// let [first, second] = std::thread::scope(|scope| {
///     ["first", "second"].map(|name| scope.spawn(move || compile(name))).map(|thread| thread.join().unwrap())
/// });
/// assert!(first?.kernel("first").is_some() && second?.kernel("second").is_some());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Compiler {
    options: Options,
    reader: Reader,
    pipeline: Pipeline,
    emitter: Emitter,
    timings: Timings,
}

/// What compiling gives. [`kernel`](Self::kernel) tells a kernel's argument layout and resources.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// The output. Text is in UTF-8.
    pub bytes: Vec<u8>,
    /// The module after the last stage, where each kernel's `resources` say what it needs.
    pub module: Module,
    /// The processor that it is for.
    pub target: Target,
}

impl Compiler {
    /// A compiler with these settings.
    pub fn new(options: Options) -> Self {
        let (reader, pipeline, emitter, timings) = Default::default();
        Self { options, reader, pipeline, emitter, timings }
    }

    /// Compiles LLVM IR or `.wl` text, which it tells apart by the first word.
    ///
    /// ```
    /// use wavelift::{Compiler, Emit, Options, Place};
    ///
    /// let mut compiler = Compiler::new(Options::new("gfx942".parse()?));
    /// let error = compiler.compile("define amdgpu_kernel void @k() {\n  halt\n}", Emit::CodeObject).unwrap_err();
    /// assert_eq!(error.place, Some(Place { line: 2, column: 3 }));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn compile(&mut self, text: &str, emit: Emit) -> Result<Compiled> {
        let module = self.read(text)?;
        self.compile_sound(module, emit).map_err(|error| Error::locate(error, text))
    }

    /// Verifies and compiles a module that was built or read, from whatever stage its kernels are at.
    pub fn compile_module(&mut self, module: Module, emit: Emit) -> Result<Compiled> {
        let callers = module.callers.clone();
        let compiled = verify_input(&module).and_then(|()| self.compile_sound(module, emit));
        Ok(compiled.map_err(|error| callers.explain(error))?)
    }

    /// Another kind of output from the [`Compiled::module`] of a compiler with these settings. It runs no pass.
    pub fn emit(&mut self, module: &Module, emit: Emit) -> Result<Vec<u8>> {
        Ok(self.write(module, emit)?)
    }

    /// Reads and checks LLVM IR or `.wl` text, and runs no pass.
    pub fn read(&mut self, text: &str) -> Result<Module> {
        let is_wavelift = is_wavelift_ir(text);
        self.reader.target = Some(self.options.target);
        let read = || if is_wavelift { text::parse(text) } else { self.reader.read(text) };
        let module = time(self.options.timed, &mut self.timings.stages[Stage::Translate as usize], read);
        // The LLVM reader checks as it goes.
        let check = |module| {
            if is_wavelift || self.options.verify { verify_input(&module).map(|()| module) } else { Ok(module) }
        };
        module.and_then(check).map_err(|error| Error::locate(error, text))
    }

    /// Takes a result that is done with, so that the next compile of LLVM IR reuses its memory. For a large kernel that
    /// saves the time that the system would spend on fresh pages.
    pub fn recycle(&mut self, compiled: Compiled) {
        self.reader.recycle(compiled.module);
    }

    /// The time spent since the last call.
    pub fn take_timings(&mut self) -> Timings {
        mem::take(&mut self.timings)
    }

    pub(crate) fn compile_sound(&mut self, mut module: Module, emit: Emit) -> wavelift_ir::Result<Compiled> {
        if self.options.stop_after > Stage::Translate {
            wavelift_prepare::link(&mut module, &self.options.target, self.options.level > OptLevel::O0)?;
        }
        for f in &mut module.functions {
            // A pass that stops halfway may leave anything in its buffers.
            let result = self.pipeline.run(f, &module.globals, &self.options, &mut self.timings);
            result.inspect_err(|_| self.pipeline = Pipeline::default()).map_err(|error| error.or_at(f.loc))?;
        }
        let target = self.options.target;
        if self.options.stop_after >= Stage::Allocate {
            wavelift_machine::add_callee_resources(&mut module, &target)?;
        }
        Ok(Compiled { bytes: self.write(&module, emit)?, module, target })
    }

    fn write(&mut self, module: &Module, emit: Emit) -> wavelift_ir::Result<Vec<u8>> {
        let stage = module.functions.iter().map(|f| f.stage).fold(self.options.stop_after, Stage::min);
        if emit != Emit::Ir && stage < Stage::Finish {
            return Err(Loc::NONE.error(format!("a module that stops after {stage} can only be emitted as IR")));
        }
        let target = &self.options.target;
        time(self.options.timed, &mut self.timings.emit, || match emit {
            Emit::Ir => Ok(text::print(module).into_bytes()),
            Emit::Assembly => self.emitter.assembly(module, target).map(String::into_bytes),
            Emit::Object => self.emitter.object(module, target),
            Emit::CodeObject => self.emitter.code_object(module, target),
        })
    }
}

pub(crate) fn verify_input(module: &Module) -> wavelift_ir::Result<()> {
    if !matches!(module.code_object_version, 4..=6) {
        return Err(Loc::NONE.error("a module needs a code object version of 4, 5 or 6"));
    }
    wavelift_ir::verify_globals(&module.globals)?;
    let code =
        module.globals.values().filter(|data| data.content == Content::Code && data.linkage != Linkage::Imported);
    let (declared, mut names): (HashSet<_>, _) = (code.map(|data| &data.name).collect(), HashSet::new());
    if let Some(f) = module.functions.iter().find(|f| f.attributes.is_callable != declared.contains(&f.name)) {
        return Err(f
            .loc
            .error(format!("`{}` needs a global of code if it is a function, and none if it is a kernel", f.name)));
    }
    module.functions.iter().try_for_each(|f| match names.insert(&f.name) {
        true => verify(f, &module.globals),
        false => Err(f.loc.error(format!("the kernel `{}` is defined twice", f.name))),
    })
}
