//! Every call of every handle that needs no other caller to end. A new call belongs here.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use redkit::{Begin, Error, NoRetry, Rate, Redkit, Result};
use rig::secs;

/// Every value that the calls store.
pub const SECRET: &str = "hunter2";

/// What a call asks of Redis.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Read,
    /// A write that a failover may lose.
    Write,
    /// A write that a replica must have.
    Confirmed,
    /// As `Confirmed`, and it makes something that must not be evicted.
    Kept,
    /// Nothing, as it has a loader.
    Nothing,
}

/// What a call is made with.
#[derive(Clone)]
pub struct Args {
    pub name: String,
    pub id: String,
    /// Its `ttl`, which cannot be zero, and its `delay`, which can.
    pub span: Duration,
}

impl Args {
    pub fn named(name: &str) -> Args {
        Args { name: name.into(), id: "id".into(), span: secs(600) }
    }
}

pub struct Call {
    pub need: Need,
    /// As it is written below.
    pub text: &'static str,
    /// A name that no other call has, or has a part of.
    pub name: String,
    make: fn(Redkit, Args) -> BoxFuture<'static, Result<()>>,
}

impl Call {
    /// It runs as a task, so every future is also shown to be `Send`.
    pub async fn make(&self, kit: &Redkit, args: Args) -> Result<()> {
        tokio::spawn((self.make)(kit.clone(), args)).await.expect(self.text)
    }
}

/// Makes all calls at once, each under its own name.
pub async fn make_all(kit: &Redkit) -> Vec<(Call, Result<()>)> {
    let make = async |call: Call| {
        let result = call.make(kit, Args::named(&call.name)).await;
        (call, result)
    };
    join_all(all().into_iter().map(make)).await
}

macro_rules! calls {
    (|$kit:ident, $name:ident, $id:ident, $value:ident, $ttl:ident, $delay:ident| $($need:ident $call:expr;)*) => {
        /// In an order in which each finds what the last has left, if they share their arguments.
        #[allow(unused_variables)]
        pub fn all() -> Vec<Call> {
            let mut names = (0..).map(|number| format!("call{number:03}"));
            vec![$(Call {
                need: Need::$need,
                text: stringify!($call),
                name: names.next().unwrap(),
                make: |$kit, args| Box::pin(async move {
                    let ($name, $id, $value) = (&*args.name, &*args.id, &SECRET.to_owned());
                    let ($ttl, $delay) = (args.span, args.span);
                    $call.await.map(drop)
                }),
            }),*]
        }
    };
}

async fn secret() -> Result<String> {
    Ok(SECRET.into())
}

async fn no_rows<I>(_: Vec<I>) -> Result<HashMap<I, String>> {
    Ok(HashMap::new())
}

