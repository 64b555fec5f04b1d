//! Blanking the relay's own secrets in an answer that echoes them.

use std::collections::HashSet;

use anyhow::Result;
use hyper::header::HeaderMap;
use outbox_config::{Http, Secret};
use percent_encoding::percent_decode_str;
use url::Url;

/// A receiver may cut a secret short or escape some of its characters, so any piece of this many bytes counts.
const PIECE: usize = 8;
/// A part of a URL that is this long is taken for a token, as in the webhooks of chat services.
const TOKEN_IN_URL: usize = 16;
const BLANK: &str = "[secret]";

/// Those of the settings. A call adds its sensitive headers, since a token changes.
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

    /// The answer as text, with `[secret]` in place of whatever stems from a secret.
    pub fn blank(&self, answer: &[u8], sent: &HeaderMap) -> String {
        let sensitive = sent.values().filter(|value| value.is_sensitive());
        // The scheme, as in "Bearer TOKEN", is no secret, and a header such as "1" is none either.
        let in_headers = sensitive
            .filter_map(|value| value.as_bytes().rsplit(|byte| *byte == b' ').next())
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

/// The password, and the long parts of the path and the query.
fn in_url(url: &Url) -> Vec<Vec<u8>> {
    let parts = url
        .path()
        .split('/')
        .chain(url.query().unwrap_or_default().split(['&', '=']));
    let tokens = parts.filter(|part| part.len() >= TOKEN_IN_URL);
    url.password()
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
}
