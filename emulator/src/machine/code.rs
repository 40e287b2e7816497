//! The code of one launch, decoded as waves come to it. Code may hold data and a call may go anywhere, so nothing is
//! decoded ahead; and the bytes mean different things in waves of 32 and of 64 lanes.

use std::cell::OnceCell;

use wavelift_isa::{Dual, Inst, InstError, Target};

use super::image::Image;
use super::site::Site;
use crate::error::{Check, Fault};
use crate::expect::little_endian;

const INSTRUCTION_ALIGN: usize = 4;

pub(super) struct Code<'a> {
    image: &'a Image,
    target: Target,
    /// For each dword, the instruction that starts there.
    sites: Vec<OnceCell<Box<Site>>>,
}

impl<'a> Code<'a> {
    pub(super) fn new(image: &'a Image, target: Target) -> Self {
        let sites = (0..image.executable.len() / INSTRUCTION_ALIGN).map(|_| OnceCell::new()).collect();
        Self { image, target, sites }
    }

    /// Fails unless an instruction may start at `address`.
    #[inline]
    pub(super) fn slot(&self, address: usize) -> Result<&OnceCell<Box<Site>>, Fault> {
        let offset =
            address.checked_sub(self.image.executable.start).filter(|_| address.is_multiple_of(INSTRUCTION_ALIGN));
        offset
            .and_then(|offset| self.sites.get(offset / INSTRUCTION_ALIGN))
            .ok_or_else(|| Check::Access.fault("the wave goes on to an address that is misaligned or outside the code"))
    }

    #[inline(always)]
    pub(super) fn site(&self, address: usize) -> Result<&Site, Fault> {
        let slot = self.slot(address)?;
        if let Some(site) = slot.get() { Ok(site) } else { self.fill(slot, address) }
    }

    #[cold]
    fn fill<'b>(&self, slot: &'b OnceCell<Box<Site>>, address: usize) -> Result<&'b Site, Fault> {
        let (inst, partner, size) = self.decode(address)?;
        let site = Box::new(Site::new(address..address + size, inst, partner, &self.target)?);
        Ok(slot.get_or_init(|| site))
    }

    /// What stands at `address`, as assembly.
    pub(super) fn text(&self, address: usize) -> String {
        match self.decode(address) {
            Ok((inst, partner, _)) => super::site::text(&inst, partner.as_ref(), &self.target),
            Err(_) => format!(".long {:#010x}", self.bytes(address).get(..INSTRUCTION_ALIGN).map_or(0, little_endian)),
        }
    }

    /// An instruction, the second half if it is a VOPD pair, and their size.
    fn decode(&self, address: usize) -> Result<(Inst, Option<Inst>, usize), Fault> {
        let (bytes, target) = (self.bytes(address), &self.target);
        let decoded = match Dual::decode(bytes, target) {
            Some(pair) => pair.map(|(Dual([inst, partner]), size)| (inst, Some(partner), size)),
            None => wavelift_isa::decode(bytes, target).map(|(inst, size)| (inst, None, size)),
        };
        decoded.map_err(|error| {
            let check = if error == InstError::Register { Check::Register } else { Check::Unsupported };
            check.fault(error.to_string())
        })
    }

    fn bytes(&self, address: usize) -> &[u8] {
        self.image.bytes.get(address..self.image.executable.end).unwrap_or_default()
    }
}