calls! { |kit, name, id, value, ttl, delay|
    Write kit.values(name).set(id, value, ttl);
    Write kit.values(name).ttl(ttl).put(id, value);
    Write kit.values(name).set_many(&[(id, value.clone()), ("other", value.clone())], ttl);
    Write kit.values(name).replace(id, value, ttl);
    Write kit.values::<String>(name).expire(id, ttl);
    Write kit.values::<String>(name).get_and_extend(id, ttl);
    Read kit.values::<String>(name).get(id);
    Read kit.values::<String>(name).get_many(&[id, "other"]);
    Read kit.values::<String>(name).lifetime(id);
    Write kit.values::<String>(name).delete(id);
    Confirmed kit.values(name).set_if_absent(id, value, ttl);
    Confirmed kit.values(name).set_if_absent_forever(("forever", id), value);
    Write kit.values::<String>(name).delete_many(&[id, "other"]);

    Write kit.hashes(name).ttl(ttl).put(id, "field", value);
    Read kit.hashes::<String>(name).get(id, "field");
    Read kit.hashes::<String>(name).get_all(id);
    Write kit.hashes::<String>(name).ttl(ttl).remove(id, "field");
    Write kit.hashes::<String>(name).delete(id);
    Write kit.hashes::<i64>(name).ttl(ttl).increment((id, "count"), "field", 1);

    Kept kit.dedup(name, ttl).is_first(id);
    Kept kit.dedup(name, ttl).split(vec![id, "other", "third"]);
    Read kit.dedup(name, secs(9)).contains(id);
    Confirmed kit.dedup(name, secs(9)).forget(id);
    Confirmed kit.dedup(name, secs(9)).forget_many(&[id, "other"]);

    Nothing kit.cache(name).ttl(ttl).get_or_compute(id, secret);
    Nothing kit.cache(name).stale_for(delay).tagged(id).get_or_load(id, async || secret().await.map(Some));
    Nothing kit.cache(name).absent_ttl(ttl).get_or_load_many(&[id, "other"], no_rows);
    Confirmed kit.cache(name).ttl(ttl).set(id, value);
    Read kit.cache::<String>(name).get(id);
    Confirmed kit.cache::<String>(name).invalidate(id);
    Confirmed kit.cache::<String>(name).invalidate_many(&[id, "other"]);
    Confirmed kit.cache::<String>(name).invalidate_tag(id);
    Write kit.cache::<String>(name).clear();

    Kept kit.locks(name).lease(ttl).lock(id);
    Kept kit.locks(name).lease(ttl).try_lock(id);
    Kept kit.locks(name).run(id, delay, |_| secret());
    Kept kit.locks(name).lease(ttl).try_hold(("held", id));
    Confirmed kit.locks(name).lease(ttl).extend(("held", id), "token");
    Write kit.locks(name).release(("held", id), "token");
    Read kit.locks(name).holder(("held", id));
    Write kit.locks(name).force_unlock(("held", id));
    Kept kit.semaphores(name, 2).lease(ttl).acquire(id);
    Kept kit.semaphores(name, 2).try_acquire(id);
    Read kit.semaphores(name, 2).holders(id);
    Kept kit.rw_locks(name).lease(ttl).read(id);
    Kept kit.rw_locks(name).lease(ttl).write(id);
    Kept kit.rw_locks(name).try_read(id);
    Kept kit.rw_locks(name).try_write(id);

    Kept kit.idempotency::<String>(name).lease(ttl).begin(id);
    Kept kit.idempotency(name).ttl(ttl).request(value).run(id, secret);
    Kept kit.idempotency(name).wait(delay).run(id, secret);
    Read kit.idempotency::<String>(name).status(id);
    Confirmed kit.idempotency::<String>(name).forget(id);
    Kept async {
        let Begin::First(claim) = kit.idempotency(name).begin(id).await? else { return Ok(()) };
        claim.complete(value).await
    };

    Write kit.limiter(name, Rate::new(9, ttl)).check(id);
    Write kit.limiter(name, Rate::new(9, ttl).fixed_window()).check_n(id, 2);
    Write kit.limiter(name, Rate::new(9, ttl).sliding_window()).wait(id);
    Write kit.limiter(name, Rate::per_hour(9)).and(Rate::per_hour(9).sliding_window()).check(id);
    Read kit.limiter(name, Rate::per_hour(9)).peek(id);
    Write kit.limiter(name, Rate::per_hour(9)).reset(id);

    Kept kit.stock(name).set_if_absent(id, 9);
    Kept kit.stock(name).add(id, 9);
    Kept kit.stock(name).order(id).reserve(id, 1, ttl);
    Confirmed kit.stock(name).order(id).confirm(id);
    Kept kit.stock(name).order_ttl(ttl).order("other").take(id, 1);
    Read kit.stock(name).order(id).holding(id);
    Read kit.stock(name).orders(id).next_page();
    Confirmed kit.stock(name).order(id).give_back(id);
    Read kit.stock(name).level(id);
    Confirmed kit.stock(name).remove(id);

    Confirmed kit.bloom(name, 100, 0.01).insert(id);
    Confirmed kit.bloom(name, 100, 0.01).insert_many(&[id, "other"]);
    Confirmed kit.bloom(name, 100, 0.01).mark_ready();
    Read kit.bloom(name, 100, 0.01).may_contain(id);
    Read kit.bloom(name, 100, 0.01).may_contain_many(&[id, "other"]);
    Read kit.bloom(name, 100, 0.01).is_ready();
    Confirmed async { kit.bloom(name, 100, 0.01).lease(ttl).rebuild().await?.finish().await };
    Confirmed kit.bloom(name, 100, 0.01).delete();

    Kept kit.list(name).push(value);
    Kept kit.list(name).push_many(&[value.clone(), value.clone()]);
    Read kit.list::<String>(name).len();
    Write kit.list::<String>(name).try_pop();
    Write kit.list::<String>(name).try_pop_many(2);

    Kept kit.queue(name).push(value);
    Kept kit.queue(name).push_many(&[value.clone(), value.clone()]);
    Kept kit.queue(name).push_after(value, delay);
    Kept kit.queue(name).push_once(id, value, ttl);
    Confirmed kit.queue::<String>(name).lease(ttl).try_next();
    Confirmed async {
        let queue = kit.queue::<String>(name).backoff(delay, delay);
        let Some(job) = queue.try_next().await? else { return Ok(()) };
        job.fail("later").await?;
        let Some(job) = queue.try_next().await? else { return Ok(()) };
        job.fail(NoRetry::new("never")).await?;
        let Some(job) = queue.try_next().await? else { return Ok::<_, Error>(()) };
        job.ack().await
    };
    Read kit.queue::<String>(name).depth();
    Read kit.queue::<String>(name).dead_letters(None, 9);
    Write kit.queue::<String>(name).retry_all_dead();
    Confirmed kit.queue::<String>(name).retry_dead("1-1".parse()?);
    Confirmed kit.queue::<String>(name).delete_all_dead();
    Confirmed kit.queue::<String>(name).pause();
    Confirmed kit.queue::<String>(name).resume();
    Confirmed kit.queue::<String>(name).delete();
}

/// Fails with all the calls for which `holds` does not.
#[track_caller]
pub fn assert_each(made: &[(Call, Result<()>)], what: &str, holds: impl Fn(&Call, &Result<()>) -> bool) {
    let broken = made.iter().filter(|(call, result)| !holds(call, result));
    let broken: Vec<_> = broken.map(|(call, result)| format!("{}: {result:?}", call.text)).collect();
    assert!(broken.is_empty(), "not true that {what}:\n{}", broken.join("\n"));
}
