//! What a graphics driver and the hardware do to start one wave of a shader.
//!
//! The registers of `.AMDGPU.config` are read here and not through the compiler's tables, as a descriptor is.

mod object;

use wavelift_isa::{Family, Feature, File, Reg, Target};

use self::object::{Entry, Object};
use super::code::Code;
use super::descriptor::Descriptor;
use super::graphics::{Graphics, active};
use super::lds::Lds;
use super::registers::Registers;
use super::scratch::{self, Scratch};
use super::texture;
use super::wave::{Shared, Wave};
use super::{Step, run_workgroup};
use crate::error::{Error, Result};
use crate::launch::{Scalar, Stats};
use crate::memory::{Memory, garbage_bytes};
use crate::resource::Resource;
use crate::shader::{Returned, ShaderArg, ShaderLaunch, ShaderOutcome};

const SPI_SHADER_PGM_RSRC1_PS: u32 = 0xb028;
const SPI_SHADER_PGM_RSRC1_GS: u32 = 0xb228;
const SPI_SHADER_PGM_RSRC1_HS: u32 = 0xb428;
const COMPUTE_PGM_RSRC1: u32 = 0xb848;
const COMPUTE_PGM_RSRC2: u32 = 0xb84c;
const COMPUTE_TMPRING_SIZE: u32 = 0xb860;
const SPI_PS_INPUT_ENA: u32 = 0x286cc;
const SPI_PS_INPUT_ADDR: u32 = 0x286d0;
const SPI_TMPRING_SIZE: u32 = 0x286e8;
const PIXEL_INPUTS: usize = 16;
/// Where GFX9's merged stages find the offset of their scratch.
const MERGED_SCRATCH_OFFSET: usize = 5;
const ALIGN: usize = 256;

/// A relocatable object with shaders, from any compiler, for the `mesa3d` or the bare triple.
#[derive(Debug)]
pub struct ShaderObject(Object);

impl ShaderObject {
    /// Loads its bytes.
    pub fn load(bytes: &[u8]) -> Result<Self> {
        Object::read(bytes).map(Self)
    }

    /// The processor that it was compiled for.
    pub fn target(&self) -> Target {
        self.0.target
    }

    /// The pairs of a register and its value that `.AMDGPU.config` has for a shader.
    pub fn config(&self, shader: &str) -> Result<&[[u32; 2]]> {
        Ok(&self.0.entry(shader)?.config)
    }

    /// Runs a launch to its end, or to the first failed check.
    pub fn run(&self, launch: &ShaderLaunch) -> Result<ShaderOutcome> {
        self.trace(launch, &mut |_| {})
    }

