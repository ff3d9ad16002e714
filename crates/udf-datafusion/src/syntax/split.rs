//! Cuts text into statements. A script's body is not SQL, so this comes before any tokenizer.

/// One statement of a longer text.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statement<'a> {
    /// The statement, without the comments before it and without its `;` or `/`.
    pub text: &'a str,
    /// The line on which it starts, from 1.
    pub line: usize,
    /// Whether its `;` or `/` is there. If not, it is the last.
    pub is_terminated: bool,
}

/// Leaves out the text, which may hold a password.
impl std::fmt::Debug for Statement<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Statement").field("line", &self.line).finish_non_exhaustive()
    }
}

/// The statements of a file. A script ends at a line that holds only `/`, and all else at a `;`.
///
/// ```
/// let text = "CREATE PYTHON3 SCALAR SCRIPT one() RETURNS INT AS\ndef run(ctx): x = 1; return x\n/\nSELECT one();";
/// let statements: Vec<_> = udf_datafusion::split_statements(text).collect();
/// assert_eq!((statements[1].line, statements[1].text), (4, "SELECT one()"));
/// ```
pub fn split_statements(text: &str) -> impl Iterator<Item = Statement<'_>> {
    let text = text.trim_start_matches('\u{feff}');
    let (mut start, mut next, mut line) = (0, 0, 1);
    std::iter::from_fn(move || {
        let (blank, _) = lexemes(&text[next..]).find(|(_, it)| !matches!(*it, ";" | "/"))?;
        line += text[start..next + blank].matches('\n').count();
        start = next + blank;
        let rest = &text[start..];
        let end = match body_start(rest) {
            Some(body) => slash_line(&rest[body..]).map(|(at, length)| (body + at, length)),
            None => lexemes(rest).find(|(_, it)| *it == ";").map(|(at, _)| (at, 1)),
        };
        let (length, terminator) = end.unwrap_or((rest.len(), 0));
        next = start + length + terminator;
        Some(Statement { text: &rest[..length], line, is_terminated: end.is_some() })
    })
}

/// Whether the statement starts as `CREATE ... SCRIPT` does.
pub(crate) fn creates_script(statement: &str) -> bool {
    let words: Vec<_> = lexemes(statement).take(6).map(|(_, it)| it.to_uppercase()).collect();
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let (["CREATE", "OR", "REPLACE", rest @ ..] | ["CREATE", rest @ ..]) = &words[..] else {
        return false;
    };
    matches!(
        rest,
        ["SCRIPT", ..]
            | ["SCALAR" | "SET" | "ADAPTER" | "LUA" | "PYTHON3" | "RUST", "SCRIPT", ..]
            | [_, "SCALAR" | "SET" | "ADAPTER", "SCRIPT", ..]
    )
}

/// Where the `AS` of a `CREATE ... SCRIPT` ends.
pub(crate) fn body_start(statement: &str) -> Option<usize> {
    let header = creates_script(statement).then(|| lexemes(statement))?;
    let mut header = header.take_while(|(_, it)| *it != ";");
    header.find(|(_, it)| it.eq_ignore_ascii_case("AS")).map(|(at, it)| at + it.len())
}

/// The position and length of the first line that holds only `/`.
fn slash_line(body: &str) -> Option<(usize, usize)> {
    let lines = body.split_inclusive(['\n', '\r']);
    let mut lines =
        lines.scan(0, |next, line| Some((std::mem::replace(next, *next + line.len()), line)));
    lines.find(|(_, line)| line.trim() == "/").map(|(at, line)| (at, line.len()))
}

/// Words, quoted texts and symbols, with their positions. What is never closed runs to the end.
pub(super) fn lexemes(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_word_part = |char: char| char.is_alphanumeric() || char == '_';
    let mut rest = text;
    std::iter::from_fn(move || {
        loop {
            rest = rest.trim_start();
            let first = rest.chars().next()?;
            let (length, is_comment) = match first {
                '-' if rest.starts_with("--") => (rest.find(['\n', '\r']), true),
                '/' if rest.starts_with("/*") => {
                    let end = rest[2..].find("*/").map(|at| at + 4);
                    (end, end.is_some())
                }
                '\'' | '"' | '`' => (quoted_length(rest, first), false),
                _ if is_word_part(first) => (rest.find(|char| !is_word_part(char)), false),
                _ => (Some(first.len_utf8()), false),
            };
            let (at, lexeme) = (text.len() - rest.len(), &rest[..length.unwrap_or(rest.len())]);
            rest = &rest[lexeme.len()..];
            if !is_comment {
                return Some((at, lexeme));
            }
        }
    })
}

fn quoted_length(text: &str, quote: char) -> Option<usize> {
    let mut length = 0;
    while text[length..].starts_with(quote) {
        length += text[length + 1..].find(quote)? + 2;
    }
    Some(length)
}
