//! Locks, idempotency, de-duplication and the Bloom filter.

use anyhow::Context;
use futures_util::FutureExt;
use redis::{Cmd, pipe};
use redkit::{Begin, Bloom, Dedup, Idempotency, Locks, WorkState};

use super::Proof::{No, Yes};
use super::{Call, PAGE, done, fresh, holds, item, page, recurring};
use crate::item::Item;
use crate::link::set_if_absent;
use crate::trial::Handle;
use crate::workloads::bloom::{self, Filter};
use crate::workloads::dedup::{self, Marks};
use crate::workloads::idempotency::{self, Once};
use crate::workloads::lock::{self, HandMutex, LEASE, Lock};
use crate::workloads::store::TTL;

pub fn calls() -> Vec<Call> {
    [locks(), idempotency(), dedup(), bloom()].into_iter().flatten().collect()
}

fn locks() -> Vec<Call> {
    type Step = super::Step<Handle<Locks>, HandMutex>;
    let try_lock = step!(
        |locks, id| locks.get().try_lock(id).await?.context("a free lock was refused")?.unlock().await?,
        |hand, id| hand.release(hand.acquire(id, true).await?).await?,
    );
    let run = Step {
        ours: |locks, id| {
            Box::pin(async move { locks.get().run(id, LEASE, async |fence| Ok(fence > 0)).await })
        },
        hand: try_lock.hand,
    };
    let hold = step!(
        |locks, id| {
            let locks = locks.get();
            let hold = locks.hold(id, LEASE).await?;
            locks.extend(id, hold.token()).await? && locks.release(id, hold.token()).await?
        },
        |hand, id| {
            let guard = hand.acquire(id, true).await?;
            let mut extend = lua!(
                "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
                return redis.call('PEXPIRE', KEYS[1], ARGV[2])"
            )
            .key(&guard.key);
            extend.arg(&guard.token).arg(LEASE.as_millis() as u64);
            hand.link.script(&extend).await? && hand.release(guard).await?
        },
    );
    let occupy =
        step!(|locks, id| locks.get().into_owned().lease(TTL).try_hold(id).await?.is_some(), |hand, id| hand
            .link
            .query(&set_if_absent(&lock::key(id), "other", TTL))
            .await?,);
    let refused = step!(|locks, id| locks.get().try_lock(id).await?.is_none(), |hand, id| !hand
        .link
        .query::<bool>(&set_if_absent(&lock::key(id), fastrand::u64(..), LEASE))
        .await?,);
    let holder = step!(|locks, id| locks.get().holder(id).await?.is_some(), |hand, id| {
        let key = lock::key(id);
        hand.link.pipeline::<(Option<String>, i64)>(pipe().get(&key).pttl(&key)).await?.0.is_some()
    });
    let force = step!(|locks, id| locks.get().force_unlock(id).await?.is_some(), |hand, id| {
        hand.link.query::<Option<String>>(&Cmd::get_del(lock::key(id))).await?.is_some()
    });
    vec![
        fresh([&occupy, &force]).then(No, &holder).call("lock try_hold and force_unlock"),
        fresh([&try_lock]).then(No, &holder).call("lock try_lock and unlock"),
        recurring(&refused).given(&occupy).call("lock try_lock, refused"),
        fresh([&run]).then(No, &holder).call("lock run"),
        fresh([&hold]).then(No, &holder).call("lock hold, extend and release"),
        recurring(&holder).given(&occupy).call("lock holder"),
    ]
}

