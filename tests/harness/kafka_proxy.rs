//! A proxy that makes a real Kafka broker appear to misbehave. It parses only Produce requests.

use std::collections::HashSet;
use std::io::Result;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};

use bytes::{Buf, BufMut};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::time::{Duration, Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::pause;

const PRODUCE: i16 = 0;
const NOT_LEADER: i16 = 6;
/// How long a refusal is delayed: long enough for the producer to send its next request to the same
/// partition.
const REFUSAL_MILLIS: u64 = 500;
/// The pause between a refusal and the next answer. A real broker takes a moment over the next
/// request, and in that time the producer queues the refused records again.
const NEXT_ANSWER_MILLIS: u64 = 20;

/// The faults that a cluster's proxies inject, and how often each has been injected.
#[derive(Default)]
pub struct KafkaFaults {
    /// A connection's first request for each partition never reaches the broker. The proxy answers
    /// it late, with NOT_LEADER.
    pub refuses_first_requests: AtomicBool,
    pub refused: AtomicUsize,
    /// The broker gets each Produce request, but the proxy closes the connection instead of passing
    /// the answer on.
    pub loses_answers: AtomicBool,
    pub lost: AtomicUsize,
    /// Each answer is held back until this many milliseconds after its request.
    pub round_trip_millis: AtomicU64,
    /// All Produce requests so far.
    pub requests: AtomicUsize,
}

pub struct KafkaProxy {
    _server: AbortOnDropHandle<()>,
}

impl KafkaProxy {
    pub async fn start(port: u16, broker_port: u16, faults: Arc<KafkaFaults>) -> Self {
        let listener = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
        let serve = async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(connect(client, broker_port, faults.clone()));
            }
        };
        KafkaProxy {
            _server: AbortOnDropHandle::new(tokio::spawn(serve)),
        }
    }
}

/// A broker answers in the order of the requests, so the proxy queues what it will do for each.
enum Answer {
    Pass { not_before: Instant },
    Lose,
    Refuse(Vec<u8>),
}

async fn connect(client: TcpStream, broker_port: u16, faults: Arc<KafkaFaults>) -> Result<()> {
    let broker = TcpStream::connect(("127.0.0.1", broker_port)).await?;
    client.set_nodelay(true)?;
    broker.set_nodelay(true)?;
    let (from_client, to_client) = client.into_split();
    let (from_broker, to_broker) = broker.into_split();
    let (plan, planned) = mpsc::unbounded_channel();
    tokio::select! {
        result = pass_requests(from_client, to_broker, plan, &faults) => result,
        result = pass_answers(from_broker, to_client, planned, &faults) => result,
    }
}

async fn pass_requests(
    mut client: OwnedReadHalf,
    mut broker: OwnedWriteHalf,
    plan: mpsc::UnboundedSender<Answer>,
    faults: &KafkaFaults,
) -> Result<()> {
    let mut partitions = HashSet::new();
    loop {
        let request = read_frame(&mut client).await?;
        let round_trip = Duration::from_millis(faults.round_trip_millis.load(SeqCst));
        let mut answer = Answer::Pass {
            not_before: Instant::now() + round_trip,
        };
        if let Some(produce) = Produce::read(&request) {
            faults.requests.fetch_add(1, SeqCst);
            let is_first = partitions.insert((produce.topic.to_vec(), produce.partition));
            if is_first && faults.refuses_first_requests.load(SeqCst) {
                faults.refused.fetch_add(1, SeqCst);
                answer = Answer::Refuse(produce.refusal());
            } else if faults.loses_answers.load(SeqCst) {
                answer = Answer::Lose;
            }
        }
        if !matches!(answer, Answer::Refuse(_)) {
            write_frame(&mut broker, &request).await?;
        }
        _ = plan.send(answer);
    }
}

async fn pass_answers(
    mut broker: OwnedReadHalf,
    mut client: OwnedWriteHalf,
    mut planned: mpsc::UnboundedReceiver<Answer>,
    faults: &KafkaFaults,
) -> Result<()> {
    while let Some(answer) = planned.recv().await {
        match answer {
            Answer::Pass { not_before } => {
                let frame = read_frame(&mut broker).await?;
                if not_before > Instant::now() {
                    sleep_until(not_before).await;
                }
                write_frame(&mut client, &frame).await?;
            }
            Answer::Refuse(refusal) => {
                pause(REFUSAL_MILLIS).await;
                write_frame(&mut client, &refusal).await?;
                pause(NEXT_ANSWER_MILLIS).await;
            }
            Answer::Lose => {
                read_frame(&mut broker).await?;
                faults.lost.fetch_add(1, SeqCst);
                break;
            }
        }
    }
    Ok(())
}

async fn read_frame(from: &mut OwnedReadHalf) -> Result<Vec<u8>> {
    let mut frame = vec![0; from.read_u32().await? as usize];
    from.read_exact(&mut frame).await?;
    Ok(frame)
}

async fn write_frame(to: &mut OwnedWriteHalf, frame: &[u8]) -> Result<()> {
    let length = (frame.len() as u32).to_be_bytes();
    to.write_all(&[&length, frame].concat()).await
}

/// The start of a Produce request. librdkafka sends a separate request for each partition.
struct Produce<'a> {
    correlation_id: i32,
    topic: &'a [u8],
    partition: i32,
}

// In these versions of the protocol, a length or a count is sent as one more than it is, and 0 is
// NULL. All of ours are below 127, and so take one byte.
const NULL: u8 = 0;
const NONE: u8 = 1;
const ONE: u8 = 2;
const NO_TAGS: u8 = 0;

impl<'a> Produce<'a> {
    fn read(mut request: &'a [u8]) -> Option<Self> {
        (request.get_i16() == PRODUCE).then_some(())?;
        let version = request.get_i16();
        assert!((9..=12).contains(&version), "Produce version {version}");
        let correlation_id = request.get_i32();
        let client_id_length = request.get_i16() as usize;
        request.advance(client_id_length);
        let (tags, transactional_id) = (request.get_u8(), request.get_u8());
        let (_acks, _timeout) = (request.get_i16(), request.get_i32());
        let topics = request.get_u8();
        let topic_length = usize::from(request.get_u8() - 1);
        let (topic, mut rest) = request.split_at(topic_length);
        let partitions = rest.get_u8();
        assert_eq!(
            [tags, transactional_id, topics, partitions],
            [NO_TAGS, NULL, ONE, ONE]
        );
        Some(Produce {
            correlation_id,
            topic,
            partition: rest.get_i32(),
        })
    }

    fn refusal(&self) -> Vec<u8> {
        let (no_offsets_and_no_time, no_throttling) = ([0xff; 24], [0; 4]);
        let (no_record_errors, no_message) = (NONE, NULL);
        let mut answer = Vec::new();
        answer.put_i32(self.correlation_id);
        answer.extend([NO_TAGS, ONE, self.topic.len() as u8 + 1]);
        answer.extend(self.topic);
        answer.put_u8(ONE);
        answer.put_i32(self.partition);
        answer.put_i16(NOT_LEADER);
        answer.extend(no_offsets_and_no_time);
        answer.extend([no_record_errors, no_message, NO_TAGS, NO_TAGS]);
        answer.extend(no_throttling);
        answer.put_u8(NO_TAGS);
        answer
    }
}
