//! The queue and the plain list.

use std::num::NonZero;
use std::time::UNIX_EPOCH;

use anyhow::Result;
use redis::{Cmd, Pipeline, Value, cmd, pipe};
use redkit::{List, NoRetry, Queue};

use super::Proof::{Count, Yes};
use super::{Call, GIVEN, PAGE, TTL_MS, done, fresh, item, json, page, recurring};
use crate::item::Item;
use crate::link::Link;
use crate::trial::Handle;
use crate::workloads::list;
use crate::workloads::queue::{self, Broker, GROUP, KEY, Stream};
use crate::workloads::store::TTL;

const DELAYED: &str = "bench:queue:mail:delayed";
const DEAD: &str = "bench:queue:mail:dead";
const CAUSE: &str = "no such mailbox";

pub fn calls() -> Vec<Call> {
    [queue(), list()].into_iter().flatten().collect()
}

/// Jobs that are ready, running and delayed.
async fn our_depth(queue: &Handle<Queue<Item>>) -> Result<[u64; 3]> {
    let depth = queue.get().depth().await?;
    Ok([depth.ready, depth.running, depth.delayed])
}

async fn hand_depth(hand: &queue::Hand) -> Result<[u64; 3]> {
    let (all, (running, ..), delayed): (u64, (u64, Value, Value, Value), u64) = hand
        .link
        .pipeline(pipe().cmd("XLEN").arg(KEY).cmd("XPENDING").arg(KEY).arg(GROUP).zcard(DELAYED))
        .await?;
    Ok([all - running, running, delayed])
}

fn read_one() -> Cmd {
    cmd("XREADGROUP").arg(&["GROUP", GROUP, "one", "COUNT", "1", "STREAMS", KEY, ">"]).take()
}

fn ack(entry: &str) -> Pipeline {
    let mut ack = pipe();
    ack.cmd("XACK").arg(KEY).arg(GROUP).arg(entry).cmd("XDEL").arg(KEY).arg(entry);
    ack
}

fn queue() -> Vec<Call> {
    type Step = super::Step<Handle<Queue<Item>>, queue::Hand>;
    let push =
        step!(|queue, id| done(queue.push(item(id)).await?), |hand, id| done(hand.push(item(id)).await?));
    let push_after =
        step!(|queue, id| done(queue.get().push_after(&item(id), TTL).await.map(drop)?), |hand, id| {
            // The random start keeps equal jobs apart.
            let member = [&fastrand::u64(..).to_le_bytes(), &*json(id)?].concat();
            hand.link
                .query(&Cmd::zadd(DELAYED, member, UNIX_EPOCH.elapsed()?.as_millis() as u64 + TTL_MS))
                .await?
        });
    let push_many =
        step!(|queue, id| queue.get().push_many(&page(id, item)).await?.len() as u64 == PAGE, |hand, id| {
            let mut pushes = pipe();
            for json in page(id, json) {
                pushes.cmd("XADD").arg(&[KEY, "*", "job"]).arg(json?);
            }
            hand.link.pipeline::<Vec<String>>(&pushes).await?.len() as u64 == PAGE
        });
    let push_once =
        step!(|queue, id| queue.get().push_once(id, &item(id), TTL).await?.is_some(), |hand, id| {
            let mut push = lua!(
                "return redis.call('SET', KEYS[2], '1', 'NX', 'PX', ARGV[2])
                and redis.call('XADD', KEYS[1], '*', 'job', ARGV[1])"
            )
            .key(KEY);
            push.key(format!("{KEY}:once:{id}")).arg(json(id)?).arg(TTL_MS);
            hand.link.script::<Option<String>>(&push).await?.is_some()
        });
    let next = step!(|queue, _| done(queue.get().next().await?.ack().await?), |hand, _| {
        let ((_, entries),): (Stream,) = hand.link.query(&read_one()).await?;
        let (entry, (_, json)) = &entries[0];
        Item::from_json(json)?;
        hand.link.pipeline::<(u64, u64)>(&ack(entry)).await? == (1, 1)
    });
    let none = step!(|queue, _| queue.get().try_next().await?.is_none(), |hand, _| {
        hand.link.query::<Value>(&read_one()).await? == Value::Nil
    });
    let bury =
        step!(|queue, _| done(queue.get().next().await?.fail(NoRetry::new(CAUSE)).await?), |hand, _| {
            let ((_, entries),): (Stream,) = hand.link.query(&read_one()).await?;
            let (entry, (_, json)) = &entries[0];
            Item::from_json(json)?;
            let mut bury = ack(entry);
            bury.atomic().cmd("XADD").arg(&[DEAD, "*", "error", CAUSE, "job"]).arg(json).ignore();
            hand.link.pipeline::<(u64, u64)>(&bury).await? == (1, 1)
        },);
    let dead = step!(|queue, turns| queue.get().depth().await?.dead == turns, |hand, turns| {
        hand.link.query::<u64>(cmd("XLEN").arg(DEAD)).await? == turns
    });
    macro_rules! depth {
        ($turns:pat_param => $depth:expr) => {
            step!(|queue, $turns| our_depth(queue).await? == $depth, |hand, $turns| hand_depth(hand).await?
                == $depth)
        };
    }
    vec![
        fresh([&push_after]).then(Count, &depth!(turns => [0, 0, turns])).call("queue push_after"),
        fresh([&push_many])
            .paged()
            .then(Count, &depth!(turns => [turns * PAGE, 0, 0]))
            .call("queue push_many"),
        fresh([&push_once]).then(Count, &depth!(turns => [turns, 0, 0])).call("queue push_once"),
        fresh([&push, &next]).then(Yes, &depth!(_ => [0; 3])).call("queue push, next and ack"),
        fresh([&push, &bury]).then(Count, &dead).call("queue push, next and fail"),
        fresh([&none]).call("queue try_next, empty"),
        recurring(&depth!(_ => [GIVEN, 0, 0])).given(&push).call("queue depth"),
    ]
}

fn list() -> Vec<Call> {
    type Step = super::Step<Handle<List<Item>>, Link>;
    let push = step!(|list, id| done(list.get().push(&item(id)).await?), |link, id| done(
        link.query(&Cmd::lpush(list::KEY, json(id)?)).await?
    ),);
    // An item is always there, so the hand-written code never needs a connection to block on.
    let pop = step!(|list, _| done(list.get().pop().await.map(drop)?), |link, _| done(
        Item::from_json(&link.query::<Vec<u8>>(&Cmd::rpop(list::KEY, None)).await?).map(drop)?
    ),);
    let push_many = step!(|list, id| done(list.get().push_many(&page(id, item)).await?), |link, id| {
        let jsons = page(id, json).into_iter().collect::<Result<Vec<_>>>()?;
        done(link.query(&Cmd::lpush(list::KEY, jsons)).await?)
    });
    let pop_many =
        step!(|list, _| list.get().try_pop_many(PAGE as usize).await?.len() as u64 == PAGE, |link, _| {
            let jsons: Vec<Vec<u8>> = link.query(&Cmd::rpop(list::KEY, NonZero::new(PAGE as usize))).await?;
            jsons.iter().map(|json| Item::from_json(json)).collect::<Result<Vec<_>, _>>()?.len() as u64
                == PAGE
        });
    let empty = step!(|list, _| list.get().is_empty().await?, |link, _| !link
        .query::<bool>(&Cmd::exists(list::KEY))
        .await?);
    vec![
        fresh([&push, &pop]).then(Yes, &empty).call("list push and waiting pop"),
        fresh([&push_many, &pop_many]).paged().then(Yes, &empty).call("list push_many and try_pop_many"),
    ]
}
