//! Values, hashes and the cache.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use redis::{Cmd, Expiry, cmd, pipe};
use redkit::{Cache, Hashes, Lifetime, Lookup, Values};

use super::Proof::{No, Yes};
use super::{Call, PAGE, TTL_MS, done, fresh, holds, item, json, page, recurring};
use crate::item::Item;
use crate::link::{Link, set_if_absent};
use crate::trial::Handle;
use crate::workloads::idempotency::{self, Once};
use crate::workloads::store::{FIELD, TTL, key};

pub fn calls() -> Vec<Call> {
    [values(), hashes(), counters(), cache(), tags()].into_iter().flatten().collect()
}

fn values() -> Vec<Call> {
    type Step = super::Step<Handle<Values<Item>>, Link>;
    let add = step!(|values, id| values.get().set_if_absent(id, &item(id), TTL).await?, |link, id| link
        .query(&set_if_absent(&key(id), json(id)?, TTL))
        .await?,);
    let get = step!(
        |values, id| values.get().get(id).await?.is_some_and(|item| item.id == id),
        |link, id| holds(link.query(&Cmd::get(key(id))).await?, id)?,
    );
    let replace = step!(|values, id| values.get().replace(id, &item(id), TTL * 2).await?, |link, id| link
        .query(Cmd::set(key(id), json(id)?).arg("XX").arg("PX").arg(TTL_MS * 2))
        .await?,);
    let expire = step!(|values, id| values.get().expire(id, TTL * 2).await?, |link, id| link
        .query(cmd("PEXPIRE").arg(key(id)).arg(TTL_MS * 2))
        .await?,);
    let extend = step!(
        |values, id| values.get().get_and_extend(id, TTL * 2).await?.is_some_and(|item| item.id == id),
        |link, id| holds(link.query(&Cmd::get_ex(key(id), Expiry::PX(TTL_MS * 2))).await?, id)?,
    );
    let prolonged = step!(
        |values, id| matches!(values.get().lifetime(id).await?, Lifetime::Left(left) if left > TTL),
        |link, id| link.query::<i64>(&Cmd::pttl(key(id))).await? > TTL_MS as i64,
    );
    let delete =
        step!(|values, id| values.get().delete(id).await?, |link, id| link.query(&Cmd::del(key(id))).await?);
    let set_many = step!(
        |values, id| done(values.get().set_many(&page(id, |id| (id, item(id))), TTL).await?),
        |link, id| {
            let mut sets = pipe();
            for id in page(id, |id| id) {
                sets.pset_ex(key(id), json(id)?, TTL_MS).ignore();
            }
            done(link.pipeline(&sets).await?)
        },
    );
    let delete_many = step!(
        |values, id| values.get().delete_many(&page(id, |id| id)).await? as u64 == PAGE,
        |link, id| link.query::<u64>(&Cmd::del(page(id, key))).await? == PAGE,
    );
    vec![
        fresh([&add]).then(Yes, &get).call("values set_if_absent"),
        recurring(&replace).given(&add).then(Yes, &prolonged).call("values replace"),
        recurring(&expire).given(&add).then(Yes, &prolonged).call("values expire"),
        recurring(&extend).given(&add).then(Yes, &prolonged).call("values get_and_extend"),
        fresh([&add, &delete]).then(No, &get).call("values set_if_absent and delete"),
        recurring(&set_many).paged().then(Yes, &delete_many).call("values set_many"),
        fresh([&set_many, &delete_many])
            .paged()
            .then(No, &delete_many)
            .call("values set_many and delete_many"),
    ]
}

fn hashes() -> Vec<Call> {
    type Step = super::Step<Handle<Hashes<Item>>, Link>;
    let put = step!(|hashes, id| done(hashes.get().put(id, FIELD, &item(id)).await?), |link, id| {
        let (key, mut put) = (key(id), pipe());
        done(link.pipeline(put.atomic().hset(&key, FIELD, json(id)?).pexpire(&key, TTL_MS as i64)).await?)
    });
    let get_all = step!(
        |hashes, id| hashes.get().get_all(id).await?.get(FIELD).is_some_and(|item| item.id == id),
        |link, id| holds(link.query::<HashMap<String, _>>(&Cmd::hgetall(key(id))).await?.remove(FIELD), id)?,
    );
    let remove = step!(|hashes, id| hashes.get().remove(id, FIELD).await?, |link, id| {
        let (key, mut remove) = (key(id), pipe());
        remove.atomic().hdel(&key, FIELD).pexpire(&key, TTL_MS as i64).ignore();
        link.pipeline::<(bool,)>(&remove).await?.0
    });
    vec![
        recurring(&get_all).given(&put).call("hashes get_all"),
        fresh([&put, &remove]).then(No, &get_all).call("hashes put and remove"),
    ]
}

fn counters() -> Vec<Call> {
    type Step = super::Step<Handle<Hashes<i64>>, Link>;
    let increment = step!(|hashes, id| hashes.get().increment(id, FIELD, 3).await? >= 3, |link, id| {
        let (key, mut add) = (key(id), pipe());
        add.atomic().hincr(&key, FIELD, 3).pexpire(&key, TTL_MS as i64).ignore();
        link.pipeline::<(i64,)>(&add).await?.0 >= 3
    });
    let counted = step!(|hashes, id| hashes.get().get(id, FIELD).await? == Some(3), |link, id| link
        .query::<Option<i64>>(&Cmd::hget(key(id), FIELD))
        .await?
        == Some(3),);
    vec![recurring(&increment).then(Yes, &counted).call("hashes increment")]
}

