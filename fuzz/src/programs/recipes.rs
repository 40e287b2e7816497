//! Steps that are written out in `recipes.txt`, which explains their form.

use std::sync::LazyLock;

use wavelift::isa::Feature;

use super::types::{I8, Type};
use super::writer::{Writer, define, perform};

const PUNCTUATION: [char; 5] = [' ', ',', '(', ')', '{'];

struct Recipe {
    types: Vec<Type>,
    conditions: Vec<&'static str>,
    instructions: String,
}

static RECIPES: LazyLock<Vec<Recipe>> = LazyLock::new(|| {
    let lines: Vec<_> =
        include_str!("recipes.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let recipe = |lines: &[&'static str]| {
        let (head, first) = lines[0].split_once(':').expect("a recipe starts with its types");
        let (types, conditions) = head.split_once(" if ").unwrap_or((head, ""));
        Recipe {
            types: types.split(' ').map(Type::named).collect(),
            conditions: conditions.split_whitespace().collect(),
            instructions: first.to_owned() + &lines[1..].concat(),
        }
    };
    lines.chunk_by(|_, next| next.starts_with(' ')).map(recipe).collect()
});

impl Writer {
    pub fn recipe(&mut self) {
        let possible: Vec<_> = RECIPES.iter().filter(|it| it.conditions.iter().all(|name| self.meets(name))).collect();
        let Recipe { types, conditions, instructions } = self.random.pick(&possible);
        let ty = self.random.pick(types);
        let ty = self.within_mode(ty);
        self.has_many_operands |= conditions.contains(&"roomy");
        let (mut holes, mut results) = (Vec::new(), Vec::new());
        for instruction in self.choose(instructions).split(';') {
            let words = instruction.trim().split_inclusive(PUNCTUATION);
            let filled: String = words.map(|word| self.fill(word, ty, &mut holes, &results)).collect();
            if ["store ", "call void ", "fence "].iter().any(|start| filled.starts_with(start)) {
                perform!(self, "{filled}");
            } else {
                results.push(define!(self, "{filled}"));
            }
        }
        if let Some(last) = results.pop() {
            let value = self.tamed(ty, last, false);
            self.keep(ty, value, self.uniform && !conditions.contains(&"divergent"));
        }
    }

    fn meets(&self, condition: &str) -> bool {
        match condition {
            "divergent" | "roomy" => true,
            "whole" => self.has_whole_waves(),
            "kernel" => !self.is_shader && self.body.returns.is_none(),
            "flushing" => self.flushes_f32,
            _ if let Some(opposite) = condition.strip_prefix('!') => !self.meets(opposite),
            name => {
                let feature = Feature::ALL.iter().find(|feature| feature.name() == name);
                self.machine.target().has(*feature.expect("a condition is a feature"))
            }
        }
    }

    /// Takes one side of each `[[a|b]]`. The same choices get the same answer.
    fn choose(&mut self, text: &str) -> String {
        let mut text = text.to_owned();
        while let Some((choices, _)) = text.split_once("[[").and_then(|(_, rest)| rest.split_once("]]")) {
            let chosen = self.random.pick(&choices.split('|').collect::<Vec<_>>());
            text = text.replace(&format!("[[{choices}]]"), chosen);
        }
        text
    }

    /// What a word and the punctuation behind it stand for.
    fn fill(&mut self, word: &str, ty: Type, holes: &mut Vec<(String, String)>, results: &[String]) -> String {
        let (word, end) = word.split_at(word.trim_end_matches(PUNCTUATION).len());
        let result = word.strip_prefix('%').and_then(|number| results.get(number.parse::<usize>().ok()?));
        let filled = match word.strip_prefix('$') {
            Some(hole) => {
                holes.iter().find(|(name, _)| name == hole).map(|known| known.1.clone()).unwrap_or_else(|| {
                    holes.push((hole.into(), self.hole(hole.split('.').next().unwrap_or(hole), ty)));
                    holes[holes.len() - 1].1.clone()
                })
            }
            None if word == "T" => ty.to_string(),
            None => result.map_or_else(
                || word.replace("@.", "@llvm.amdgcn.").replace(".T", &format!(".{}", ty.suffix())),
                String::clone,
            ),
        };
        filled + end
    }

    fn hole(&mut self, kind: &str, ty: Type) -> String {
        match kind {
            "T" => self.expression(ty, 1),
            "number" => {
                let any = self.expression(ty, 1);
                self.without_nan(ty, &any)
            }
            "flat" => self.global_or_local(),
            "input" => self.resource("%in", 0, super::INPUT_BYTES),
            "output" => self.resource("%own", 0, 1 << 24),
            _ if let Some(of) = kind.strip_prefix("small") => {
                let ty = if of.is_empty() { ty } else { Type::named(of) };
                let (bytes, any) = (I8.times(ty.lanes), self.operand(I8.times(ty.lanes)));
                let small = define!(self, "ashr {bytes} {any}, {}", bytes.number(4));
                define!(self, "sitofp {bytes} {small} to {ty}")
            }
            name => self.operand(Type::named(name)),
        }
    }
}