    /// As [`run`](Self::run), and calls `observer` before each instruction.
    pub fn trace(&self, launch: &ShaderLaunch, observer: &mut dyn FnMut(Step<'_>)) -> Result<ShaderOutcome> {
        let (entry, image) = (self.0.entry(&launch.shader)?, &self.0.image);
        let size = launch.wave_size.map_or(String::new(), |lanes| format!("+wavefrontsize{lanes}"));
        let target = self.0.target.with_features(&size).map_err(|error| Error::Launch(error.to_string()))?;
        let [stage, resources] = entry.config[0];
        let descriptor = Descriptor::of_shader(resources, stage == COMPUTE_PGM_RSRC1, entry.code.start, target)?;

        let mut memory = Memory::default();
        let image_base = image.map(&mut memory);
        let image = &image.mapped_code(&mut memory, image_base);
        let mut sgprs = self.leading_sgprs(stage, &mut memory);
        let places =
            launch.scalars.iter().enumerate().map(|(index, arg)| place(arg, index, &target, &mut memory, &mut sgprs));
        let places = places.collect::<Result<Vec<_>>>()?;
        let registers = start(launch, entry, &descriptor, &sgprs)?;

        let ring = entry.setting(SPI_TMPRING_SIZE).or(entry.setting(COMPUTE_TMPRING_SIZE)).unwrap_or(0);
        let scratch_unit = if target.family() == Family::Gfx9 { 1024 } else { 256 };
        let scratch_bytes = (ring >> 12 & 0x3ffff) * scratch_unit / target.wave_size();
        let lds_unit = if target.has(Feature::HasLargeLds) { 1280 } else { 512 };
        // The driver gives the other stages their LDS by its own reckoning.
        let lds_bytes =
            entry.setting(COMPUTE_PGM_RSRC2).map_or(target.lds_bytes(), |word| (word >> 15 & 0x1ff) * lds_unit);
        let scratch = Scratch::new(scratch_bytes, target.wave_size() as usize).for_wave(0);

        let (code, mut stats) = (Code::new(image, target), Stats { waves: 1, ..Stats::default() });
        let mut waves = [Wave::new(0, &descriptor, registers, scratch)];
        let graphics = Graphics {
            attributes: &launch.attributes,
            primitive: launch.primitive,
            code: entry.code.clone(),
            exports: Vec::new(),
        };
        let lds = &mut Lds::new(garbage_bytes(lds_bytes as usize), target.family(), Default::default());
        let alu = &mut Default::default();
        let mut shared = Shared { target, image_base, memory: &mut memory, lds, alu, stats: &mut stats, graphics };
        waves[0].reach_epilogue(None, &shared).map_err(|fault| Error::Launch(fault.cause.into()))?;
        run_workgroup(&code, [0; 3], &mut waves, &mut shared, launch.instruction_limit, Some(observer))?;

        let (exports, [wave]) = (shared.graphics.exports, &waves);
        let buffers = places.into_iter().map(|place| Some(u32::from_bytes(memory.region_mut(place?)))).collect();
        Ok(ShaderOutcome {
            exports,
            returned: wave.has_returned().then(|| returned(&wave.registers, &descriptor)),
            buffers,
            stats,
        })
    }

    /// Mesa gives a compute shader the start of its scratch resource, and any other the address of that.
    fn leading_sgprs(&self, stage: u32, memory: &mut Memory) -> Vec<u32> {
        let resource = Resource::private_segment(scratch::BACKING).to_le_bytes();
        let first = match stage {
            _ if !self.0.is_mesa => return Vec::new(),
            COMPUTE_PGM_RSRC1 => resource[..8].to_vec(),
            _ => memory.map("the scratch resource".into(), resource.into(), ALIGN, 0..0).to_le_bytes().into(),
        };
        u32::from_bytes(&first)
    }
}

/// Appends the dwords of an argument to `sgprs`, and gives the address of what the shader may write through it.
fn place(
    arg: &ShaderArg,
    index: usize,
    target: &Target,
    memory: &mut Memory,
    sgprs: &mut Vec<u32>,
) -> Result<Option<u64>> {
    let mut map = |dwords: &[u32]| {
        let bytes = dwords.iter().flat_map(|dword| dword.to_le_bytes()).collect();
        memory.map(format!("argument {index}"), bytes, ALIGN, 0..size_of_val(dwords))
    };
    let halves = |address: u64| [address as u32, (address >> 32) as u32];
    let misshapen = || Error::Launch(format!("the texels of argument {index} fill no whole number of levels"));
    let (dwords, place) = match arg {
        ShaderArg::Dword(dword) => (vec![*dword], None),
        ShaderArg::Sampler => (texture::SAMPLER.into(), None),
        ShaderArg::Buffer(dwords) => {
            let address = map(dwords);
            (halves(address).into(), Some(address))
        }
        ShaderArg::Resource(dwords) => {
            // Four components of 32 bits, and from GFX11 on a range check of the offset alone.
            let (address, format) =
                (map(dwords), if target.family() == Family::Gfx9 { 0x0002_7fac } else { 0x3101_6fac });
            ([halves(address), [size_of_val(&dwords[..]) as u32, format]].concat(), Some(address))
        }
        ShaderArg::Image(image) => {
            let address = map(image.texels.as_flattened());
            (texture::resource(image, address).ok_or_else(misshapen)?.into(), Some(address))
        }
        ShaderArg::Images(images) => {
            let table = images.iter().map(|image| texture::resource(image, map(image.texels.as_flattened())));
            let table = table.collect::<Option<Vec<_>>>().ok_or_else(misshapen)?;
            (halves(map(table.as_flattened())).into(), None)
        }
    };
    sgprs.extend(dwords);
    Ok(place)
}

/// The registers that the wave starts with.
fn start(launch: &ShaderLaunch, entry: &Entry, descriptor: &Descriptor, sgprs: &[u32]) -> Result<Registers> {
    let (target, [sgpr_count, vgpr_count, _], stage) = (descriptor.target, descriptor.registers, entry.config[0][0]);
    let (size, too_many) = (target.wave_size(), |bank| {
        Error::Launch(format!("the arguments fill more {bank} than `{}` has", launch.shader))
    });
    let mut registers = Registers::new(vgpr_count, 0, size as usize, 0);
    let mut set = |index: usize, dword: u32| {
        registers.set_scalar(Reg { file: File::Scalar, index: index as u8, dwords: 1 }, dword.into())
    };
    if sgprs.len() > sgpr_count.into() {
        return Err(too_many("SGPRs"));
    }
    let is_merged = matches!(stage, SPI_SHADER_PGM_RSRC1_GS | SPI_SHADER_PGM_RSRC1_HS);
    sgprs.iter().enumerate().for_each(|(index, &dword)| set(index, dword));
    let has_scratch = [SPI_TMPRING_SIZE, COMPUTE_TMPRING_SIZE]
        .into_iter()
        .any(|ring| entry.setting(ring).is_some_and(|size| size != 0));
    if has_scratch && !target.has(Feature::HasArchitectedFlatScratch) {
        set(if is_merged { MERGED_SCRATCH_OFFSET } else { sgprs.len() }, scratch::wave_offset(0));
    }

    let exec = launch.lanes & u64::MAX >> (64 - size);
    registers.set_scalar(Reg::EXEC, exec);
    let [address, enable] =
        [SPI_PS_INPUT_ADDR, SPI_PS_INPUT_ENA].map(|register| entry.setting(register).unwrap_or(u32::MAX));
    if stage == SPI_SHADER_PGM_RSRC1_PS && address & 0x7f == 0 {
        return Err(Error::CodeObject("the pixel shader has no interpolation input, which hangs the hardware".into()));
    }
    let (mut next, has) = (0, |inputs: u32, index: usize| index >= PIXEL_INPUTS || inputs >> index & 1 != 0);
    for (index, rows) in launch.vectors.iter().enumerate().filter(|(index, _)| has(address, *index)) {
        for row in rows {
            if next >= vgpr_count {
                return Err(too_many("VGPRs"));
            }
            let own = &mut registers.rows_mut(Reg { file: File::Vector, index: next as u8, dwords: 1 })[0];
            let filled = own.iter_mut().take(if has(enable, index) { size as usize } else { 0 });
            filled.zip(row.iter().cycle()).for_each(|(to, from)| *to = *from);
            next += 1;
        }
    }
    Ok(registers)
}

fn returned(registers: &Registers, descriptor: &Descriptor) -> Returned {
    let ([sgprs, vgprs, _], size) = (descriptor.registers, descriptor.target.wave_size());
    let operand = |file, index: u16| wavelift_isa::Operand::Reg(Reg { file, index: index as u8, dwords: 1 });
    Returned {
        lanes: registers.exec(),
        sgprs: (0..sgprs).map(|index| registers.dword(operand(File::Scalar, index), 0, 0)).collect(),
        vgprs: (0..vgprs).map(|index| active(registers, operand(File::Vector, index), size)).collect(),
    }
}
