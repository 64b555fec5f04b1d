//! Redacts the relay's own secrets from a response body. A receiver may echo the request in an
//! error, and that text is stored and logged as the reason for the failure.

use std::collections::HashSet;

use anyhow::Result;
use hyper::header::{AUTHORIZATION, HeaderMap, HeaderName};
use outbox_config::{Http, Secret};
use percent_encoding::percent_decode_str;
use url::Url;

/// A receiver may truncate a secret or escape some of its characters. So any run of this many bytes
/// from a secret is redacted, and not only the whole secret.
const PIECE: usize = 8;
/// A path segment or query part of at least this length is treated as a secret. The webhook URLs of
/// chat services, for example, carry their token there.
const TOKEN_IN_URL: usize = 16;
const BLANK: &str = "[secret]";

/// The secrets from the settings. An OAuth2 token changes over time, so `blank` also takes secrets
/// from the sensitive headers of each request.
pub struct Secrets(Vec<Vec<u8>>);

impl Secrets {
    pub fn new(http: &Http) -> Result<Self> {
        let client_secret = http.oauth2.as_ref().map(|oauth2| &oauth2.client_secret);
        let named = http
            .bearer_token
            .iter()
            .chain(client_secret)
            .chain(&http.signing_secrets);
        let mut secrets = Vec::new();
        for secret in named {
            secrets.push(secret.reveal()?.into_bytes());
        }
        if let Some(url) = http.url.as_ref().map(Secret::reveal).transpose()? {
            secrets.extend(in_url(&Url::parse(&url)?));
        }
        Ok(Secrets(secrets))
    }

    /// Returns the response body as text, with `[secret]` in place of whatever matches a secret.
    pub fn blank(&self, answer: &[u8], sent: &HeaderMap) -> String {
        // A short value such as "1" is skipped, because it would match unrelated text.
        let in_headers = sent
            .iter()
            .filter(|(_, value)| value.is_sensitive())
            .map(|(name, value)| without_scheme(name, value.as_bytes()))
            .filter(|value| value.len() >= PIECE);
        let mut is_secret = vec![false; answer.len()];
        for secret in self.0.iter().map(Vec::as_slice).chain(in_headers) {
            let size = secret.len().clamp(1, PIECE);
            let pieces: HashSet<_> = secret.windows(size).collect();
            for (start, piece) in answer.windows(size).enumerate() {
                if pieces.contains(piece) {
                    is_secret[start..start + size].fill(true);
                }
            }
        }

        let (mut blanked, mut start) = (Vec::new(), 0);
        for run in is_secret.chunk_by(PartialEq::eq) {
            let text = &answer[start..start + run.len()];
            blanked.extend(if run[0] { BLANK.as_bytes() } else { text });
            start += run.len();
        }
        String::from_utf8_lossy(&blanked).trim().into()
    }
}

/// The scheme in "Bearer TOKEN" is not secret.
fn without_scheme<'a>(name: &HeaderName, value: &'a [u8]) -> &'a [u8] {
    match value.iter().position(|byte| *byte == b' ') {
        Some(space) if name == AUTHORIZATION => &value[space + 1..],
        _ => value,
    }
}

/// The parts of a URL that may be secret: the password, or a user without one, and the long parts of
/// the path and the query. Each is returned both as written and percent-decoded.
fn in_url(url: &Url) -> Vec<Vec<u8>> {
    let parts = url
        .path()
        .split('/')
        .chain(url.query().unwrap_or_default().split(['&', '=']));
    let tokens = parts.filter(|part| part.len() >= TOKEN_IN_URL);
    url.password()
        .or(Some(url.username()).filter(|user| !user.is_empty()))
        .into_iter()
        .chain(tokens)
        .flat_map(|secret| [secret.into(), percent_decode_str(secret).collect()])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blanks_a_secret_that_is_whole_cut_short_or_escaped() {
        let secrets = Secrets(vec![b"abcdefghij/klmnopqrst".into(), b"pw1".into()]);
        for (answer, expected) in [
            ("no abcdefghij/klmnopqrst!", "no [secret]!"),
            ("bad token abcdefghi...", "bad token [secret]..."),
            (r"abcdefghij\/klmnopqrst", r"[secret]\[secret]"),
            ("me:pw1@host", "me:[secret]@host"),
            ("nothing é here", "nothing é here"),
        ] {
            assert_eq!(
                secrets.blank(answer.as_bytes(), &HeaderMap::new()),
                expected
            );
        }
    }

    #[test]
    fn blanks_every_word_of_a_header_and_a_token_that_stands_for_a_user() {
        let secrets = Secrets(in_url(&Url::parse("https://tok3n@host").unwrap()));
        let mut sent = HeaderMap::new();
        for (name, value) in [
            ("cookie", "session=hunter2; lang=en"),
            ("authorization", "Bearer abcdefgh"),
        ] {
            let mut value = hyper::header::HeaderValue::from_static(value);
            value.set_sensitive(true);
            sent.insert(name, value);
        }
        let answer = b"session=hunter2 of tok3n, Bearer abcdefgh";
        assert_eq!(
            secrets.blank(answer, &sent),
            "[secret] of [secret], Bearer [secret]"
        );
    }
}
