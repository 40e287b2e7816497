//! Generates the parser from the grammar.

fn main() {
    lalrpop::process_src().expect("the grammar is well formed");
}
