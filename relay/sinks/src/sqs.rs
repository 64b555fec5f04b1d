//! Sending to Amazon SQS, ten messages to a request. A FIFO queue groups them by key.

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow, ensure};
use aws_config::{BehaviorVersion, Region};
use aws_sdk_sqs::config::retry::RetryConfig;
use aws_sdk_sqs::config::timeout::TimeoutConfig;
use aws_sdk_sqs::config::{Credentials, SharedHttpClient};
use aws_sdk_sqs::error::ProvideErrorMetadata;
use aws_sdk_sqs::types::{MessageAttributeValue, QueueAttributeName, SendMessageBatchRequestEntry};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use outbox_config::Sqs;
use outbox_delivery::{Entry, Failure, FailureKind, Reporter, Sink, Ticket};
use tokio::sync::OnceCell;
use url::Url;

use crate::headers;

const MOST_IN_A_REQUEST: usize = 10;
/// The most bytes to batch into one request. SQS itself allows four times as much, but other
/// servers with the same API keep to this lower limit. A larger message gets a request of its own.
const REQUEST_BYTES: usize = 256 << 10;
const MOST_ATTRIBUTES: usize = 10;
const LONGEST_GROUP_ID: usize = 128;
/// The errors that are about the message itself.
const REFUSALS: [&str; 5] = [
    "BatchRequestTooLong",
    "InvalidAttributeName",
    "InvalidAttributeValue",
    "InvalidMessageContents",
    "InvalidParameterValue",
];

static HTTP: LazyLock<SharedHttpClient> = LazyLock::new(|| {
    aws_smithy_http_client::Builder::new()
        .tls_provider(Provider::Rustls(CryptoMode::Ring))
        .build_https()
});

struct Queue {
    settings: Sqs,
    address: (String, Region),
    credentials: Option<Credentials>,
    client: OnceCell<aws_sdk_sqs::Client>,
}

/// Returns the endpoint and the region. Unless `region` is set, it is taken from the queue's URL.
pub fn address(settings: &Sqs) -> Result<(String, Region)> {
    let url = Url::parse(&settings.queue_url).context("queue_url")?;
    ensure!(
        ["http", "https"].contains(&url.scheme()),
        "queue_url must start with https://"
    );
    let in_host = url.domain().and_then(|host| {
        host.split('.')
            .skip_while(|part| !part.starts_with("sqs"))
            .nth(1)
    });
    let region = settings
        .region
        .as_deref()
        .or(in_host)
        .context("region is missing, and queue_url names none")?;
    Ok((
        url.origin().ascii_serialization(),
        Region::new(region.to_owned()),
    ))
}

fn is_fifo(settings: &Sqs) -> bool {
    settings.queue_url.ends_with(".fifo")
}

impl Queue {
    fn new(settings: &Sqs) -> Result<Self> {
        let credentials = match (&settings.access_key_id, &settings.secret_access_key) {
            (Some(id), Some(secret)) => Some(Credentials::new(
                id.reveal().context("access_key_id")?,
                secret.reveal().context("secret_access_key")?,
                None,
                None,
                "outbox-relay",
            )),
            _ => None,
        };
        Ok(Queue {
            settings: settings.clone(),
            address: address(settings)?,
            credentials,
            client: OnceCell::new(),
        })
    }

    async fn client(&self) -> &aws_sdk_sqs::Client {
        let make = async || {
            let (endpoint, region) = self.address.clone();
            let mut loader = aws_config::defaults(BehaviorVersion::latest())
                .http_client(HTTP.clone())
                .region(region);
            if let Some(credentials) = self.credentials.clone() {
                loader = loader.credentials_provider(credentials);
            }
            let config = aws_sdk_sqs::config::Builder::from(&loader.load().await)
                .endpoint_url(endpoint)
                .retry_config(RetryConfig::disabled())
                .timeout_config(
                    TimeoutConfig::builder()
                        .operation_timeout(self.settings.timeout)
                        .build(),
                );
            aws_sdk_sqs::Client::from_conf(config.build())
        };
        self.client.get_or_init(make).await
    }

    /// A result for each message, or the failure of the whole request.
    async fn request(
        &self,
        messages: &[(Ticket, SendMessageBatchRequestEntry)],
    ) -> Result<Vec<Result<(), Failure>>, Failure> {
        let request = self
            .client()
            .await
            .send_message_batch()
            .queue_url(&self.settings.queue_url);
        let request = request.set_entries(Some(
            messages
                .iter()
                .map(|(_, message)| message.clone())
                .collect(),
        ));
        let answer = request.send().await.map_err(|error| match error.code() {
            Some(code) => failure(code, error.message(), FailureKind::Outage),
            None => FailureKind::Outage.because(format!("SQS: {:#}", anyhow::Error::from(error))),
        })?;
        let result = |id: &str| match answer.failed().iter().find(|failed| failed.id() == id) {
            Some(failed) => Err(failure(
                failed.code(),
                failed.message(),
                FailureKind::Ambiguous,
            )),
            None if answer.successful().iter().any(|stored| stored.id() == id) => Ok(()),
            None => {
                Err(FailureKind::Ambiguous.because("SQS: the answer does not name the message"))
            }
        };
        Ok(messages
            .iter()
            .map(|(_, message)| result(message.id()))
            .collect())
    }

    async fn deliver(
        self: Arc<Self>,
        messages: Vec<(Ticket, SendMessageBatchRequestEntry)>,
        reporter: Reporter,
    ) {
        let mut parts = vec![&messages[..]];
        while let Some(part) = parts.pop() {
            match self.request(part).await {
                Ok(results) => part
                    .iter()
                    .zip(results)
                    .for_each(|((ticket, _), result)| reporter.report(*ticket, result)),
                // One bad message can make SQS refuse the whole request. Send each message alone to
                // find out which it was.
                Err(failure) if failure.kind == FailureKind::Block && part.len() > 1 => {
                    parts.extend(part.chunks(1))
                }
                Err(failure) => part
                    .iter()
                    .for_each(|(ticket, _)| reporter.report(*ticket, Err(failure.clone()))),
            }
        }
    }
}

