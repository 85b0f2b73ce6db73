//! What every handle is built on.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::Redkit;
use super::names::Name;
use crate::codec;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::key::{Id, Key};
use crate::lease::Runtime;
use crate::observe::Meter;

/// A client narrowed to one pattern and name.
#[derive(Clone)]
pub(crate) struct Scope {
    kit: Redkit,
    name: Arc<Name>,
    hashed_ids: bool,
}

impl Scope {
    pub(super) fn new(kit: Redkit, name: Arc<Name>) -> Self {
        Self { kit, name, hashed_ids: false }
    }

    pub(crate) fn hashed_ids(self) -> Self {
        Self { hashed_ids: true, ..self }
    }

    pub(crate) fn runtime(&self) -> &Arc<Runtime> {
        &self.kit.0.runtime
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.runtime().engine
    }

    pub(crate) fn meter(&self) -> &Meter {
        &self.name.meter
    }

    /// The one `S` that all handles of this client, pattern and name share. It lives as long as the
    /// client, so it must not hold a `Scope`.
    pub(crate) fn state<S: Any + Send + Sync>(&self, make: impl FnOnce() -> S) -> Arc<S> {
        self.name.state(make)
    }

    /// `prefix:kind:name`, or the error of a bad name.
    pub(crate) fn stem(&self) -> Result<&Key> {
        self.name.stem.as_ref().map_err(Clone::clone)
    }

    /// `prefix:kind:name:id`.
    #[inline]
    pub(crate) fn key(&self, id: &(impl Id + ?Sized)) -> Result<Key> {
        self.key_under(self.stem()?, id)
    }

    /// `stem:id`, for a pattern whose keys have more than the name before the id.
    #[inline]
    pub(crate) fn key_under(&self, stem: &Key, id: &(impl Id + ?Sized)) -> Result<Key> {
        stem.with_id(id, self.hashed_ids)
    }

    /// `value` as JSON that is small enough to store at `key`.
    pub(crate) fn encode<T: Serialize + ?Sized>(&self, key: &Key, value: &T) -> Result<Vec<u8>> {
        let json = codec::encode(key, value)?;
        self.check_size(key, json.len())?;
        Ok(json)
    }

    pub(crate) fn check_size(&self, key: &Key, bytes: usize) -> Result<()> {
        let limit = self.kit.0.max_value_size;
        if bytes > limit {
            let cause = format!("the value has {bytes} bytes, above the limit of {limit} (`max_value_size`)");
            return Err(Error::invalid(cause).about(key));
        }
        self.engine().observer.saw_value(key, bytes);
        Ok(())
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name.stem {
            Ok(stem) => stem.fmt(f),
            Err(error) => error.fmt(f),
        }
    }
}
