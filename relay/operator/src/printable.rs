//! Escapes text from the database before it is printed, so that the text cannot send commands to a
//! terminal or make one line look like another.

use std::fmt::Write;

/// True for control characters, line separators, and characters that are invisible or reorder text.
fn is_misleading(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}'
        )
}

/// Returns the text as one line, with each misleading character replaced by its Rust escape.
pub fn line(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match is_misleading(character) {
            true => escaped.extend(character.escape_default()),
            false => escaped.push(character),
        }
    }
    escaped
}

/// Takes serialized JSON, and escapes the misleading characters that JSON allows unescaped. The
/// result parses to the same value.
pub fn json(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character > ' ' && is_misleading(character) {
            true => _ = write!(escaped, "\\u{:04x}", u32::from(character)),
            false => escaped.push(character),
        }
    }
    escaped
}
