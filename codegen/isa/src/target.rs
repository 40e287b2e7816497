//! Processors and their features.

use std::{fmt, str::FromStr};

use crate::{Encoding, Opcode};

include!(concat!(env!("OUT_DIR"), "/targets.rs"));

/// A row of `rules/isa/processors.isle`.
#[derive(Debug, PartialEq, Eq)]
struct Processor {
    name: &'static str,
    family: Family,
    elf_machine: u8,
    features: &'static [Feature],
}

/// What code assumes of a mode that the driver chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// The code works either way.
    Any,
    /// The mode is off.
    Off,
    /// The mode is on.
    On,
}

/// A processor with its features and settings. It parses from and prints as a target id, such as `gfx942:xnack-`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    processor: &'static Processor,
    features: u64,
    /// Whether an access that faults is replayed.
    pub xnack: Setting,
    /// Whether registers are protected by ECC.
    pub sramecc: Setting,
}

/// Why a target id or a list of features is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TargetError {
    /// The processor has no row.
    #[error("unsupported processor `{0}`; the supported ones are: {known}", known = Target::processors().collect::<Vec<_>>().join(", "))]
    Processor(String),
    /// A part of the target id is malformed or repeated.
    #[error("bad setting `{0}` in the target id; expected `xnack` or `sramecc`, once each, followed by `+` or `-`")]
    Setting(String),
    /// An element of the list is malformed or unknown.
    #[error("bad feature `{0}`; expected `+` or `-` followed by one of: xnack, sramecc, {known}", known = FEATURE_NAMES.join(", "))]
    Feature(String),
    /// The list turns on something that the hardware does not have.
    #[error("{0} does not have the feature `{1}`")]
    Lacking(&'static str, &'static str),
}

impl Feature {
    /// Its name in rules and in `--mattr`.
    pub fn name(self) -> &'static str {
        FEATURE_NAMES[self as usize]
    }
}

impl Target {
    /// The names of the supported processors.
    pub fn processors() -> impl Iterator<Item = &'static str> {
        PROCESSORS.iter().map(|processor| processor.name)
    }

    /// Reads a target id.
    pub fn parse(id: &str) -> Result<Self, TargetError> {
        let mut parts = id.split(':');
        let name = parts.next().unwrap_or_default();
        let processor = PROCESSORS.iter().find(|processor| processor.name == name);
        let mut target = Self::of(processor.ok_or_else(|| TargetError::Processor(name.into()))?);
        for part in parts {
            let (name, sign) = part.split_at_checked(part.len().saturating_sub(1)).unwrap_or_default();
            match (target.setting(name), Setting::from_sign(sign)) {
                (Some(setting @ Setting::Any), Some(value)) => *setting = value,
                _ => return Err(TargetError::Setting(part.into())),
            }
        }
        Ok(target)
    }

    /// Applies a list such as `-hasPackedFp32,+xnack`.
    pub fn with_features(mut self, list: &str) -> Result<Self, TargetError> {
        for element in list.split(',').map(str::trim).filter(|element| !element.is_empty()) {
            let malformed = || TargetError::Feature(element.into());
            let (sign, name) = element.split_at_checked(1).ok_or_else(malformed)?;
            let value = Setting::from_sign(sign).ok_or_else(malformed)?;
            if let Some(setting) = self.setting(name) {
                *setting = value;
                continue;
            }
            let feature = *Feature::ALL.iter().find(|feature| feature.name() == name).ok_or_else(malformed)?;
            match value {
                Setting::On if self.processor.features.contains(&feature) => self.features |= 1 << feature as u32,
                Setting::On => return Err(TargetError::Lacking(self.name(), feature.name())),
                _ => self.features &= !(1 << feature as u32),
            }
        }
        Ok(self)
    }

    /// The target that the flags of a code object's ELF header name.
    pub fn from_elf_flags(flags: u32) -> Option<Self> {
        let processor = PROCESSORS.iter().find(|processor| processor.elf_machine == flags as u8)?;
        let setting =
            |shift: u32| [Setting::Any, Setting::Any, Setting::Off, Setting::On][(flags >> shift & 3) as usize];
        Some(Self { xnack: setting(XNACK_SHIFT), sramecc: setting(SRAMECC_SHIFT), ..Self::of(processor) })
    }

    /// The flags of a code object's ELF header.
    pub fn elf_flags(&self) -> u32 {
        let setting = |setting, shift| (setting as u32 + 1) << shift;
        u32::from(self.processor.elf_machine) | setting(self.xnack, XNACK_SHIFT) | setting(self.sramecc, SRAMECC_SHIFT)
    }

    /// The processor's name.
    pub fn name(&self) -> &'static str {
        self.processor.name
    }

    /// The family whose encodings it uses.
    #[inline]
    pub fn family(&self) -> Family {
        self.processor.family
    }

    /// Whether it has this feature.
    #[inline]
    pub fn has(&self, feature: Feature) -> bool {
        self.features >> feature as u32 & 1 != 0
    }

    /// Lanes in a wave.
    #[inline]
    pub fn wave_size(&self) -> u32 {
        if self.family() == Family::Gfx9 { 64 } else { 32 }
    }

    /// The most LDS that a workgroup can have.
    pub fn lds_bytes(&self) -> u32 {
        64 << 10
    }

    /// The most scratch that a work-item can have: its share of the 8,191 KiB that a wave can.
    pub fn scratch_bytes(&self) -> u32 {
        (8191 << 10) / self.wave_size()
    }

    /// How it encodes an instruction, if it has it.
    #[inline]
    pub fn encoding(&self, opcode: Opcode) -> Option<Encoding> {
        let info = opcode.info();
        info.encodings[self.family() as usize].filter(|_| info.needs.is_none_or(|feature| self.has(feature)))
    }

    fn of(processor: &'static Processor) -> Self {
        let features = processor.features.iter().fold(0, |set, &feature| set | 1 << feature as u32);
        Self { processor, features, xnack: Setting::Any, sramecc: Setting::Any }
    }

    fn setting(&mut self, name: &str) -> Option<&mut Setting> {
        match name {
            "xnack" => Some(&mut self.xnack),
            "sramecc" => Some(&mut self.sramecc),
            _ => None,
        }
    }
}

/// Where the two bits of each setting lie in the flags of an ELF header.
const XNACK_SHIFT: u32 = 8;
const SRAMECC_SHIFT: u32 = 10;

impl Setting {
    fn from_sign(sign: &str) -> Option<Self> {
        match sign {
            "+" => Some(Self::On),
            "-" => Some(Self::Off),
            _ => None,
        }
    }
}

impl FromStr for Target {
    type Err = TargetError;

    fn from_str(id: &str) -> Result<Self, TargetError> {
        Self::parse(id)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())?;
        [("sramecc", self.sramecc), ("xnack", self.xnack)].into_iter().try_for_each(|(name, setting)| match setting {
            Setting::Any => Ok(()),
            Setting::Off => write!(f, ":{name}-"),
            Setting::On => write!(f, ":{name}+"),
        })
    }
}
