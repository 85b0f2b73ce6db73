//! The library's smaller calls, as tables. A [`Step`] is one call and its hand-written equal, and a
//! [`Plan`] says which steps set a round up, which are timed, and which proves their effect.

/// Each expression says whether the answer was the expected one. The type is the `Step` in scope.
macro_rules! step {
    (|$handle:pat_param, $id:pat_param| $ours:expr, |$link:pat_param, $hand_id:pat_param| $hand:expr $(,)?) => {
        Step {
            ours: |$handle, $id| Box::pin(async move { Ok($ours) }),
            hand: |$link, $hand_id| Box::pin(async move { Ok($hand) }),
        }
    };
}

/// A script that is hashed once.
macro_rules! lua {
    ($($part:expr),+) => {{
        static SCRIPT: std::sync::LazyLock<redis::Script> =
            std::sync::LazyLock::new(|| redis::Script::new(&[$($part),+].concat()));
        &*SCRIPT
    }};
}

mod guards;
mod lines;
mod quotas;
mod sessions;
mod stores;

use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Result, ensure};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::store::TTL;
use crate::driver::{self, Turn, Workload};
use crate::item::Item;
use crate::load::{Ids, Load};
use crate::race::{Contender, HAND, Role};
use crate::sample::Sample;
use crate::trial::{Connect, Trial, for_each};

const IDS: u64 = 10_000;
pub const PAGE: u64 = 100;
/// An id that no turn has, and that still has a page.
const SPARE: u64 = 1 << 40;
/// How often the set-up of a plan with recurring ids runs.
const GIVEN: u64 = IDS + 1;
const TTL_MS: u64 = TTL.as_millis() as u64;

pub struct Call {
    pub name: &'static str,
    pub contenders: Vec<Contender>,
    pub ids: Ids,
    pub paged: bool,
}

pub fn all() -> impl Iterator<Item = Call> {
    [stores::calls(), guards::calls(), quotas::calls(), lines::calls(), sessions::calls()]
        .into_iter()
        .flatten()
}

fn item(id: u64) -> Item {
    Item::new(id, Load::default().value_bytes)
}

fn json(id: u64) -> Result<Vec<u8>> {
    Ok(item(id).to_json()?)
}

/// Whether `json` is there, and is the item of `id`.
fn holds(json: Option<Vec<u8>>, id: u64) -> Result<bool> {
    Ok(json.as_deref().map(Item::from_json).transpose()?.is_some_and(|item| item.id == id))
}

fn page<T>(id: u64, each: impl Fn(u64) -> T) -> Vec<T> {
    (id * PAGE..(id + 1) * PAGE).map(each).collect()
}

/// For a call that has no answer to check.
fn done((): ()) -> bool {
    true
}

type Action<S> = for<'a> fn(&'a S, u64) -> BoxFuture<'a, Result<bool>>;

struct Step<Ours, Hand> {
    ours: Action<Ours>,
    hand: Action<Hand>,
}

#[derive(Clone, Copy)]
enum Proof {
    /// The step says yes of an id that the timed steps have had once.
    Yes,
    No,
    /// The step says yes to the number of turns.
    Count,
}

struct Plan<S> {
    given: Option<S>,
    timed: Vec<S>,
    proof: Option<(Proof, S)>,
    ids: Ids,
    paged: bool,
}

/// Times `steps`, one after another, on an id that never comes again.
fn fresh<S, const N: usize>(steps: [S; N]) -> Plan<S> {
    Plan { given: None, timed: steps.into(), proof: None, ids: Ids::Fresh, paged: false }
}

/// Times `step` on ids that come again and again.
fn recurring<S>(step: S) -> Plan<S> {
    Plan { ids: Ids::Among(IDS), ..fresh([step]) }
}

impl<Ours: Connect, Hand: Connect> Plan<&Step<Ours, Hand>> {
    fn call(self, name: &'static str) -> Call {
        let contenders = vec![
            self.side(|step| step.ours).contender("redkit", Role::Redkit),
            self.side(|step| step.hand).contender(HAND, Role::Yardstick),
        ];
        Call { name, contenders, ids: self.ids, paged: self.paged }
    }
}

impl<S: Copy> Plan<S> {
    /// Runs `step` beforehand, on every recurring id and on the one of the proof.
    fn given(self, step: S) -> Self {
        Self { given: Some(step), ..self }
    }

    fn then(self, proof: Proof, step: S) -> Self {
        Self { proof: Some((proof, step)), ..self }
    }

    /// Each id stands for a page of them.
    fn paged(self) -> Self {
        let ids = if self.ids == Ids::Fresh { Ids::Fresh } else { Ids::Among(IDS / PAGE) };
        Self { ids, paged: true, ..self }
    }

    fn side<T>(&self, pick: impl Fn(S) -> T) -> Plan<T> {
        Plan {
            given: self.given.map(&pick),
            timed: self.timed.iter().copied().map(&pick).collect(),
            proof: self.proof.map(|(proof, step)| (proof, pick(step))),
            ids: self.ids,
            paged: self.paged,
        }
    }
}

impl<S: Connect> Plan<Action<S>> {
    fn contender(self, name: &'static str, role: Role) -> Contender {
        let round = move |trial| self.side(|action| action).measure(trial).boxed_local();
        Contender { name, role, round: Rc::new(round) }
    }

    async fn measure(self, trial: Trial) -> Result<Sample> {
        let subject = S::connect(&trial).await?;
        if let Some(given) = self.given {
            let mut answers = for_each(self.ids.recurring(), |id| given(&subject, id)).await?;
            answers.push(given(&subject, SPARE).await?);
            ensure!(!answers.contains(&false), "the set-up gave a wrong answer");
        }
        driver::drive(Following { subject, plan: self, turns: AtomicU64::new(0) }, trial).await
    }
}

struct Following<S> {
    subject: S,
    plan: Plan<Action<S>>,
    turns: AtomicU64,
}

impl<S: Connect> Following<S> {
    async fn follow(&self, id: u64) -> Result<()> {
        self.turns.fetch_add(1, Relaxed);
        for (place, step) in self.plan.timed.iter().enumerate() {
            ensure!(step(&self.subject, id).await?, "step {} gave a wrong answer", place + 1);
        }
        Ok(())
    }
}

impl<S: Connect> Workload for Following<S> {
    fn call(&self, turn: Turn) -> impl Future<Output = Result<()>> + Send {
        self.follow(turn.id)
    }

    async fn check(&self) -> Result<()> {
        let Some((proof, step)) = self.plan.proof else { return Ok(()) };
        self.follow(SPARE).await?;
        let (of, expected) = match proof {
            Proof::Yes => (SPARE, true),
            Proof::No => (SPARE, false),
            Proof::Count => (self.turns.load(Relaxed), true),
        };
        ensure!(step(&self.subject, of).await? == expected, "the calls did not have their effect");
        Ok(())
    }
}
