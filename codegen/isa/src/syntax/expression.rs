//! Constant expressions among the operands of an instruction, such as `offset: 4 * (2 + 1)` or `v[4+1]`.

/// The binary operators, weakest first, as the GNU assembler ranks them.
const LEVELS: [&[&str]; 6] = [
    &["||"],
    &["&&"],
    &["==", "!=", "<=", ">=", "<", ">"],
    &["+", "-"],
    &["|", "&", "^"],
    &["*", "/", "%", "<<", ">>"],
];
/// How deep parentheses and unary operators may nest.
const NESTING_LIMIT: u32 = 32;

/// `operands` with each integer expression replaced by its value, and no space around a colon.
pub fn fold_expressions(operands: &str) -> String {
    let (mut folded, mut rest) = (String::with_capacity(operands.len()), operands);
    while let Some(next) = rest.chars().next() {
        let is_word = |character: char| character.is_ascii_alphanumeric() || matches!(character, '_' | '.');
        let mut after = rest;
        // A parenthesis after a word holds an argument.
        if !folded.ends_with(is_word)
            && !ends_in_exponent_sign(&folded)
            && !next.is_whitespace()
            && let Some(value) = binary(&mut after, 0, 0)
        {
            folded += &value.to_string();
            rest = after;
        } else if next == ':' && !rest.starts_with("::") && !folded.ends_with(':') {
            folded.truncate(folded.trim_end().len());
            folded.push(next);
            rest = rest[1..].trim_start();
        } else {
            folded.push(next);
            rest = &rest[next.len_utf8()..];
        }
    }
    folded
}

/// Whether the digits that follow belong to a float, as in `1e-010`, and so are neither octal nor an expression.
fn ends_in_exponent_sign(text: &str) -> bool {
    matches!(text.as_bytes(), [.., b'0'..=b'9' | b'.', b'e' | b'E', b'+' | b'-'])
}

/// Reads the longest expression whose operators are of `level` or stronger.
fn binary(text: &mut &str, level: usize, depth: u32) -> Option<i64> {
    let Some(operators) = LEVELS.get(level) else { return unary(text, depth) };
    let mut value = binary(text, level + 1, depth)?;
    loop {
        let found = operators.iter().find_map(|operator| Some((*operator, text.trim_start().strip_prefix(operator)?)));
        let Some((operator, mut rest)) = found else { return Some(value) };
        let Some(right) = binary(&mut rest, level + 1, depth) else { return Some(value) };
        value = match operator {
            "||" => (value != 0 || right != 0).into(),
            "&&" => (value != 0 && right != 0).into(),
            "==" | "!=" | "<=" | ">=" | "<" | ">" => {
                let sign = ['<', '=', '>'][(value.cmp(&right) as i8 + 1) as usize];
                -i64::from(operator.contains(sign) != operator.starts_with('!'))
            }
            "+" => value.wrapping_add(right),
            "-" => value.wrapping_sub(right),
            "|" => value | right,
            "&" => value & right,
            "^" => value ^ right,
            "*" => value.wrapping_mul(right),
            "/" => value.checked_div(right)?,
            "%" => value.checked_rem(right)?,
            "<<" => value.checked_shl(right.try_into().ok()?)?,
            _ => (value as u64).checked_shr(right.try_into().ok()?)? as i64,
        };
        *text = rest;
    }
}

fn unary(text: &mut &str, depth: u32) -> Option<i64> {
    let (whole, depth) = (text.trim_start(), Some(depth + 1).filter(|depth| *depth <= NESTING_LIMIT)?);
    if let Some(mut rest) = whole.strip_prefix(['-', '~', '(']) {
        let value = match whole.as_bytes()[0] {
            b'-' => unary(&mut rest, depth)?.wrapping_neg(),
            b'~' => !unary(&mut rest, depth)?,
            _ => {
                let inner = binary(&mut rest, 0, depth)?;
                rest = rest.trim_start().strip_prefix(')')?;
                inner
            }
        };
        *text = rest;
        return Some(value);
    }
    let end =
        whole.find(|character: char| !character.is_ascii_alphanumeric() && character != '.').unwrap_or(whole.len());
    let (radix, digits) = match whole.as_bytes()[..end] {
        [b'0', b'x' | b'X', ..] => (16, &whole[2..end]),
        [b'0', b'b' | b'B', ..] => (2, &whole[2..end]),
        [b'0', _, ..] => (8, &whole[1..end]),
        _ => (10, &whole[..end]),
    };
    *text = &whole[end..];
    u64::from_str_radix(digits, radix).ok().map(|bits| bits as i64)
}

#[test]
fn floats_stay_as_they_are_written() {
    assert_eq!(fold_expressions("v0, 1e-010, -2.5E+012, 0x1e-010"), "v0, 1e-010, -2.5E+012, 22");
}
