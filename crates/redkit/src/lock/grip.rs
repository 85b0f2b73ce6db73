//! One holder's terms for anything that gives a [`Guard`](super::Guard).

use crate::engine::{Native, Op, Request};
use crate::key::Key;
use crate::lease::Terms;
use crate::span::Span;
use crate::token::Token;

/// Scripts that take the keys and arguments of the lock's, and reply as those do.
pub(super) struct Scripts {
    pub(super) acquire: &'static Op,
    pub(super) renew: &'static Op,
    pub(super) release: &'static Op,
    pub(super) holders: &'static Op,
}

impl Scripts {
    pub(super) fn renewal(&self, key: Key, token: &[u8], length: Span) -> Request {
        Request::new(self.renew, key).batch_arg(length).arg(token)
    }

    #[inline]
    pub(super) fn release(&self, key: Key, token: &[u8]) -> Request {
        Request::new(self.release, key).arg(token)
    }
}

/// What is asked of a gate.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Want {
    Lock,
    /// One of this many.
    Permit(u32),
    Read,
    Write,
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
    /// It is a lock that was won without a wait, so its release will hardly have anyone to wake.
    pub(super) is_uncontended_lock: bool,
}

impl Grip {
    #[inline]
    pub(super) fn acquire(&self, manner: Manner, channel: &Key, want: Want) -> Request {
        // Only a client in line needs a name, and a short request is a quicker one.
        let (manner, channel) = match manner {
            Manner::Barge => ("barge", &[][..]),
            Manner::Defer => ("defer", &[][..]),
            Manner::Queue => ("queue", channel.as_bytes()),
        };
        let request = Request::new(self.scripts.acquire, self.key.clone())
            .batch_arg(self.length)
            .batch_arg(manner)
            .batch_arg(channel)
            .arg(&self.token);
        match want {
            Want::Lock => request,
            Want::Permit(permits) => request.batch_arg(permits),
            Want::Read => request.batch_arg("read"),
            Want::Write => request.batch_arg("write"),
        }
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
        self.scripts.renewal(self.key.clone(), self.token.as_bytes(), self.length)
    }

    fn release(&self) -> Request {
        let request = self.scripts.release(self.key.clone(), self.token.as_bytes());
        if self.is_uncontended_lock { request.shortcut(Native::Delete) } else { request }
    }
}
