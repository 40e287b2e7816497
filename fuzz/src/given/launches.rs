//! Arguments for a kernel of which only the types are known.

use wavelift::Target;
use wavelift::emulator::{Arg, Launch};
use wavelift::ir::{AddressSpace, Argument, Function, Kind};

use crate::programs::Program;

const BUFFER_BYTES: usize = 20 << 10;
/// A pointer to LDS gets this many bytes of its own, behind as many that are left to static variables.
const LDS_BYTES: u32 = 2048;
const MOST_LDS_POINTERS: u32 = 8;
const INSTRUCTION_LIMIT: u64 = 20_000;
const STACK_BYTES: u32 = 2048;

/// What fills buffers and arguments.
#[derive(Clone, Copy)]
enum Data {
    /// Numbers that serve as indices and as counts.
    Small,
    /// What random programs read.
    Mixed,
    /// Floats of every width that are far from overflow and from denormals.
    Ordinary,
}

/// A launch of one work-item, which has no race, and two of a wave. Approximations are good only for ordinary floats.
pub fn made_up(kernel: &Function, target: &Target, is_approximate: bool) -> impl Iterator<Item = Launch> {
    let wave = target.wave_size().min(kernel.attributes.max_workgroup_size);
    [(1, Data::Mixed), (wave, Data::Small), (wave, Data::Mixed)].into_iter().enumerate().map(
        move |(round, (workitems, data))| {
            let data = if is_approximate { Data::Ordinary } else { data };
            let block = kernel.attributes.required_workgroup_size.unwrap_or([workitems, 1, 1]);
            let mut launch = Launch::new(&kernel.name, [1; 3], block);
            (launch.instruction_limit, launch.stack_bytes) = (INSTRUCTION_LIMIT, STACK_BYTES);
            for (index, argument) in kernel.arguments.iter().enumerate() {
                let arg = value(argument, data, 5 * index + round, &mut launch.shared_bytes);
                launch.args.push(arg);
            }
            launch
        },
    )
}

/// Each `salt` gives other bytes.
fn value(argument: &Argument, data: Data, salt: usize, shared_bytes: &mut u32) -> Arg {
    let ty = argument.ty;
    if ty.kind() != Kind::Pointer || ty.lanes() > 1 || argument.by_reference {
        let mut bytes = data.bytes(salt, argument.size() as usize);
        // The bits above an `i1` are the caller's to clear.
        if !ty.bits().is_multiple_of(8) {
            bytes[ty.bits() as usize / 8] &= (1 << (ty.bits() % 8)) - 1;
            bytes[ty.bytes() as usize..].fill(0);
        }
        return Arg::Value(bytes);
    }
    match ty.space() {
        AddressSpace::FLAT | AddressSpace::GLOBAL | AddressSpace::CONSTANT => {
            Arg::Buffer(data.bytes(salt, BUFFER_BYTES))
        }
        AddressSpace::LOCAL if *shared_bytes <= MOST_LDS_POINTERS * LDS_BYTES => {
            *shared_bytes = LDS_BYTES + LDS_BYTES.max(*shared_bytes);
            (*shared_bytes - LDS_BYTES).into()
        }
        AddressSpace::LOCAL | AddressSpace::PRIVATE => (1_u32 << 30).into(),
        _ => Arg::zeros(0),
    }
}

impl Data {
    fn bytes(self, salt: usize, count: usize) -> Vec<u8> {
        /// A prime, so that the pattern does not repeat with a power of two.
        const PERIOD: usize = 13;
        let mut pattern = match self {
            Self::Small => {
                (0..2 * PERIOD).flat_map(|index| (((index + salt) * 5 % PERIOD) as u64).to_le_bytes()).collect()
            }
            Self::Mixed => Program::input(),
            Self::Ordinary => (0..1000).flat_map(|index: u16| (0x3e80 + index * 61 % 577).to_le_bytes()).collect(),
        };
        let turn = 8 * salt % pattern.len();
        pattern.rotate_left(turn);
        let mut bytes = pattern.repeat(count.div_ceil(pattern.len()));
        bytes.truncate(count);
        bytes
    }
}
