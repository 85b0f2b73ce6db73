//! How a call ended.

use crate::error::ErrorKind;

macro_rules! outcomes {
    (answers { $($answer:ident $word:literal,)* } errors { $($error:ident $error_word:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(clippy::enum_variant_names, reason = "the errors are named as their kinds are")]
        pub(crate) enum Outcome {
            $($answer,)*
            $($error,)*
        }

        impl Outcome {
            pub(super) const ALL: &[Self] = &[$(Self::$answer,)* $(Self::$error,)*];

            pub(super) fn is_error(self) -> bool {
                matches!(self, $(Self::$error)|*)
            }

            pub(super) fn as_str(self) -> &'static str {
                match self {
                    $(Self::$answer => $word,)*
                    $(Self::$error => $error_word,)*
                }
            }
        }

        impl From<ErrorKind> for Outcome {
            fn from(kind: ErrorKind) -> Self {
                match kind {
                    $(ErrorKind::$error => Self::$error,)*
                }
            }
        }
    };
}

outcomes! {
    answers {
        Done "done",

        Hit "hit",
        NearHit "near_hit",
        Stale "stale",
        Absent "absent",
        Miss "miss",

        First "first",
        Repeated "repeated",
        InProgress "in_progress",

        Acquired "acquired",
        Held "held",
        Released "released",
        Lost "lost",

        Allowed "allowed",
        Denied "denied",

        Pushed "pushed",
        Delivered "delivered",
        Failed "failed",
        Dead "dead",
    }
    errors {
        Invalid "invalid",
        Unavailable "unavailable",
        OutcomeUnknown "outcome_unknown",
        Refused "refused",
        Encode "encode_error",
        Decode "decode_error",
        Busy "busy",
        Mismatch "mismatch",
        LeaseLost "lease_lost",
        Load "load_error",
    }
}

impl Outcome {
    /// For a read.
    pub(crate) fn found<T>(value: &Option<T>) -> Self {
        if value.is_some() { Self::Hit } else { Self::Miss }
    }

    /// For a call that only the first of its kind wins.
    pub(crate) fn first(is_first: &bool) -> Self {
        if *is_first { Self::First } else { Self::Repeated }
    }
}
