//! The processor that a check runs on. It is chosen a feature at a time, so a rule is checked once for all processors that
//! it cannot tell apart.

use wavelift_isa::{Family, Feature, Opcode, Target};
use wavelift_isle::Rule;

use super::run::Run;
use super::world::{Key, Outcome, Stop, World};

/// The settings that a kernel chooses for itself, where the processor lets it.
const MODES: [&str; 4] =
    ["+wavefrontsize32,+cumode", "+wavefrontsize32,-cumode", "-wavefrontsize32,+cumode", "-wavefrontsize32,-cumode"];

/// Every processor in each of its modes.
pub struct Processors {
    targets: Vec<Target>,
    /// The features that `--mattr` may turn off.
    optional: Vec<Feature>,
}

impl Processors {
    pub fn new() -> Self {
        let processors = Target::processors().filter_map(|name| Target::parse(name).ok());
        let targets: Vec<_> =
            processors.flat_map(|target| MODES.map(|mode| target.with_features(mode))).flatten().collect();
        let is_optional = |feature: &Feature| {
            let can_drop = |target: &Target| target.with_features(&format!("-{}", feature.name())).is_ok();
            let mut owners = targets.iter().filter(|target| target.has(*feature));
            ![Feature::Wavefrontsize32, Feature::Cumode].contains(feature) && owners.any(can_drop)
        };
        Self { optional: Feature::ALL.iter().copied().filter(is_optional).collect(), targets }
    }

    /// Those that have what a rule asks for.
    pub fn for_rule(&self, rule: &Rule) -> Vec<Target> {
        let suits = |target: &Target| {
            rule.features.iter().all(|test| {
                let feature = Feature::ALL[test.feature.0];
                target.has(feature) == test.present || !test.present && self.optional.contains(&feature)
            })
        };
        self.targets.iter().copied().filter(suits).collect()
    }
}

impl<D: World> Run<'_, D> {
    pub fn has(&self, feature: Feature) -> bool {
        let mut targets = self.targets.borrow_mut();
        let owners = targets.iter().filter(|target| target.has(feature)).count();
        let is_optional = self.checker.processors.optional.contains(&feature);
        let has = owners > 0 && (owners == targets.len() && !is_optional || self.world.flag(Key::Feature(feature)));
        targets.retain(|target| target.has(feature) == has || !has && is_optional);
        has
    }

    /// Whether any processor has been ruled out.
    pub fn is_on_some_processors(&self) -> bool {
        self.targets.borrow().len() < self.checker.processors.targets.len()
    }

    pub fn family(&self) -> Family {
        let mut targets = self.targets.borrow_mut();
        while let Some(other) = targets.iter().map(Target::family).find(|&family| family != targets[0].family()) {
            let is_other = self.world.flag(Key::Family(other as usize));
            targets.retain(|target| (target.family() == other) == is_other);
        }
        targets[0].family()
    }

    /// A processor that lacks an instruction refuses code that uses it, and so is left out. But a rule must ask for a
    /// feature that can be turned off, as its purpose is to see that the other rules suffice.
    pub fn assume_available(&self, opcode: Opcode, is_built: bool) -> Outcome<()> {
        self.targets.borrow_mut().retain(|target| target.encoding(opcode).is_some());
        self.world.assume(self.truth(!self.targets.borrow().is_empty()))?;
        match opcode.info().needs.filter(|&feature| !self.has(feature)) {
            None => Ok(()),
            Some(_) if !is_built => Err(Stop::Unfit),
            Some(feature) => {
                Err(Stop::Fault(format!("it uses `{}` without asking for `{}`", opcode.info().name, feature.name())))
            }
        }
    }
}