fn idempotency() -> Vec<Call> {
    type Step = super::Step<Handle<Idempotency<Item>>, idempotency::Hand>;
    let complete = step!(
        |once, id| match once.get().begin(id).await? {
            Begin::First(claim) => done(claim.complete(&item(id)).await?),
            _ => false,
        },
        |hand, id| hand.run(id, || item(id)).await?.id == id,
    );
    let status = step!(
        |once, id| {
            let state = once.get().status(id).await?.map(|status| status.state);
            matches!(state, Some(WorkState::Done(item)) if item.id == id)
        },
        |hand, id| {
            let key = idempotency::key(id);
            holds(hand.link.pipeline::<(_, i64)>(pipe().get(&key).pttl(&key)).await?.0, id)?
        },
    );
    let fail = step!(
        |once, id| match once.get().begin(id).await? {
            Begin::First(claim) => claim.fail().map(done).await,
            _ => false,
        },
        |hand, id| {
            let (key, token) = (idempotency::key(id), fastrand::u64(..));
            let mut release =
                lua!("return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1])").key(&key);
            hand.link.query::<Option<Vec<u8>>>(&idempotency::claim(&key, token)).await?.is_none()
                && hand.link.script(release.arg(token)).await?
        },
    );
    let forget = step!(|once, id| once.get().forget(id).await?, |hand, id| {
        hand.link.query(&Cmd::del(idempotency::key(id))).await?
    });
    vec![
        fresh([&fail]).then(Yes, &fail).call("idempotency begin and fail"),
        fresh([&complete, &forget]).then(No, &forget).call("idempotency begin, complete and forget"),
        fresh([&complete]).then(Yes, &status).call("idempotency begin and complete"),
        recurring(&status).given(&complete).call("idempotency status"),
    ]
}

fn dedup() -> Vec<Call> {
    type Step = super::Step<Handle<Dedup>, dedup::Hand>;
    let mark = step!(|marks, id| marks.is_first(id).await?, |hand, id| hand.is_first(id).await?);
    let repeat = step!(|marks, id| !marks.is_first(id).await?, |hand, id| !hand.is_first(id).await?);
    let contains = step!(|marks, id| marks.get().contains(id).await?, |hand, id| hand
        .link
        .query(&Cmd::exists(dedup::key(id)))
        .await?,);
    let forget = step!(|marks, id| marks.get().forget(id).await?, |hand, id| hand
        .link
        .query(&Cmd::del(dedup::key(id)))
        .await?,);
    let split = step!(
        |marks, id| marks.count_fresh(id * PAGE..(id + 1) * PAGE).await? as u64 == PAGE,
        |hand, id| hand.count_fresh(id * PAGE..(id + 1) * PAGE).await? as u64 == PAGE,
    );
    let forget_many =
        step!(|marks, id| marks.get().forget_many(&page(id, |id| id)).await? as u64 == PAGE, |hand, id| hand
            .link
            .query::<u64>(&Cmd::del(page(id, dedup::key)))
            .await?
            == PAGE,);
    vec![
        recurring(&repeat).given(&mark).call("dedup is_first, repeats"),
        recurring(&contains).given(&mark).call("dedup contains"),
        fresh([&mark, &forget]).then(No, &contains).call("dedup is_first and forget"),
        fresh([&split, &forget_many]).paged().then(Yes, &split).call("dedup split and forget_many"),
    ]
}

fn bloom() -> Vec<Call> {
    type Step = super::Step<Handle<Bloom>, bloom::Hand>;
    let insert =
        step!(|filter, id| done(filter.get().insert(id).await?), |hand, id| done(hand.insert(&[id]).await?));
    let may_contain =
        step!(|filter, id| filter.may_contain(id).await?, |hand, id| hand.may_contain(id).await?);
    let insert_many = step!(|filter, id| done(filter.insert(&page(id, |id| id)).await?), |hand, id| done(
        hand.insert(&page(id, |id| id)).await?
    ),);
    let may_contain_many = step!(
        |filter, id| filter.get().may_contain_many(&page(id, |id| id)).await? == [true; PAGE as usize],
        |hand, id| hand.may_contain_all(&page(id, |id| id)).await?,
    );
    vec![
        recurring(&insert).then(Yes, &may_contain).call("bloom insert"),
        recurring(&may_contain_many).paged().given(&insert_many).call("bloom may_contain_many"),
    ]
}
