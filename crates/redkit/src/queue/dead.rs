//! Jobs that have run out of attempts.

use std::fmt;
use std::time::{Duration, SystemTime};

use super::{JobId, Queue, ops};
use crate::engine::{Reply, Request};
use crate::error::{Error, Result};
use crate::key::Key;
use crate::observe::Outcome;

/// The most letters that one call reads.
const PAGE: usize = 256;

/// A job that failed for the last time. It is kept until it is retried or deleted.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeadLetter {
    /// The id that the push returned.
    pub id: JobId,
    /// The job's JSON, byte for byte, whether or not it decodes.
    pub payload: Vec<u8>,
    /// How many attempts it had.
    pub attempts: u32,
    /// Why the last one failed: the error and its sources, cut at 4 KiB.
    pub error: String,
    /// When it did, by the server's clock.
    pub failed_at: SystemTime,
    /// Its place among the letters, from which a listing goes on.
    entry: JobId,
}

impl DeadLetter {
    fn read(letter: Reply) -> Option<Self> {
        let Reply::List(letter) = letter else { return None };
        let [Reply::Bytes(entry), Reply::List(fields)] = <[_; 2]>::try_from(letter).ok()? else {
            return None;
        };
        let mut values = fields.into_iter().skip(1).step_by(2).map_while(|value| match value {
            Reply::Bytes(bytes) => Some(bytes),
            _ => None,
        });
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        let entry = JobId::parse(&text(entry))?;
        Some(Self {
            payload: values.next()?,
            id: JobId::parse(&text(values.next()?))?,
            attempts: text(values.next()?).parse().unwrap_or(u32::MAX),
            error: text(values.next()?),
            failed_at: SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(entry.millis))?,
            entry,
        })
    }
}

impl fmt::Debug for DeadLetter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut letter = f.debug_struct("DeadLetter");
        letter.field("id", &self.id).field("attempts", &self.attempts).field("failed_at", &self.failed_at);
        letter.finish_non_exhaustive()
    }
}

impl<T> Queue<T> {
    /// Up to `limit` dead letters, oldest first. To get the next page, pass this one's last as `after`.
    /// It changes nothing, so the future can be dropped.
    ///
    /// ```no_run
    /// # async fn example(mail: redkit::Queue<String>) -> redkit::Result<()> {
    /// for letter in mail.dead_letters(None, 100).await? {
    ///     if letter.error.contains("timed out") {
    ///         mail.retry_dead(letter.id).await?;
    ///     }
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn dead_letters(&self, after: Option<&DeadLetter>, limit: usize) -> Result<Vec<DeadLetter>> {
        let timer = self.scope.meter().timer();
        let letters = async {
            let mut letters = Vec::new();
            while letters.len() < limit {
                let page = self.page(letters.last().or(after), limit - letters.len()).await?;
                if page.is_empty() {
                    break;
                }
                letters.extend(page);
            }
            Ok(letters)
        };
        timer.finish(letters.await, |_| Outcome::Hit)
    }

    /// Puts a dead letter at the back of the queue, with the same id and all its attempts before it. False if
    /// there is no such letter. If the future is dropped, the job is in one place or the other.
    pub async fn retry_dead(&self, id: JobId) -> Result<bool> {
        Ok(self.remove_dead("retry", &id.to_string()).await? > 0)
    }

    /// Deletes a dead letter. False if there is no such letter. If the future is dropped, it may be gone.
    pub async fn delete_dead(&self, id: JobId) -> Result<bool> {
        Ok(self.remove_dead("delete", &id.to_string()).await? > 0)
    }

    /// [Retries](Self::retry_dead) the letters that are dead now, and says how many. After an error, or if
    /// the future is dropped, some may have been retried and the rest are still dead.
    pub async fn retry_all_dead(&self) -> Result<u64> {
        let timer = self.scope.meter().timer();
        let mut retried = 0;
        let ended = async {
            // Counted first, so that it ends even if the jobs die again as fast as they are retried.
            let mut left = usize::try_from(self.read_depth().await?.dead).unwrap_or(usize::MAX);
            let mut last = None;
            while left > 0 {
                let mut page = self.page(last.as_ref(), left).await?;
                left = if page.is_empty() { 0 } else { left.saturating_sub(page.len()) };
                let ids: Vec<_> = page.iter().map(|letter| letter.id.to_string()).collect();
                let requests = ids.into_iter().map(|id| self.removal("retry", &id));
                retried += self.scope.engine().call_all(requests, count).await?.iter().sum::<u64>();
                last = page.pop();
            }
            Ok::<_, Error>(())
        };
        let result = match ended.await {
            Err(error) if retried > 0 => Err(error.after_other_writes()),
            ended => ended.map(|()| retried),
        };
        timer.finish(result, |_| Outcome::Released)
    }

    /// Deletes every dead letter, and says how many. If the future is dropped, all are gone or none.
    pub async fn delete_all_dead(&self) -> Result<u64> {
        self.remove_dead("delete", "*").await
    }

    async fn page(&self, after: Option<&DeadLetter>, most: usize) -> Result<Vec<DeadLetter>> {
        let start = after.map_or_else(|| "-".to_owned(), |letter| format!("({}", letter.entry));
        let request = self.shared()?.keys.request(&ops::LIST_DEAD).arg(start).arg(most.min(PAGE));
        let read = |reply: Reply, key: &Key| {
            let letters: Option<_> = reply.list(key)?.into_iter().map(DeadLetter::read).collect();
            letters.ok_or_else(|| Reply::unexpected(key))
        };
        self.scope.engine().call(request, read).await
    }

    async fn remove_dead(&self, how: &str, which: &str) -> Result<u64> {
        let outcome = |&removed: &u64| if removed > 0 { Outcome::Released } else { Outcome::Miss };
        self.scope.call(|| self.removal(how, which), count, outcome).await
    }

    fn removal(&self, how: &str, which: &str) -> Result<Request> {
        Ok(self.shared()?.keys.request(&ops::REMOVE_DEAD).batch_arg(how).arg(which))
    }
}

fn count(reply: Reply, key: &Key) -> Result<u64> {
    reply.int(key).map(i64::unsigned_abs)
}
