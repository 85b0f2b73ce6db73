//! One holder's terms for anything that gives a [`Guard`](super::Guard).

use crate::engine::{Op, Request};
use crate::key::Key;
use crate::lease::Terms;
use crate::span::Span;
use crate::token::Token;

/// Three scripts that take the keys and arguments of the lock's, and reply as those do.
pub(crate) struct Scripts {
    pub(crate) acquire: &'static Op,
    pub(crate) renew: &'static Op,
    pub(crate) release: &'static Op,
    /// While one holds it, nobody else can.
    pub(crate) exclusive: bool,
}

/// How an attempt treats the clients that are in line.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Manner {
    Barge,
    Defer,
    Queue,
}

pub(super) struct Grip {
    pub(super) scripts: &'static Scripts,
    pub(super) key: Key,
    pub(super) token: Token,
    pub(super) length: Span,
}

impl Grip {
    #[inline]
    pub(super) fn acquire(&self, manner: Manner, channel: &Key, detail: u32) -> Request {
        // Only a client in line needs a name, and a short request is a quicker one.
        let (manner, channel) = match manner {
            Manner::Barge => ("barge", &[][..]),
            Manner::Defer => ("defer", &[][..]),
            Manner::Queue => ("queue", channel.as_bytes()),
        };
        Request::new(self.scripts.acquire, self.key.clone())
            .batch_arg(self.length)
            .batch_arg(manner)
            .batch_arg(channel)
            .batch_arg(detail)
            .arg(&self.token)
    }

    /// `wake`: whether the next client in line is told.
    #[inline]
    pub(super) fn release_and(&self, wake: bool) -> Request {
        let request = Request::new(self.scripts.release, self.key.clone());
        request.batch_arg(if wake { "wake" } else { "quiet" }).arg(&self.token)
    }
}

impl Terms for Grip {
    fn key(&self) -> &Key {
        &self.key
    }

    fn length(&self) -> Span {
        self.length
    }

    fn renew(&self) -> Request {
        Request::new(self.scripts.renew, self.key.clone()).batch_arg(self.length).arg(&self.token)
    }

    fn release(&self) -> Request {
        self.release_and(true)
    }
}
