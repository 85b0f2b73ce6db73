//! Where a pop notes what it took, so that a resend gets the same items and a failure can put them back.
//!
//! A client has one hash for each list, with a field for each pop under way. The next pop writes over a
//! field, so the copies take memory in proportion to the callers, and not to the flow of items.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::ops;
use crate::client::Scope;
use crate::engine::{Engine, Op, Request};
use crate::key::Key;

/// How long items are offered back to an absent server, and so how long their receipt must last.
const PATIENCE: Duration = Duration::from_secs(600);

/// What a client's pops of one list share.
#[derive(Default)]
pub(super) struct Receipts(Mutex<Option<Arc<Book>>>);

/// One hash of receipts.
struct Book {
    list: Key,
    key: Key,
    /// Then another takes its place, so that the fields of one burst are not kept alive for ever.
    closes: Instant,
    fields: Mutex<Fields>,
}

#[derive(Default)]
struct Fields {
    free: Vec<u32>,
    made: u32,
    last_serial: u64,
}

/// One pop's field, which is free again when this is dropped.
pub(super) struct Receipt {
    book: Arc<Book>,
    field: u32,
    /// Higher than that of any earlier pop in the field.
    serial: u64,
}

impl Receipts {
    pub(super) fn issue(&self, scope: &Scope, list: &Key) -> Receipt {
        let (now, mut open) = (Instant::now(), self.0.lock());
        open.take_if(|book| book.closes <= now);
        let book = open.get_or_insert_with(|| {
            let key = list.helper("popped").and(scope.runtime().tokens.next().as_bytes());
            Arc::new(Book { list: list.clone(), key, closes: now + PATIENCE, fields: Mutex::default() })
        });
        let mut fields = book.fields.lock();
        let field = fields.free.pop().unwrap_or(fields.made);
        fields.made = fields.made.max(field + 1);
        fields.last_serial += 1;
        Receipt { book: book.clone(), field, serial: fields.last_serial }
    }
}

impl Receipt {
    pub(super) fn pop(&self, engine: &Engine, most: usize) -> Request {
        self.request(engine, &ops::POP).arg(most)
    }

    /// Ends the pop, and makes `items` the next to be popped from `destination`, in the background. With no
    /// items, it is whatever the pop turns out to have taken.
    pub(super) fn put_back(self, engine: &Engine, destination: &Key, items: Vec<Vec<u8>>) {
        let mut listed = Vec::new();
        for item in items {
            listed.extend(format!(" {}:", item.len()).bytes());
            listed.extend(item);
        }
        let request = self.request(engine, &ops::PUT_BACK).batch_key(destination).payload(listed);
        engine.insist_then(request, Instant::now() + PATIENCE, move |_| drop(self));
    }

    fn request(&self, engine: &Engine, op: &'static Op) -> Request {
        // The book's time, and then that of its last pop.
        let lifetime = (PATIENCE + engine.timeout() + PATIENCE).as_millis() as u64;
        let request = Request::new(op, self.book.list.clone()).batch_key(&self.book.key).batch_arg(lifetime);
        request.arg(self.field).arg(self.serial)
    }
}

impl Drop for Receipt {
    fn drop(&mut self) {
        self.book.fields.lock().free.push(self.field);
    }
}
