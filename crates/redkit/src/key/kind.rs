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

            /// The pattern whose keys have this second segment; `None` for helper keys.
            pub(super) fn of_segment(segment: &str) -> Option<Self> {
                match segment {
                    AUXILIARY => None,
                    $($word => Some(Self::$kind),)*
                    _ => Some(Self::Value),
                }
            }
        }
    };
}

impl Kind {
    /// Whether this pattern keeps keys that never expire.
    pub(crate) fn is_permanent(self) -> bool {
        matches!(self, Self::Bloom | Self::List | Self::Queue | Self::Stock)
    }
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
