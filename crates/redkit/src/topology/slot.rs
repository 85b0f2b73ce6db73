//! Cluster hash slots.

use std::sync::LazyLock;

pub(crate) const SLOTS: usize = 16_384;

/// The slot of a key: of what its first pair of braces holds, if anything, or else of all of it.
pub(crate) fn slot_of(key: &[u8]) -> u16 {
    let tag = key.splitn(2, |&byte| byte == b'{').nth(1).and_then(|after| {
        let end = after.iter().position(|&byte| byte == b'}')?;
        after.get(..end).filter(|tag| !tag.is_empty())
    });
    crc16::State::<crc16::XMODEM>::calculate(tag.unwrap_or(key)) % SLOTS as u16
}

/// For each slot, the least number whose digits hash to it. A constant, but too slow for the compiler to work
/// out, and slow enough to hold up a client's calls if each did so for itself.
static TAGS: LazyLock<Vec<u32>> = LazyLock::new(|| {
    let mut tags = vec![0; SLOTS];
    // Every slot is reached by this number; going down leaves the least one in each.
    for number in (0..110_000).rev() {
        tags[usize::from(slot_of(itoa::Buffer::new().format(number).as_bytes()))] = number;
    }
    tags
});

/// `{tag}`, which puts any key that holds it into `slot`.
pub(crate) fn tag_for(slot: u16) -> String {
    ["{", itoa::Buffer::new().format(TAGS[usize::from(slot) % SLOTS]), "}"].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_slot_has_a_tag() {
        for slot in 0..SLOTS as u16 {
            assert_eq!(slot_of(format!("shop:aux:fence:{}", tag_for(slot)).as_bytes()), slot);
        }
    }

    #[test]
    fn only_a_filled_first_pair_of_braces_is_a_tag() {
        assert_eq!(slot_of(b"123456789"), 0x31C3);
        assert_eq!(slot_of(b"a{123456789}{b}"), 0x31C3);
        assert_ne!(slot_of(b"a{}{123456789}"), 0x31C3);
    }
}
