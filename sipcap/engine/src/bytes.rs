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

/// `memchr` for the few dozen bytes of a header, where choosing the widest instructions costs more than they save.
#[inline(always)]
pub fn find(needle: u8, text: &[u8]) -> Option<usize> {
    #[cfg(target_arch = "x86_64")]
    if let Some(searcher) = memchr::arch::x86_64::sse2::memchr::One::new(needle) {
        return searcher.find(text);
    }
    memchr::memchr(needle, text)
}

#[inline(always)]
pub fn find_either(one: u8, other: u8, text: &[u8]) -> Option<usize> {
    #[cfg(target_arch = "x86_64")]
    if let Some(searcher) = memchr::arch::x86_64::sse2::memchr::Two::new(one, other) {
        return searcher.find(text);
    }
    memchr::memchr2(one, other, text)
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
    quarters.fold(0, |bits, &bytes| {
        bits << 16 | u64::from(u8x16::from_array(bytes).simd_eq(u8x16::splat(b'\n')).to_bitmask())
    })
}

/// The decimal number that `text` starts with, after any white space.
pub fn leading_number(text: &[u8]) -> Option<u32> {
    let mut digits = text.trim_ascii_start().iter().take_while(|byte| byte.is_ascii_digit());
    let first = u32::from(digits.next()? - b'0');
    Some(digits.fold(first, |sum, digit| sum.saturating_mul(10).saturating_add(u32::from(digit - b'0'))))
}

#[inline(always)]
pub fn strip_prefix_any_case<'a>(text: &'a [u8], prefix: &[u8]) -> Option<&'a [u8]> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    head.eq_ignore_ascii_case(prefix).then_some(rest)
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
