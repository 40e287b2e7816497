//! Which lane holds each element of a matrix, and where in its registers.
//!
//! A *line* is a row of A, or a column of B, C or D. With `size` lines, lane `l` holds a part of line `l % size`, and so
//! the lanes fall into *groups* of `size`. The layouts are those of AMD's matrix instruction calculator. That lacks what
//! gfx950 adds, for which they are those of AMD's Composable Kernel and of its emulator, rocjitsu.

use wavelift_isa::{Family, Target};

/// The groups that share a line on GFX12, in a wave of 32.
const HALVES: usize = 2;

/// How the elements of a line are dealt out: in runs, to each group in turn.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    run: usize,
    groups: usize,
    /// A wave of 64 on GFX12 moves the upper half of each lane's registers to the lane 32 above. This many elements stay.
    kept: Option<usize>,
    /// The most elements in a lane.
    pub per_lane: usize,
}

/// The lines of a matrix.
#[derive(Clone, Copy)]
pub struct Lines {
    /// How many there are, in all blocks.
    pub count: usize,
    /// The elements in each.
    pub length: usize,
    /// The bits in an element.
    pub bits: usize,
}

impl Layout {
    /// That of A or B. `meets_sparse` is for the B of a sparse A, which has twice its elements.
    pub fn of_factor(lines: Lines, meets_sparse: bool, target: &Target) -> Self {
        match target.family() {
            // A run is at most four dwords, unless the elements straddle them.
            Family::Gfx9 if lines.bits.is_power_of_two() => Self::new(lines, 128 / lines.bits, target),
            Family::Gfx9 => Self::new(lines, lines.length, target),
            // Every group holds all of it.
            Family::Gfx11 => Self { run: lines.length, groups: 1, kept: None, per_lane: lines.length },
            Family::Gfx12 => Self::new(lines, if meets_sparse { 128 } else { 64 } / lines.bits, target),
        }
    }

    /// That of C and D, whose blocks are taken as one tall matrix.
    pub fn of_result(lines: Lines, target: &Target) -> Self {
        let run = match target.family() {
            Family::Gfx9 if lines.bits == 32 => 4,
            Family::Gfx9 | Family::Gfx11 => 1,
            Family::Gfx12 => 8,
        };
        Self::new(lines, run, target)
    }

    fn new(lines: Lines, longest_run: usize, target: &Target) -> Self {
        let in_wave = target.wave_size() as usize / lines.count;
        let groups = if target.family() == Family::Gfx12 { HALVES } else { in_wave };
        let share = lines.length / groups;
        let kept = (groups < in_wave && share * lines.bits > 32).then_some(share / 2);
        Self { run: share.min(longest_run), groups, kept, per_lane: kept.unwrap_or(share) }
    }

    /// The group that holds this element of a line, and its number among those of its lane.
    #[inline]
    pub fn place(&self, index: usize) -> (usize, usize) {
        // Each size is a power of two.
        let divide = |number: usize, size: usize| (number >> size.trailing_zeros(), number & (size - 1));
        let (runs, in_run) = divide(index, self.run);
        let (rounds, group) = divide(runs, self.groups);
        let number = rounds * self.run + in_run;
        self.kept.map(|kept| divide(number, kept)).map_or((group, number), |(half, rest)| (group + half * HALVES, rest))
    }
}

/// The lane whose B a lane takes under a value of `:blgp`.
pub fn lane_of_b(pattern: u64, lane: usize) -> usize {
    match pattern as usize {
        0 => lane,
        // One half of the wave stands for both.
        half @ (1 | 2) => 32 * (half - 1) + lane % 32,
        3 => (lane + 16) % 64,
        // One quarter stands for all.
        quarter => 16 * (quarter - 4) + lane % 16,
    }
}
