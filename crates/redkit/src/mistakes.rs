//! Mistakes that must not compile, as doctests. Each has a right twin, so it cannot fail for another reason.

macro_rules! example {
    ($how:literal, $code:literal) => {
        concat!(
            "```",
            $how,
            "\n#![deny(unused_must_use)]\n",
            "pub async fn example(kit: redkit::Redkit, ttl: std::time::Duration) -> redkit::Result<()> {\n",
            $code,
            ";\nOk(()) }\n```"
        )
    };
}

macro_rules! mistakes {
    ($($name:ident: $wrong:literal, not $right:literal;)*) => {$(
        #[doc = example!("compile_fail", $wrong)]
        #[doc = example!("no_run", $right)]
        mod $name {}
    )*};
}

mistakes! {
    a_lifetime_without_a_unit:
        r#"kit.values::<u8>("v").set(1, &1, 60).await?"#, not r#"kit.values::<u8>("v").set(1, &1, ttl).await?"#;
    a_value_of_another_type:
        r#"kit.cache::<u8>("c").set(1, &"1").await?"#, not r#"kit.cache::<u8>("c").set(1, &1).await?"#;
    a_guard_that_is_dropped_at_once:
        r#"kit.locks("l").lock(1).await?"#, not r#"let _guard = kit.locks("l").lock(1).await?"#;
    a_decision_that_is_not_read:
        r#"kit.limiter("l", redkit::Rate::per_hour(1)).check(1).await?"#,
        not r#"kit.limiter("l", redkit::Rate::per_hour(1)).check(1).await?.is_allowed()"#;
    a_setting_that_is_thrown_away:
        r#"kit.cache::<u8>("c").ttl(ttl)"#, not r#"let _cache = kit.cache::<u8>("c").ttl(ttl)"#;
}