fn failure(code: &str, message: Option<&str>, otherwise: FailureKind) -> Failure {
    let reason = format!("SQS: {code}");
    if !REFUSALS.iter().any(|refusal| code.ends_with(refusal)) {
        // Leave out the error's message, which can quote the signed request with its session token.
        return otherwise.because(reason);
    }
    Failure {
        answer: message.map(String::from),
        ..FailureKind::Block.because(reason)
    }
}

/// SQS allows ten attributes per message, and the CloudEvents attributes plus the relay's own can
/// exceed that. This drops attributes until the rest fit: first those of the relay whose value a
/// CloudEvents attribute repeats, and then `ce-time`, which is optional, unless the entry set it.
/// The count of amendments goes last, since amending an entry must not make it too large.
fn make_room(attributes: &mut Vec<(String, String)>, entry: &Entry) {
    let event_says = |attribute: &str, own: Option<&str>| {
        attributes
            .iter()
            .any(|(name, value)| name == attribute && Some(&**value) == own)
    };
    let has_own_time = entry.headers.iter().any(|(name, _)| name == "ce-time");
    let candidates = [
        ("type", event_says("ce-type", entry.kind.as_deref())),
        (
            "id",
            event_says("ce-id", Some(&entry.message_id.to_string())),
        ),
        ("outbox-key", event_says("ce-subject", entry.key.as_deref())),
        ("ce-time", !has_own_time),
        (headers::AMENDMENT, true),
    ];
    for (spare, may_go) in candidates {
        if may_go && attributes.len() > MOST_ATTRIBUTES {
            attributes.retain(|(name, _)| name != spare);
        }
    }
}

/// The message group id for a FIFO queue. It is the entry's key if SQS allows that as a group id,
/// and otherwise the key's hash. An entry without a key is grouped by its message id.
fn group_id(entry: &Entry) -> String {
    match entry.key.as_deref() {
        None => entry.message_id.to_string(),
        Some(key)
            if (1..=LONGEST_GROUP_ID).contains(&key.len())
                && key.bytes().all(|byte| byte.is_ascii_graphic()) =>
        {
            key.into()
        }
        Some(key) => BASE64_URL_SAFE_NO_PAD.encode(openssl::sha::sha256(key.as_bytes())),
    }
}

pub struct SqsSink {
    queue: Arc<Queue>,
    cloudevents_source: Option<String>,
}

impl SqsSink {
    pub fn new(settings: &Sqs, cloudevents_source: Option<String>) -> Result<Self> {
        Ok(SqsSink {
            queue: Arc::new(Queue::new(settings)?),
            cloudevents_source,
        })
    }

    fn message(&self, entry: &Entry) -> Result<SendMessageBatchRequestEntry> {
        let body = entry
            .payload
            .as_deref()
            .filter(|body| !body.is_empty())
            .context("a message cannot be empty")?;
        let body =
            std::str::from_utf8(body).map_err(|_| anyhow!("a message must be UTF-8 text"))?;
        let mut attributes = headers::with_key(entry, self.cloudevents_source.as_deref(), "ce-");
        attributes.push(("outbox-topic".into(), entry.topic.to_string()));
        make_room(&mut attributes, entry);
        ensure!(
            attributes.len() <= MOST_ATTRIBUTES,
            "a message may have {MOST_ATTRIBUTES} attributes, and with the relay's own this has {}",
            attributes.len()
        );
        let mut message = SendMessageBatchRequestEntry::builder()
            .id(entry.id.to_string())
            .message_body(body);
        for (name, value) in attributes {
            message = message.message_attributes(
                name,
                MessageAttributeValue::builder()
                    .data_type("String")
                    .string_value(value)
                    .build()?,
            );
        }
        if is_fifo(&self.queue.settings) {
            message = message
                .message_group_id(group_id(entry))
                .message_deduplication_id(headers::deduplication_id(entry));
        }
        Ok(message.build()?)
    }
}

impl Sink for SqsSink {
    fn send(&self, batch: &[(Ticket, Entry)], reporter: &Reporter) {
        let (mut requests, mut bytes) = (Vec::<Vec<_>>::new(), 0);
        for (ticket, entry) in batch {
            let message = match self.message(entry) {
                Ok(message) => (*ticket, message),
                Err(error) => {
                    reporter.report(
                        *ticket,
                        Err(FailureKind::Block.because(format!("SQS: {error:#}"))),
                    );
                    continue;
                }
            };
            bytes += entry.size();
            match requests.last_mut() {
                Some(request) if request.len() < MOST_IN_A_REQUEST && bytes <= REQUEST_BYTES => {
                    request.push(message)
                }
                _ => {
                    requests.push(vec![message]);
                    bytes = entry.size();
                }
            }
        }
        for request in requests {
            tokio::spawn(self.queue.clone().deliver(request, reporter.clone()));
        }
    }
}

pub async fn examine(settings: &Sqs) -> Result<String> {
    let queue = Queue::new(settings)?;
    let request = queue
        .client()
        .await
        .get_queue_attributes()
        .queue_url(&settings.queue_url);
    request
        .attribute_names(QueueAttributeName::QueueArn)
        .send()
        .await
        .context("cannot read the queue's attributes")?;
    Ok(match is_fifo(settings) {
        true => "the FIFO queue exists".into(),
        false => "the queue exists; it is no FIFO queue, so consumers may get a key's entries out of order".into(),
    })
}
