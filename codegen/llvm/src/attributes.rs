//! Attributes of kernels, arguments and calls. Each is modelled, known to be safe to ignore, or refused.

use wavelift_ir::{Attributes, Loc, Op};
use wavelift_isa::abi::SERVICES;
use wavelift_isa::convention::Convention;

use crate::kernel::Parser;
use crate::token::Token;
use crate::types::Shape;
use crate::{Result, invalid, unsupported};

/// Target features that change what code must be emitted, and that only the command line may set.
const BINDING_FEATURES: [&str; 3] = ["+tgsplit", "+precise-memory", "-unaligned-access-mode"];

/// The denormal mode that flushes nothing.
const KEEP: u32 = 3;
/// Marks a denormal mode that is whatever the caller has.
const DYNAMIC: u32 = 4;

/// What the attributes of an argument or a result promise.
#[derive(Default)]
pub struct Promises {
    /// The logarithm of a pointer's alignment.
    pub align: u32,
    pub has_align: bool,
    /// What a `byref` pointer points to.
    pub by_reference: Option<Shape>,
    /// What a `byval` pointer points to.
    pub by_value: Option<Shape>,
    /// How an integer fills its registers.
    pub extension: Option<Op>,
    pub in_sgprs: bool,
    /// The calling convention, which stands among the attributes of a result.
    pub convention: Convention,
    pub noalias: bool,
    pub readonly: bool,
    /// The bits that its range leaves 0.
    pub zeros: u64,
}

/// Whether a function attribute only promises something, or steers an optimisation. Under `strictfp` each float
/// operation says for itself what it may assume.
fn is_hint(word: &str) -> bool {
    matches!(
        word,
        "alignstack"
            | "alwaysinline"
            | "argmemonly"
            | "cold"
            | "comdat"
            | "convergent"
            | "disable_sanitizer_instrumentation"
            | "hot"
            | "inaccessiblememonly"
            | "inlinehint"
            | "local_unnamed_addr"
            | "memory"
            | "minsize"
            | "mustprogress"
            | "nobuiltin"
            | "nocallback"
            | "nocreateundeforpoison"
            | "noduplicate"
            | "nofree"
            | "noimplicitfloat"
            | "noinline"
            | "nomerge"
            | "noprofile"
            | "norecurse"
            | "noreturn"
            | "nosync"
            | "nounwind"
            | "null_pointer_is_valid"
            | "optnone"
            | "optsize"
            | "readnone"
            | "readonly"
            | "speculatable"
            | "ssp"
            | "strictfp"
            | "sspstrong"
            | "unnamed_addr"
            | "uwtable"
            | "willreturn"
            | "writeonly"
    )
}

fn forbids_inlining(word: &str) -> bool {
    matches!(word, "noinline" | "noduplicate" | "optnone")
}

/// As [`is_hint`], for an attribute that starts with `amdgpu-`.
fn is_amdgpu_hint(key: &str) -> bool {
    matches!(
        key,
        "implicitarg-num-bytes"
            | "max-memory-clause"
            | "max-num-workgroups"
            | "memory-bound"
            | "sched-strategy"
            | "unroll-threshold"
            | "unsafe-fp-atomics"
            | "wave-limiter"
    )
}

