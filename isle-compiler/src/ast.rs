//! The syntax tree of a rule file.

use std::fmt;

use crate::{Result, Span};

/// A top-level form.
#[derive(Clone, Debug)]
pub enum Item {
    /// `(rule name ...)`.
    Rule(Name, Vec<Term>),
    /// A row of a table, such as `(op iadd ...)` or `(inst v_add_f32 ...)`.
    Row(Row),
}

/// `(table name property...)`.
#[derive(Clone, Debug)]
pub struct Row {
    /// The word that opens the form.
    pub table: Name,
    /// What the row declares.
    pub name: Name,
    /// The rest of the form.
    pub properties: Vec<Term>,
}

/// A name with its place.
#[derive(Clone, Debug)]
pub struct Name {
    /// The name.
    pub text: String,
    /// Its place.
    pub span: Span,
}

/// An S-expression with its place.
#[derive(Clone, Debug)]
pub struct Term {
    /// The expression.
    pub kind: TermKind,
    /// Its place.
    pub span: Span,
}

/// The forms of a [`Term`].
#[derive(Clone, Debug)]
pub enum TermKind {
    /// A name.
    Symbol(String),
    /// `:name`.
    Key(String),
    /// A number, wrapped to 64 bits.
    Int(u64),
    /// Text in double quotes.
    Text(String),
    /// `name @ term`.
    Bind(Name, Box<Term>),
    /// Terms in parentheses.
    List(Vec<Term>),
}

/// The rows of one table.
pub fn rows<'a>(items: &'a [Item], table: &'a str) -> impl Iterator<Item = &'a Row> {
    items.iter().filter_map(move |item| match item {
        Item::Row(row) if row.table.text == table => Some(row),
        _ => None,
    })
}

impl Term {
    /// The name that this term is.
    pub fn symbol(&self) -> Result<&str> {
        match &self.kind {
            TermKind::Symbol(name) => Ok(name),
            _ => Err(self.span.error("expected a name")),
        }
    }

    /// The name in `name...`.
    pub fn spread(&self) -> Option<&str> {
        self.symbol().ok()?.strip_suffix("...")
    }

    /// The number that this term is.
    pub fn int(&self) -> Result<u64> {
        match self.kind {
            TermKind::Int(value) => Ok(value),
            _ => Err(self.span.error("expected a number")),
        }
    }

    /// The elements of the list that this term is.
    pub fn list(&self) -> Result<&[Term]> {
        match &self.kind {
            TermKind::List(terms) => Ok(terms),
            _ => Err(self.span.error("expected a list")),
        }
    }

    /// Reads `(head argument...)`, or a bare `head` with no arguments.
    pub fn call(&self) -> Result<(&str, &[Term])> {
        match &self.kind {
            TermKind::List(terms) if !terms.is_empty() => Ok((terms[0].symbol()?, &terms[1..])),
            _ => Ok((self.symbol()?, &[])),
        }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.kind {
            TermKind::Symbol(name) => f.write_str(name),
            TermKind::Key(name) => write!(f, ":{name}"),
            TermKind::Int(number) => write!(f, "{}", number.cast_signed()),
            TermKind::Text(text) => write!(f, "\"{text}\""),
            TermKind::Bind(name, term) => write!(f, "{}@{term}", name.text),
            TermKind::List(terms) => write!(f, "({})", terms.iter().map(Term::to_string).collect::<Vec<_>>().join(" ")),
        }
    }
}
