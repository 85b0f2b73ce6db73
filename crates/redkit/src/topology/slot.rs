//! Cluster hash slots.

use std::sync::LazyLock;

use crc16::{CrcType, XMODEM};

pub(crate) const SLOTS: usize = 16_384;

/// The slot of a key: of what its first pair of braces holds, if anything, or else of all of it.
pub(crate) fn slot_of(key: &[u8]) -> u16 {
    let tag = key.splitn(2, |&byte| byte == b'{').nth(1).and_then(|after| {
        let end = after.iter().position(|&byte| byte == b'}')?;
        after.get(..end).filter(|tag| !tag.is_empty())
    });
    crc16::State::<XMODEM>::calculate(tag.unwrap_or(key)) % SLOTS as u16
}

/// For each slot, the least number whose digits hash to it. A constant, but too slow for the compiler to work
/// out, and slow enough to hold up a client's calls if each did so for itself.
static TAGS: LazyLock<Vec<usize>> = LazyLock::new(|| {
    // Every slot is reached by this number.
    const END: usize = 110_000;
    let (mut tags, mut states) = (vec![END; SLOTS], vec![0; END]);
    for number in 0..END {
        // One step on from the checksum of the digits before the last.
        let before = if number < 10 { XMODEM::init() } else { states[number / 10] };
        states[number] = XMODEM::update(before, &[b'0' + (number % 10) as u8]);
        let tag = &mut tags[usize::from(XMODEM::get(states[number])) % SLOTS];
        *tag = number.min(*tag);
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