impl Parser<'_> {
    /// Takes a word of linkage or visibility. A code object exports all its kernels and none of its LDS.
    pub fn eat_linkage(&mut self) -> bool {
        matches!(
            self.at.text(),
            "private"
                | "internal"
                | "linkonce"
                | "linkonce_odr"
                | "weak"
                | "weak_odr"
                | "common"
                | "external"
                | "extern_weak"
                | "dllexport"
                | "dso_local"
                | "dso_preemptable"
                | "default"
                | "hidden"
                | "protected"
                | "unnamed_addr"
                | "local_unnamed_addr"
        ) && self.at.eat(Token::Word)
    }

    /// Reads the attributes of an argument or a result.
    #[inline]
    pub fn value_attributes(&mut self) -> Result<Promises> {
        let mut promises = Promises::default();
        while matches!(self.at.token, Token::Word | Token::Text) {
            match self.at.text() {
                "align" => {
                    let is_bracketed = self.keyword(|this| Ok(this.at.eat_mark(b'(')))?;
                    promises.align = self.at.alignment()?;
                    if is_bracketed {
                        self.at.expect(b')')?;
                    }
                    promises.has_align = true;
                    continue;
                }
                word @ ("byref" | "byval") => {
                    self.keyword(|this| this.at.expect(b'('))?;
                    *if word == "byref" { &mut promises.by_reference } else { &mut promises.by_value } =
                        Some(self.shape()?);
                    self.at.expect(b')')?;
                    continue;
                }
                "range" => {
                    self.keyword(|this| this.at.expect(b'('))?;
                    promises.zeros = self.range(false)?;
                    self.at.expect(b')')?;
                    continue;
                }
                "zeroext" => promises.extension = Some(Op::ZEXT),
                "signext" => promises.extension = Some(Op::SEXT),
                "inreg" => promises.in_sgprs = true,
                "amdgpu_gfx" => promises.convention = Convention::Graphics,
                "noalias" => promises.noalias = true,
                "readonly" | "readnone" => promises.readonly = true,
                "noundef"
                | "captures"
                | "nocapture"
                | "writeonly"
                | "nonnull"
                | "sret"
                | "nofree"
                | "dereferenceable"
                | "dereferenceable_or_null"
                | "nofpclass"
                | "initializes"
                | "writable"
                | "immarg"
                | "returned"
                | "dead_on_unwind"
                | "dead_on_return"
                | "fastcc"
                | "coldcc"
                | "ccc" => {}
                word @ ("amdgpu_gfx_whole_wave" | "amdgpu_kernel" | "spir_func" | "tailcc" | "cc") => {
                    return unsupported(self.at.loc(), format_args!("the calling convention `{word}`"));
                }
                word @ ("inalloca" | "preallocated" | "elementtype" | "nest") => {
                    return unsupported(self.at.loc(), format_args!("a `{word}` argument"));
                }
                text if text.starts_with('"') => {
                    return unsupported(self.at.loc(), format_args!("the attribute `{text}`"));
                }
                _ => break,
            }
            self.skip_attribute()?;
        }
        Ok(promises)
    }

    /// Whether the attributes that follow the arguments of a call forbid inlining it. It reads nothing.
    pub fn is_call_kept(&mut self) -> Result<bool> {
        let (back, mut is_kept) = (self.at, false);
        loop {
            match self.at.token {
                Token::Group(number) => is_kept |= self.group_forbids_inlining(number)?,
                Token::Word if is_hint(self.at.text()) => {
                    is_kept |= forbids_inlining(self.at.text());
                    self.skip_attribute()?;
                }
                _ => break,
            }
        }
        self.at = back;
        Ok(is_kept)
    }

    /// Takes the number of a group. Many calls share one, which is read once.
    fn group_forbids_inlining(&mut self, number: u32) -> Result<bool> {
        if let Some(&forbids) = self.call_groups.get(&number) {
            return self.keyword(|_| Ok(forbids));
        }
        let mut forbids = false;
        self.attribute_group(number, |this| {
            forbids |= forbids_inlining(this.at.text());
            if this.at.token == Token::End { this.at.expected("an attribute") } else { this.keyword(|_| Ok(())) }
        })?;
        Ok(*self.call_groups.entry(number).or_insert(forbids))
    }

    /// Takes the number of a group, and has `read` take what that holds. As in LLVM, one that is not defined is empty.
    fn attribute_group(&mut self, number: u32, mut read: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        if let Some(&loc) = self.outline.attribute_groups.get(&number) {
            self.visit(loc, |this| {
                this.at.expect(b'{')?;
                while !this.at.eat_mark(b'}') {
                    read(this)?;
                }
                Ok(())
            })?;
        }
        self.at.advance();
        Ok(())
    }

    /// Reads what follows the arguments of a call.
    pub fn call_attributes(&mut self, is_hint_call: bool) -> Result<()> {
        loop {
            match self.at.token {
                Token::Group(_) => self.at.advance(),
                Token::Word if is_hint(self.at.text()) => self.skip_attribute()?,
                Token::Mark(b'[')
                    if is_hint_call || self.at.rest().trim_ascii_start().starts_with(b"\"convergencectrl\"") =>
                {
                    self.at.skip_group(b'[', b']')?
                }
                Token::Mark(b'[') => return unsupported(self.at.loc(), "an operand bundle"),
                _ => return Ok(()),
            }
        }
    }

    /// Reads from the end of a kernel's arguments into its body.
    pub fn kernel_attributes(&mut self) -> Result<()> {
        let mut denormals = [None; 2];
        while !self.at.eat_mark(b'{') {
            match self.at.token {
                Token::Metadata => self.kernel_attachment()?,
                Token::Group(number) => self.attribute_group(number, |this| this.kernel_attribute(&mut denormals))?,
                _ => self.kernel_attribute(&mut denormals)?,
            }
        }
        let attributes = &mut self.f.attributes;
        let modes = [denormals[0].or(denormals[1]), denormals[1]].map(|mode| mode.unwrap_or(KEEP));
        [attributes.float_mode.denormals32, attributes.float_mode.denormals16_64] = modes.map(|mode| mode != 0);
        // A kernel sets its own mode, so there `dynamic` is as good as `ieee`.
        let is_irregular =
            |mode: &u32| !matches!(mode & KEEP, 0 | KEEP) || mode & DYNAMIC != 0 && attributes.is_callable;
        attributes.denormal_modes = modes.iter().any(is_irregular).then(|| modes.map(|mode| mode & KEEP));
        if attributes.has_sound_sizes() { Ok(()) } else { invalid(self.f.loc, Attributes::UNSOUND_SIZES) }
    }

    fn kernel_attribute(&mut self, denormals: &mut [Option<u32>; 2]) -> Result<()> {
        let (loc, owner) = (self.at.loc(), if self.f.attributes.is_callable { "function" } else { "kernel" });
        match self.at.token {
            Token::Text => {}
            Token::Word if is_hint(self.at.text()) => {
                let attributes = &mut self.f.attributes;
                attributes.always_inline |= attributes.is_callable && self.at.text() == "alwaysinline";
                attributes.never_inline |= attributes.is_callable && forbids_inlining(self.at.text());
                return self.skip_attribute();
            }
            // Nothing that could unwind is accepted.
            Token::Word if self.at.text() == "personality" => return self.keyword(Self::ty).map(|_| self.at.advance()),
            Token::Word if self.at.text() == "section" => return self.section(),
            Token::Word if self.at.text() == "align" => {
                let align = self.keyword(|this| this.at.alignment())?;
                self.f.attributes.code_align = align as u8;
                let is_met = align <= Attributes::CODE_ALIGN_LIMIT.into();
                return if is_met { Ok(()) } else { invalid(loc, "the alignment is over the limit of 256 bytes") };
            }
            Token::Word => return unsupported(loc, format_args!("the {owner} attribute `{}`", self.at.text())),
            _ => return self.at.expected("an attribute"),
        }
        let (key, value) = (self.at.string()?, if self.at.eat_mark(b'=') { self.at.string()? } else { "" });
        if self.graphics_attribute(key, value, loc)? {
            return Ok(());
        }
        let refuse = || unsupported(loc, format_args!("the {owner} attribute `\"{key}\"=\"{value}\"`"));
        let attributes = &mut self.f.attributes;
        match (key, value, key.starts_with("denormal").then(|| denormal_mode(value)).flatten()) {
            ("amdgpu-flat-work-group-size", ..) => attributes.max_workgroup_size = largest_workgroup(value, loc)?,
            ("amdgpu-waves-per-eu", ..) => {
                let (least, most) = counts(key, value, loc)?;
                (attributes.least_waves, attributes.most_waves) = (least, most.filter(|most| *most > 0));
            }
            ("amdgpu-agpr-alloc", ..) => (attributes.least_agprs, attributes.most_agprs) = counts(key, value, loc)?,
            ("amdgpu-num-vgpr", ..) => {
                attributes.most_vgprs = Some(counts(key, value, loc)?.0).filter(|most| *most > 0)
            }
            ("amdgpu-num-sgpr", ..) => {
                attributes.most_sgprs = Some(counts(key, value, loc)?.0).filter(|most| *most > 0)
            }
            ("uniform-work-group-size", "" | "true" | "false", _) => attributes.uniform_workgroups = value != "false",
            ("device-init", ..) => attributes.runs_at_load = true,
            ("device-fini", ..) => attributes.runs_at_unload = true,
            ("amdgpu-ieee", "true" | "false", _) => attributes.float_mode.ieee = value == "true",
            ("amdgpu-dx10-clamp", "true" | "false", _) => attributes.float_mode.dx10_clamp = value == "true",
            ("denormal-fp-math-f32", _, Some(mode)) => denormals[0] = Some(mode),
            ("denormal-fp-math", _, Some(mode)) => denormals[1] = Some(mode),
            ("denormal-fp-math" | "denormal-fp-math-f32", ..) => return refuse(),
            _ if let Some(unused) = key.strip_prefix("amdgpu-no-") => {
                attributes.unused_services |=
                    SERVICES.iter().position(|service| service.1 == unused).map_or(0, |index| 1 << index);
            }
            ("amdgpu-32bit-address-high-bits", ..) => {
                let bits =
                    value.strip_prefix("0x").map_or_else(|| value.parse(), |digits| u32::from_str_radix(digits, 16));
                attributes.high_address_bits = bits.or_else(|_| refuse().map(|()| 0))?;
            }
            ("amdgpu-cluster-dims", "1,1,1" | "0,0,0", _) => {}
            ("target-features", ..) => {
                for feature in value.split([',']) {
                    match feature {
                        "+wavefrontsize32" => attributes.wave_size = 32,
                        "+wavefrontsize64" => attributes.wave_size = 64,
                        _ if BINDING_FEATURES.contains(&feature) => {
                            return unsupported(loc, format_args!("the target feature `{feature}`"));
                        }
                        _ => {}
                    }
                }
            }
            _ if key.strip_prefix("amdgpu-").is_some_and(|key| !is_amdgpu_hint(key)) => return refuse(),
            // LLVM's AMDGPU back end gives no other string a meaning that code must keep.
            _ => {}
        }
        Ok(())
    }

    /// Takes a word, and reads what follows it.
    #[inline]
    pub fn keyword<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.at.advance();
        read(self)
    }

    /// Skips a word and any arguments that it has.
    pub fn skip_attribute(&mut self) -> Result<()> {
        self.at.advance();
        // In a group, `alignstack(16)` is written `alignstack=16`.
        if self.at.eat_mark(b'=') {
            return self.at.integer::<u64>().map(drop);
        }
        if self.at.token == Token::Mark(b'(') { self.at.skip_group(b'(', b')') } else { Ok(()) }
    }
}

