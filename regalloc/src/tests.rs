//! The allocator on random functions, judged by the checker; the checker on planted faults; and what must cost no move.

mod faults;
mod generate;
mod quality;

use crate::{Allocation, Allocator, Location, Move, check};

/// `SEEDS=1000000 cargo test` runs longer.
#[test]
fn random_functions_are_allocated_rightly() {
    let seeds = std::env::var("SEEDS").map_or(1500, |seeds| seeds.parse().expect("SEEDS is a number"));
    let (mut allocator, mut allocation) = (Allocator::default(), Allocation::default());
    let mut kinds = [0; 5];
    for seed in 0..seeds {
        let (f, machine) = generate::generate(seed);
        allocator.run(&f, &machine, &mut allocation).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        check(&f, &machine, &allocation).unwrap_or_else(|fault| panic!("seed {seed}: {fault}"));
        for step in &allocation.moves {
            kinds[match step {
                Move::Set { from: Location::Register(_), .. } => 0,
                Move::Set { from: Location::Slot(_), .. } => 1,
                Move::Set { from: Location::Constant(_), .. } => 2,
                Move::Spill { .. } => 3,
                Move::Swap(..) => 4,
            }] += 1;
        }
    }
    assert!(kinds.iter().all(|count| *count > 100), "some kind of move is hardly tested: {kinds:?}");
}
