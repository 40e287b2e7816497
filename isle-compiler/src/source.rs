//! The files of one compilation, and places in them.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use lalrpop_util::ParseError;

use crate::{Error, Result, ast::Item, grammar, lexer};

/// A range of bytes in one of the [`Sources`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    /// The file's position among the sources.
    pub file: usize,
    /// The first byte.
    pub start: usize,
    /// The byte after the last.
    pub end: usize,
}

/// Named rule files.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<(String, String)>,
}

impl Sources {
    /// Takes files as pairs of name and text.
    pub fn new<S: Into<String>>(files: impl IntoIterator<Item = (S, S)>) -> Self {
        Self { files: files.into_iter().map(|(name, text)| (name.into(), text.into())).collect() }
    }

    /// The items of all files, in order.
    pub fn parse(&self) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for (file, (_, text)) in self.files.iter().enumerate() {
            let span = |start, end| Span { file, start, end };
            let parsed = grammar::ItemsParser::new().parse(file, lexer::tokens(file, text));
            items.extend(parsed.map_err(|error| match error {
                ParseError::User { error } => error,
                ParseError::InvalidToken { location } | ParseError::UnrecognizedEof { location, .. } => {
                    span(location, location).error("the file ends inside a form: a `)` is missing")
                }
                ParseError::ExtraToken { token: (start, _, end) } => span(start, end).error("unexpected text"),
                ParseError::UnrecognizedToken { token: (start, _, end), expected } => {
                    span(start, end).error(format!("expected {}", expected.join(", ").replace('"', "`")))
                }
            })?);
        }
        Ok(items)
    }

    /// The file name and line number at which `span` starts.
    pub fn place(&self, span: Span) -> (&str, usize) {
        let (name, text) = &self.files[span.file];
        (name, text[..span.start].matches('\n').count() + 1)
    }

    /// The text under `span`.
    pub fn text(&self, span: Span) -> &str {
        &self.files[span.file].1[span.start..span.end]
    }

    /// An error and those found after it, each with its place and source snippet.
    pub fn render(&self, error: &Error) -> String {
        let all = std::iter::once(error).chain(&error.others);
        let rendered = all.map(|error| {
            let uses: Vec<_> = error.uses.iter().map(|&span| (span, "in this use of an extractor")).collect();
            self.render_at(error.span, &error.message, &uses)
        });
        rendered.collect::<Vec<_>>().join("\n\n")
    }

    /// A message with the snippet at `span`, and then other places, each with a label.
    pub fn render_at(&self, span: Span, message: &str, related: &[(Span, &str)]) -> String {
        let snippet = |span: Span, kind: AnnotationKind, label| {
            let (name, text) = &self.files[span.file];
            Snippet::source(text).path(name).annotation(kind.span(span.start..span.end).label(label))
        };
        let related = related.iter().map(|&(span, label)| snippet(span, AnnotationKind::Context, Some(label)));
        let report = Level::ERROR.primary_title(message).element(snippet(span, AnnotationKind::Primary, None));
        Renderer::plain().render(&[report.elements(related)])
    }
}
