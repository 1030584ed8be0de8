//! Bounds-checked reads from a slice.

use std::borrow::Cow;

use wide::u8x16;

pub fn array<const N: usize>(data: &[u8], at: usize) -> Option<[u8; N]> {
    data.get(at..)?.first_chunk().copied()
}

pub fn be16(data: &[u8], at: usize) -> Option<u16> {
    array(data, at).map(u16::from_be_bytes)
}

pub fn be32(data: &[u8], at: usize) -> Option<u32> {
    array(data, at).map(u32::from_be_bytes)
}

#[inline(always)]
pub fn find(needle: u8, text: &[u8]) -> Option<usize> {
    find_any([needle], text)
}

/// `memchr` for the few dozen bytes of a header, where its set-up and its tail of single bytes are most of the cost.
#[inline(always)]
pub fn find_any<const N: usize>(needles: [u8; N], text: &[u8]) -> Option<usize> {
    let first = |at: usize, found: u32| (found != 0).then_some(at + found.trailing_zeros() as usize);
    let Some(last_block) = text.last_chunk() else { return first(0, matches_in_short(needles, text)) };
    for (index, block) in text.as_chunks().0.iter().enumerate() {
        if let found @ 1.. = matches(needles, *block) {
            return first(16 * index, found);
        }
    }
    first(text.len() - 16, matches(needles, *last_block))
}

#[inline(always)]
pub fn rfind_any<const N: usize>(needles: [u8; N], mut text: &[u8]) -> Option<usize> {
    while let Some((before, block)) = text.split_last_chunk() {
        match matches(needles, *block).checked_ilog2() {
            None => text = before,
            Some(at) => return Some(before.len() + at as usize),
        }
    }
    matches_in_short(needles, text).checked_ilog2().map(|at| at as usize)
}

/// A bit for each byte that is one of the needles.
#[inline(always)]
fn matches<const N: usize>(needles: [u8; N], block: [u8; 16]) -> u32 {
    let block = u8x16::from_array(block);
    needles
        .iter()
        .fold(u8x16::splat(0), |all, &needle| all | block.simd_eq(u8x16::splat(needle)))
        .to_bitmask()
}

/// The same for under 16 bytes, read as two halves that overlap.
#[inline(always)]
fn matches_in_short<const N: usize>(needles: [u8; N], text: &[u8]) -> u32 {
    let (Some(&head), Some(&tail)) = (text.first_chunk(), text.last_chunk()) else {
        return text
            .iter()
            .rev()
            .fold(0, |bits, byte| bits << 1 | u32::from(needles.iter().any(|needle| needle == byte)));
    };
    let halves = u128::from(u64::from_le_bytes(head)) | u128::from(u64::from_le_bytes(tail)) << 64;
    let found = matches(needles, halves.to_le_bytes());
    found & 0xff | found >> 8 << (text.len() - 8)
}

/// Where each line feed is. Searching for each in turn would mispredict a branch on every line.
#[inline(always)]
pub fn line_ends(text: &[u8]) -> impl Iterator<Item = usize> {
    let (mut scanned, mut found) = (0, 0u64);
    std::iter::from_fn(move || {
        while found == 0 {
            let rest = text.get(scanned..).filter(|rest| !rest.is_empty())?;
            found = match (rest.first_chunk(), text.last_chunk()) {
                (Some(block), _) => line_feeds(block),
                (None, Some(last_block)) => line_feeds(last_block) >> (64 - rest.len()),
                (None, None) => rest.iter().rev().fold(0, |bits, &byte| bits << 1 | u64::from(byte == b'\n')),
            };
            scanned += 64;
        }
        let at = scanned - 64 + found.trailing_zeros() as usize;
        found &= found - 1;
        Some(at)
    })
}

#[inline(always)]
fn line_feeds(block: &[u8; 64]) -> u64 {
    let quarters = block.as_chunks().0.iter().rev();
    quarters.fold(0, |bits, &bytes| bits << 16 | u64::from(matches([b'\n'], bytes)))
}

/// `trim_ascii`, quick where there is nothing to trim.
#[inline(always)]
pub fn trim(text: &[u8]) -> &[u8] {
    match (text.first(), text.last()) {
        (Some(b'!'..), Some(b'!'..)) => text,
        _ => trim_slowly(text),
    }
}

#[cold]
fn trim_slowly(text: &[u8]) -> &[u8] {
    text.trim_ascii()
}

/// `trim_ascii_end`, quick for a line that has only its carriage return to lose.
#[inline(always)]
pub fn trim_end(line: &[u8]) -> &[u8] {
    match line {
        [.., b'!'..=u8::MAX, b'\r'] => &line[..line.len() - 1],
        _ => line.trim_ascii_end(),
    }
}

/// The decimal number that `text` starts with, after any white space.
#[inline(always)]
pub fn leading_number(text: &[u8]) -> Option<u32> {
    split_number(text.trim_ascii_start()).map(|(number, _)| number)
}

/// The decimal number that `text` starts with, or the largest that fits, and what follows it.
#[inline(always)]
pub fn split_number(text: &[u8]) -> Option<(u32, &[u8])> {
    let [first @ b'0'..=b'9', rest @ ..] = text else { return None };
    let (mut number, mut rest) = (u64::from(first - b'0'), rest);
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        (number, rest) = ((number * 10 + u64::from(digit - b'0')).min(u32::MAX.into()), after);
    }
    Some((number as u32, rest))
}

#[inline(always)]
pub fn strip_prefix_any_case<'a>(text: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    (head == prefix || head.eq_ignore_ascii_case(prefix)).then_some(rest)
}

/// What is before and after the first `separator`; without one, everything and nothing.
#[inline]
pub fn split_once(text: &[u8], separator: u8) -> (&[u8], &[u8]) {
    match find(separator, text) {
        Some(at) => (&text[..at], &text[at + 1..]),
        None => (text, &[]),
    }
}

/// UTF-8 as it is, and anything else as Latin-1, so that no byte is lost.
pub fn text(bytes: &[u8]) -> Cow<'_, str> {
    std::str::from_utf8(bytes)
        .map_or_else(|_| bytes.iter().map(|&byte| char::from(byte)).collect(), Cow::Borrowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searches_agree_with_the_standard_library_at_every_length_and_place() {
        for length in 0..70 {
            for (one, other) in (0..=length).flat_map(|one| (0..=length).map(move |other| (one, other))) {
                let byte = |at| {
                    if at == one {
                        b';'
                    } else if at == other {
                        b','
                    } else {
                        b'x'
                    }
                };
                let text: Vec<u8> = (0..length).map(byte).collect();
                assert_eq!(find_any(*b";,", &text), text.iter().position(|&byte| byte != b'x'));
                assert_eq!(rfind_any(*b";,", &text), text.iter().rposition(|&byte| byte != b'x'));
            }
        }
    }

    #[test]
    fn trimming_agrees_with_the_standard_library_on_every_last_two_bytes() {
        for [one, other] in (0..=u16::MAX).map(u16::to_be_bytes) {
            let text = [b'x', b' ', one, other];
            for line in (0..=text.len()).map(|start| &text[start..]) {
                assert_eq!(trim_end(line), line.trim_ascii_end());
            }
        }
    }
}
