//! The JSON launch file of a shader.

use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::error::Result;
use crate::launch_file::read_json;
use crate::shader::{ShaderArg, ShaderLaunch, Texture};

/// A launch of a shader, and which of its registers to show. `docs/shaders.md` describes the format.
#[derive(Clone, Debug, PartialEq)]
pub struct ShaderFile {
    /// What to run.
    pub launch: ShaderLaunch,
    /// How many SGPRs and how many VGPRs hold its results.
    pub results: [usize; 2],
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a launch")]
struct LaunchJson {
    shader: String,
    wave_size: Option<u32>,
    lanes: Option<u64>,
    #[serde(default)]
    scalars: Vec<ArgJson>,
    #[serde(default)]
    vectors: Vec<Vec<Vec<Dword>>>,
    #[serde(default)]
    attributes: Vec<[[f32; 3]; 4]>,
    #[serde(default)]
    primitive: u32,
    #[serde(default)]
    result_sgprs: usize,
    #[serde(default)]
    result_vgprs: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum ArgJson {
    Dword(Dword),
    Buffer(Vec<Dword>),
    Resource(Vec<Dword>),
    Image(TextureJson),
    Images(Vec<TextureJson>),
    Sampler,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an image")]
struct TextureJson {
    size: [u32; 2],
    texels: Vec<[Dword; 4]>,
}

/// An integer, or an f32 if it has a point or an exponent.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "serde_json::Number")]
struct Dword(u32);

impl TryFrom<serde_json::Number> for Dword {
    type Error = String;

    fn try_from(number: serde_json::Number) -> std::result::Result<Self, String> {
        let integer = number.as_i64().filter(|value| (i32::MIN.into()..=u32::MAX.into()).contains(value));
        let float = number.as_f64().filter(|_| number.is_f64()).map(|value| (value as f32).to_bits());
        float.or(integer.map(|value| value as u32)).map(Self).ok_or_else(|| format!("{number} does not fit 32 bits"))
    }
}

impl ShaderFile {
    /// Reads the launch file at `path`, unless it names no shader.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        #[serde(expecting = "a launch")]
        struct Kind {
            shader: Option<IgnoredAny>,
        }
        if read_json::<Kind>(path)?.shader.is_none() {
            return Ok(None);
        }
        let json: LaunchJson = read_json(path)?;
        let launch = ShaderLaunch {
            wave_size: json.wave_size,
            lanes: json.lanes.unwrap_or(u64::MAX),
            scalars: json.scalars.into_iter().map(ArgJson::argument).collect(),
            vectors: json.vectors.into_iter().map(|rows| rows.into_iter().map(dwords).collect()).collect(),
            attributes: json.attributes,
            primitive: json.primitive,
            ..ShaderLaunch::new(json.shader)
        };
        Ok(Some(Self { launch, results: [json.result_sgprs, json.result_vgprs] }))
    }
}

impl ArgJson {
    fn argument(self) -> ShaderArg {
        let texture = |TextureJson { size, texels }| Texture {
            size,
            texels: texels.iter().map(|texel| texel.map(|dword| dword.0)).collect(),
        };
        match self {
            Self::Dword(dword) => ShaderArg::Dword(dword.0),
            Self::Buffer(list) => ShaderArg::Buffer(dwords(list)),
            Self::Resource(list) => ShaderArg::Resource(dwords(list)),
            Self::Image(image) => ShaderArg::Image(texture(image)),
            Self::Images(images) => ShaderArg::Images(images.into_iter().map(texture).collect()),
            Self::Sampler => ShaderArg::Sampler,
        }
    }
}

fn dwords(list: Vec<Dword>) -> Vec<u32> {
    list.into_iter().map(|dword| dword.0).collect()
}
