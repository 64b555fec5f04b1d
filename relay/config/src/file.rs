//! Reads a TOML file. An error names the setting and its position, but never quotes the line,
//! because the line may contain a secret.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;

const MOST_BYTES: u64 = 1 << 20;

pub fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse(path, &read_text(path)?)
}

/// Parses the text of the file at `path`.
pub fn parse<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    let explain = |setting: Option<&str>, error: toml::de::Error| {
        let before = error
            .span()
            .and_then(|span| text.get(..span.start))
            .unwrap_or_default();
        let (line, column) = (
            before.matches('\n').count() + 1,
            before.rsplit('\n').next().unwrap_or("").chars().count() + 1,
        );
        let hint = if setting.is_none() {
            look_alike(text.lines().nth(line - 1).unwrap_or(""))
        } else {
            ""
        };
        let (what, message) = (
            setting.unwrap_or("not valid TOML"),
            without_value(error.message()),
        );
        anyhow!(
            "{}, line {line}, column {column}: {what}: {message}{hint}",
            path.display()
        )
    };
    let document = toml::Deserializer::parse(text).map_err(|error| explain(None, error))?;
    serde_path_to_error::deserialize(document)
        .map_err(|error| explain(Some(&error.path().to_string()), error.into_inner()))
}

/// Returns a hint if the line has a character that only looks like a space or a straight quote.
/// Text copied from a web page often has such characters.
fn look_alike(line: &str) -> &'static str {
    if line.contains('\u{a0}') {
        " (the line holds a no-break space; type a plain one)"
    } else if line.contains(['“', '”', '‘', '’']) {
        " (the line holds a curly quote; type a straight one)"
    } else {
        ""
    }
}

/// Removes the value from a serde error message. When serde finds a string where it expects another
/// type, it quotes the string, which may be a secret.
fn without_value(message: &str) -> String {
    match (
        message.split_once("string \""),
        message.rsplit_once("\", expected"),
    ) {
        (Some((before, _)), Some((_, after))) => format!("{before}a string, expected{after}"),
        _ => message.into(),
    }
}

/// A hash of the files' contents, which shows whether any of the files has changed. Modification
/// times would miss a symbolic link that was pointed at another file.
pub fn stamp(files: impl IntoIterator<Item = impl AsRef<Path>>) -> u64 {
    let mut hasher = DefaultHasher::new();
    for path in files {
        let mut bytes = Vec::new();
        _ = std::fs::File::open(path)
            .and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes));
        bytes.hash(&mut hasher);
    }
    hasher.finish()
}

/// Reads a UTF-8 file of at most 1 MiB, and drops its byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MOST_BYTES + 1).read_to_string(&mut text))
        .with_context(|| format!("cannot read {} as UTF-8 text", path.display()))?;
    ensure!(
        text.len() as u64 <= MOST_BYTES,
        "{} is over the limit of 1 MiB",
        path.display()
    );
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