fn is_hit(lookup: Lookup<Item>, id: u64) -> bool {
    matches!(lookup, Lookup::Hit(item) if item.id == id)
}

/// By hand, a load is claimed and stored as idempotent work is: one caller loads, and a `DEL` cancels it.
fn cache() -> Vec<Call> {
    type Step = super::Step<Handle<Cache<Item>>, idempotency::Hand>;
    let load = step!(
        |cache, id| cache.get().get_or_compute(id, || async { anyhow::Ok(item(id)) }).await?.id == id,
        |hand, id| hand.run(id, || item(id)).await?.id == id,
    );
    let load_many = step!(
        |cache, id| {
            let ids = page(id, |id| id);
            let load =
                |ids: Vec<u64>| async { anyhow::Ok(ids.into_iter().map(|id| (id, item(id))).collect()) };
            let items: Vec<Option<Arc<Item>>> = cache.get().get_or_load_many(&ids, load).await?;
            items.iter().flatten().map(|item| item.id).eq(ids)
        },
        |hand, id| load_page(hand, id).await?,
    );
    let get = step!(|cache, id| is_hit(cache.get().get(id).await?, id), |hand, id| holds(
        hand.link.query(&Cmd::get(idempotency::key(id))).await?,
        id
    )?,);
    let page_is_kept =
        step!(|cache, id| is_hit(cache.get().get(id * PAGE).await?, id * PAGE), |hand, id| holds(
            hand.link.query(&Cmd::get(idempotency::key(id * PAGE))).await?,
            id * PAGE
        )?,);
    let invalidate = step!(|cache, id| done(cache.get().invalidate(id).await?), |hand, id| done(
        hand.link.query(&Cmd::del(idempotency::key(id))).await?
    ),);
    let invalidate_many = step!(
        |cache, id| done(cache.get().invalidate_many(&page(id, |id| id)).await?),
        |hand, id| done(hand.link.query(&Cmd::del(page(id, idempotency::key))).await?),
    );
    vec![
        fresh([&load]).then(Yes, &get).call("cache miss and load"),
        fresh([&load_many]).paged().then(Yes, &page_is_kept).call("cache miss and load, a page"),
        recurring(&get).given(&load).call("cache get"),
        recurring(&invalidate).given(&load).then(No, &get).call("cache invalidate, mostly absent"),
        recurring(&invalidate_many)
            .paged()
            .given(&load_many)
            .then(No, &page_is_kept)
            .call("cache invalidate_many, mostly absent"),
    ]
}

/// Claims a page in one round trip, and stores it in another.
async fn load_page(hand: &idempotency::Hand, id: u64) -> Result<bool> {
    let (keys, token, mut claims) = (page(id, idempotency::key), fastrand::u64(..), pipe());
    for key in &keys {
        claims.add_command(idempotency::claim(key, token));
    }
    let found: Vec<Option<Vec<u8>>> = hand.link.pipeline(&claims).await?;
    let mut store = lua!(
        "local claims = redis.call('MGET', unpack(KEYS))
        for i, key in ipairs(KEYS) do
            if claims[i] == ARGV[1] then redis.call('SET', key, ARGV[i + 2], 'PX', ARGV[2]) end
        end"
    )
    .key(keys);
    store.arg(token).arg(TTL_MS).arg(page(id, json).into_iter().collect::<Result<Vec<_>>>()?);
    Ok(done(hand.link.script(&store).await?) && found.iter().all(Option::is_none))
}

/// By hand, an entry starts with its tag's version, and both are read in one command.
fn tags() -> Vec<Call> {
    type Step = super::Step<Handle<Cache<Item>>, Link>;
    fn tag(id: u64) -> String {
        format!("bench:tag:brand:{id}")
    }
    let set =
        step!(|cache, id| done(cache.get().tagged(("brand", id)).set(id, &item(id)).await?), |link, id| {
            let mut set = lua!(
                "local version = redis.call('GETEX', KEYS[2], 'PX', ARGV[3])
            if not version then redis.call('SET', KEYS[2], ARGV[2], 'PX', ARGV[3]) end
            return redis.call('SET', KEYS[1], (version or ARGV[2]) .. ARGV[1], 'PX', ARGV[3])"
            )
            .key(key(id));
            link.script(set.key(tag(id)).arg(json(id)?).arg(fastrand::u64(..)).arg(TTL_MS)).await?
        });
    let get = step!(|cache, id| is_hit(cache.get().tagged(("brand", id)).get(id).await?, id), |link, id| {
        let (entry, version): (Option<Vec<u8>>, Option<Vec<u8>>) =
            link.query(&Cmd::mget(&[key(id), tag(id)])).await?;
        let current =
            entry.as_deref().zip(version).and_then(|(entry, version)| entry.strip_prefix(&*version));
        current.map(Item::from_json).transpose()?.is_some_and(|item| item.id == id)
    });
    let invalidate =
        step!(|cache, id| done(cache.get().invalidate_tag(("brand", id)).await?), |link, id| done(
            link.query(&Cmd::del(tag(id))).await?
        ),);
    vec![
        recurring(&get).given(&set).call("cache tagged hit"),
        fresh([&set, &invalidate]).then(No, &get).call("cache tagged set and invalidate_tag"),
    ]
}
