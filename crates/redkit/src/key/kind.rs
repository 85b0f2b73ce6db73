//! The second segment of a key, which says what pattern it belongs to.

/// Where helper keys live.
pub(super) const AUXILIARY: &str = "aux";

macro_rules! kinds {
    ($($kind:ident $word:literal,)*) => {
        /// A pattern, as keys and statistics name it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub(crate) enum Kind {
            /// Plain values, whose keys have no such segment.
            Value,
            $($kind,)*
        }

        impl Kind {
            pub(crate) fn as_str(self) -> &'static str {
                match self {
                    Self::Value => "value",
                    $(Self::$kind => $word,)*
                }
            }

            /// Whether plain values of this name would land among another pattern's keys.
            pub(super) fn is_reserved(name: &str) -> bool {
                matches!(name, AUXILIARY $(| $word)*)
            }
        }
    };
}

kinds! {
    Bloom "bloom",
    Cache "cache",
    Dedup "dedup",
    Hash "hash",
    Idempotency "idempotency",
    Limit "limit",
    List "list",
    Lock "lock",
    Queue "queue",
    RwLock "rwlock",
    Schedule "schedule",
    Semaphore "semaphore",
    Stock "stock",
}
