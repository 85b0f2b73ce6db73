//! Compiles the examples of the README and the manual as doctests.

macro_rules! pages {
    ($($(#[$only:meta])* $page:ident $file:literal,)*) => {$(
        $(#[$only])*
        #[doc = include_str!(concat!("../../../", $file))]
        mod $page {}
    )*};
}

pages! {
    readme "README.md",
    observability "docs/observability.md",
    cache "docs/cache.md",
    from_spring "docs/from-spring.md",
    #[cfg(feature = "testing")]
    testing "docs/testing.md",
    deployment "docs/deployment.md",
    bloom "docs/bloom.md",
    dedup "docs/dedup.md",
    #[cfg(feature = "sessions")]
    http "docs/http.md",
    idempotency "docs/idempotency.md",
    limit "docs/limit.md",
    list "docs/list.md",
    queue "docs/queue.md",
    schedule "docs/schedule.md",
    stock "docs/stock.md",
    values "docs/values.md",
    locks "docs/locks.md",
}