/// The hardware's mode for an attribute: bit 0 keeps operands and bit 1 results. It may have [`DYNAMIC`] too.
fn denormal_mode(value: &str) -> Option<u32> {
    let bits = |mode, keep| match mode {
        "ieee" | "" => Some(keep),
        "dynamic" => Some(keep | DYNAMIC),
        "preserve-sign" => Some(0),
        _ => None,
    };
    let (results, operands) = value.split_once(',').unwrap_or((value, value));
    Some(bits(results, 2)? | bits(operands, 1)?)
}

/// A count, and the second one if a comma follows it.
fn counts(key: &str, value: &str, loc: Loc) -> Result<(u32, Option<u32>)> {
    let number = |text: &str| text.trim().parse::<u32>().ok();
    let (first, second) = value.split_once(',').unwrap_or((value, ""));
    match (number(first), number(second)) {
        (Some(first), most) if most.is_some() || second.trim().is_empty() => Ok((first, most)),
        _ => invalid(loc, format!("`\"{key}\"` takes one count or two, and not `{value}`")),
    }
}

fn largest_workgroup(range: &str, loc: Loc) -> Result<u32> {
    let number = |text: &str| text.trim().parse::<u32>().ok();
    match range.split_once(',').map(|(least, most)| (number(least), number(most))) {
        Some((Some(least @ 1..), Some(most))) if least <= most => Ok(most),
        _ => invalid(loc, format!("the workgroup sizes `{range}` are not a range")),
    }
}
