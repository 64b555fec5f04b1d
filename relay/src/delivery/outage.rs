//! Telling an outage from an entry's own trouble.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use crate::database::worker::End;
use crate::sink::{Failure, FailureKind};

/// This many entries in doubt with no answer in between make an outage. Fewer delay nobody else.
const DOUBTS_IN_AN_OUTAGE: usize = 8;
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
pub const LONGEST_PAUSE: Duration = Duration::from_secs(2);
pub const LONGEST_DEFERRAL: Duration = Duration::from_secs(5);
/// Failures with no answer in between are reported as an outage after this long, however few keys there are.
const UNANSWERED_TOO_LONG: Duration = Duration::from_secs(3);
const MOST_REMEMBERED: usize = 10_000;

/// The last try of an entry in doubt.
#[derive(Clone, Copy)]
struct Doubt {
    since: Instant,
    started: Instant,
    ended: Instant,
}

/// The failures since the last answer.
struct Silence {
    since: Instant,
    reason: String,
    reported: bool,
    /// With no failure until then, nothing is left to try: another relay or an operator has dealt with it.
    stale_at: Instant,
}

/// While this is set, claims are probes.
struct Down {
    since: Instant,
    /// Nothing answered at all, so larger probes would tell us no more.
    certain: bool,
}

#[derive(Default)]
struct State {
    /// When the latest successful call started and ended.
    success: Option<(Instant, Instant)>,
    /// The entries that have gone unanswered since the last answer, up to `DOUBTS_IN_AN_OUTAGE`.
    unanswered: Vec<i64>,
    doubts: HashMap<i64, Doubt>,
    silence: Option<Silence>,
    down: Option<Down>,
    /// Until then, the oldest keys count as stuck: none has been answered since one was not.
    stuck_until: Option<Instant>,
}

pub struct Outage {
    destination: String,
    state: Mutex<State>,
    ended: Notify,
    got_stuck: Notify,
}

pub enum Blame {
    Entry,
    /// No attempt is counted, and the entry is offered again after this long.
    Destination(Duration),
}

impl Outage {
    pub fn new(destination: &str) -> Self {
        Outage {
            destination: destination.into(),
            state: Mutex::default(),
            ended: Notify::new(),
            got_stuck: Notify::new(),
        }
    }

    pub fn reason(&self) -> Option<String> {
        let state = self.state.lock().unwrap();
        let silence = state.silence.as_ref()?;
        (silence.reported && Instant::now() < silence.stale_at).then(|| silence.reason.clone())
    }

    pub fn succeeded(&self, started: Instant, end: End) {
        let mut state = self.state.lock().unwrap();
        state.success = Some((started, Instant::now()));
        self.answered(&mut state, end);
    }

    fn answered(&self, state: &mut State, end: End) {
        state.unanswered.clear();
        if let Some(silence) = state.silence.take().filter(|silence| silence.reported) {
            let seconds = silence.since.elapsed().as_secs();
            tracing::info!(destination = self.destination, seconds, "the outage is over");
        }
        // That new keys get through says nothing of the old ones, which could fill every call again.
        if end == End::Oldest {
            state.stuck_until = None;
            if state.down.take().is_some() {
                self.ended.notify_waiters();
            }
        }
    }

    fn note_silence(&self, state: &mut State, started: Instant, reason: &str) {
        let now = Instant::now();
        let earlier = state.silence.take().filter(|silence| started < silence.stale_at);
        let (since, was_reported) = earlier.map_or((now, false), |silence| (silence.since, silence.reported));
        let reported = was_reported || state.down.is_some() || now - since >= UNANSWERED_TOO_LONG;
        if reported && !was_reported {
            tracing::warn!(destination = self.destination, reason, "outage; entries wait at no cost");
        }
        let stale_at = now + 3 * LONGEST_DEFERRAL + (now - started);
        state.silence = Some(Silence { since, reason: reason.into(), reported, stale_at });
        state.stuck_until = Some(stale_at);
        self.got_stuck.notify_waiters();
    }

    pub fn failed(&self, id: i64, started: Instant, failure: &Failure, end: End) -> Blame {
        let (mut state, now) = (self.state.lock().unwrap(), Instant::now());
        let certain = failure.kind == FailureKind::Outage;
        if failure.kind == FailureKind::Stalled {
            self.note_silence(&mut state, started, &failure.reason);
            return Blame::Destination((now - started).clamp(2 * SHORTEST_PAUSE, LONGEST_DEFERRAL));
        }
        if !certain && failure.kind != FailureKind::Doubtful {
            self.answered(&mut state, end);
            return Blame::Entry;
        }

        let previous = state.doubts.get(&id).copied();
        if state.doubts.len() >= MOST_REMEMBERED {
            state.doubts.clear();
        }
        let since = previous.map_or(now, |doubt| doubt.since);
        state.doubts.insert(id, Doubt { since, started, ended: now });
        if !certain && previous.is_some_and(|previous| state.others_succeeded_since(id, previous)) {
            return Blame::Entry;
        }

        if state.unanswered.len() < DOUBTS_IN_AN_OUTAGE && !state.unanswered.contains(&id) {
            state.unanswered.push(id);
        }
        if certain || state.unanswered.len() == DOUBTS_IN_AN_OUTAGE {
            state.down.get_or_insert(Down { since: now, certain }).certain = certain;
        }
        self.note_silence(&mut state, started, &failure.reason);
        // Longer than the pause between probes, so that the next probe tries other keys.
        let lasted = now - state.down.as_ref().map_or(since, |down| down.since.min(since));
        Blame::Destination(lasted.clamp(2 * SHORTEST_PAUSE, LONGEST_DEFERRAL))
    }

    pub fn is_down(&self) -> bool {
        self.state.lock().unwrap().down.is_some()
    }

    /// Whether nothing answers at all.
    pub fn is_certain(&self) -> bool {
        self.state.lock().unwrap().down.as_ref().is_some_and(|down| down.certain)
    }

    pub async fn until_over(&self) {
        let ended = self.ended.notified();
        if self.is_down() {
            ended.await;
        }
    }

    pub fn is_stuck(&self) -> bool {
        self.state.lock().unwrap().stuck_until.is_some_and(|until| Instant::now() < until)
    }

    pub async fn until_stuck(&self) {
        let got_stuck = self.got_stuck.notified();
        if !self.is_stuck() {
            got_stuck.await;
        }
    }

    /// The time between two probes, which grows as the trouble lasts.
    pub fn pause(&self) -> Duration {
        let state = self.state.lock().unwrap();
        let since = state.down.as_ref().map(|down| down.since).or(state.silence.as_ref().map(|silence| silence.since));
        (since.map_or(Duration::ZERO, |since| since.elapsed()) / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
    }
}

impl State {
    /// Whether the entry has now failed twice around another key's success. One failure proves nothing:
    /// at the start of an outage, calls that were already under way still succeed.
    fn others_succeeded_since(&self, id: i64, previous: Doubt) -> bool {
        let Some((started, ended)) = self.success.filter(|_| self.down.is_none()) else { return false };
        started > previous.ended || (ended > previous.started && self.unanswered.iter().all(|other| *other == id))
    }
}
