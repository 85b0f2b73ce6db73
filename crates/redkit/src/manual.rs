//! Compiles the examples of the README and the manual as doctests.

macro_rules! pages {
    ($($page:ident $file:literal,)*) => {$(
        #[doc = include_str!(concat!("../../../", $file))]
        mod $page {}
    )*};
}

pages! {
    readme "README.md",
    cache "docs/cache.md",
    dedup "docs/dedup.md",
    values "docs/values.md",
    locks "docs/locks.md",
}
