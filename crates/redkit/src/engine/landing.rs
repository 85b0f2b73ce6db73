//! Sharing a flight's replies out among its calls.

use std::time::Instant;
use std::vec::IntoIter;

use redis::{ServerError, Value};

use super::batch::Batch;
use super::entry::Entry;
use super::fates::Fates;
use super::op::{Effect, Form};
use super::overdue::Overdue;
use super::reply::Reply;
use super::shortcut::{Attempt, Shortcut, Shortcuts};
use super::verdict::{Verdict, judge};
use crate::error::{Error, ErrorKind};
use crate::topology::Address;

pub(super) struct Landing<'a> {
    pub(super) fates: &'a mut Fates,
    pub(super) node: &'a Address,
    pub(super) sent: Instant,
    /// Why the replies of confirmed ops in this flight do not count, if they do not.
    pub(super) unconfirmed: Option<Error>,
    /// Where calls that cannot be resent wait, if a later `WAIT` may yet confirm them.
    pub(super) overdue: Option<&'a mut Overdue>,
    /// The node has been replaced, so what a clean-up has removed there may live on at its successor.
    pub(super) deposed: bool,
    /// Set if the server has forgotten its scripts.
    pub(super) scripts_gone: bool,
    pub(super) shortcuts: &'a mut Shortcuts,
    /// Set if the connection is of no more use.
    pub(super) stale: Option<Error>,
}

impl Landing<'_> {
    /// Takes from `replies` those that answer `batch`.
    pub(super) fn unload(&mut self, batch: Batch, replies: &mut IntoIter<Value>) {
        if batch.first().asking {
            replies.next();
        }
        let calls = batch.entries.len();
        if let Some(attempts) = self.shortcuts.read(&batch, replies) {
            return batch.entries.into_iter().zip(attempts).for_each(|(entry, attempt)| match attempt {
                Attempt::Answered(value) => self.one(entry, value),
                Attempt::Passed(in_doubt) => self.fates.again.push(Entry { tries: 1, in_doubt, ..entry }),
            });
        }
        match batch.op.form {
            Form::Command(_) => self.each(batch, replies),
            Form::Get if calls == 1 => self.each(batch, replies),
            Form::Get => match (replies.next(), replies.next()) {
                (Some(Value::Array(values)), existing) if values.len() == calls => {
                    let strings = values.iter().filter(|value| **value != Value::Nil).count();
                    let all_strings = existing == Some(Value::Int(strings as i64));
                    for (mut entry, value) in batch.entries.into_iter().zip(values) {
                        entry.alone = value == Value::Nil && !all_strings;
                        if entry.alone { self.fates.again.push(entry) } else { self.one(entry, value) }
                    }
                }
                (whole, _) => self.share(batch, whole),
            },
            Form::Merged(_) | Form::Script(_) => {
                let (reply, shortcut) = (replies.next(), batch.shortcut);
                self.shortcuts.saw_script(&batch, reply.as_ref());
                self.share(batch, reply);
                if let Some(Shortcut::Try(native)) = shortcut {
                    self.shortcuts.saw_trial(native, replies);
                }
            }
        }
    }

    fn each(&mut self, batch: Batch, replies: &mut IntoIter<Value>) {
        for entry in batch.entries {
            match replies.next() {
                Some(value) => self.one(entry, value),
                None => self.fates.lose(entry, self.miscount()),
            }
        }
    }

    fn share(&mut self, batch: Batch, whole: Option<Value>) {
        let in_company = batch.entries.len() > 1;
        match whole {
            Some(Value::Array(values)) if values.len() == batch.entries.len() => {
                self.each(batch, &mut values.into_iter());
            }
            Some(Value::ServerError(error)) => {
                let (mut verdict, cause) = self.judge(&error);
                // A script that stopped with an error of its own has kept what it wrote until then.
                if verdict == Verdict::Other && matches!(batch.op.form, Form::Script(_)) {
                    verdict = Verdict::Crashed;
                }
                for entry in batch.entries {
                    self.follow(entry, &verdict, cause.clone(), in_company);
                }
            }
            None | Some(Value::Array(_)) => {
                batch
                    .entries
                    .into_iter()
                    .for_each(|entry| self.follow(entry, &Verdict::Crashed, self.miscount(), false));
            }
            Some(value) => batch.entries.into_iter().for_each(|entry| self.one(entry, value.clone())),
        }
    }

    fn one(&mut self, entry: Entry, value: Value) {
        let must_last = entry.op().confirmed || self.deposed && entry.op().goes_first;
        match (Reply::read(value), &self.unconfirmed) {
            (Ok(reply), Some(cause)) if must_last => match &mut self.overdue {
                Some(overdue) if entry.op().effect == Effect::Once => {
                    self.fates.wake_by(entry.deadline);
                    overdue.keep(entry, reply, self.sent, cause.clone());
                }
                _ => self.fates.lose(entry, cause.clone()),
            },
            (Ok(reply), _) => self.fates.succeed(entry, reply, self.sent),
            (Err(error), _) => {
                let (verdict, cause) = self.judge(&error);
                self.follow(entry, &verdict, cause, false);
            }
        }
    }

    fn judge(&mut self, error: &ServerError) -> (Verdict, Error) {
        let (verdict, words) = judge(error, self.node);
        let kind = if verdict.is_passing() { ErrorKind::Unavailable } else { ErrorKind::Refused };
        let cause = Error::new(kind, format_args!("{} says: {words}", self.node));
        match &verdict {
            Verdict::Moved(slot, owner) => self.fates.moved.push((*slot, owner.clone())),
            Verdict::ScriptMissing => self.scripts_gone = true,
            Verdict::Reconnect => self.stale = Some(cause.clone()),
            _ => {}
        }
        self.fates.doubts_layout |= matches!(verdict, Verdict::Moved(..) | Verdict::NotNow);
        (verdict, cause)
    }

    /// `in_company`: the error was for a batch of several, so it may be some other call's doing.
    fn follow(&mut self, mut entry: Entry, verdict: &Verdict, cause: Error, in_company: bool) {
        match verdict {
            // Redis 6.2 says `ASK` if any key of a batch has left, and the others would look absent there.
            Verdict::Ask(importer) if !entry.asking && !in_company => {
                entry.alone = true;
                self.fates.asked.push((importer.clone(), entry));
            }
            Verdict::Unfinished => self.fates.again.push(Entry { setback: Some(cause), ..entry }),
            Verdict::NotNow if entry.request().impatient => self.fates.fail(entry, cause),
            Verdict::Moved(..) | Verdict::ScriptMissing | Verdict::Reconnect | Verdict::NotNow => {
                self.fates.retry(entry, cause);
            }
            Verdict::Ask(_) | Verdict::Migrating => {
                entry.alone = true;
                self.fates.retry(entry, cause);
            }
            Verdict::Interrupted => {
                entry.alone = true;
                self.fates.lose(entry, cause);
            }
            Verdict::Crashed | Verdict::WrongType if in_company => {
                entry.alone = true;
                self.fates.lose(entry, cause);
            }
            Verdict::Crashed => {
                entry.lose_reply();
                self.fates.give_up(entry, cause);
            }
            Verdict::WrongType | Verdict::Other => self.fates.give_up(entry, cause),
            Verdict::Refused => self.fates.fail(entry, cause),
        }
    }

    fn miscount(&self) -> Error {
        Error::refused(format_args!("{} did not give one reply for each call", self.node))
    }
}
