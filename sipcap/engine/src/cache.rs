//! What is open outgrows the processor's caches, and waiting for it would be half of the tracker's time. So it
//! is asked for some steps before it is needed. The decoder likewise claims the lines that it is about to write.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

/// How many messages or reminders lie between asking for something and reading it.
pub const STEP: usize = 8;
const LINE_BYTES: usize = 64;
const CLAIMED_AHEAD_BYTES: usize = 8 * LINE_BYTES;

/// Starts to fetch all of `value`, without reading it or waiting for it.
#[inline(always)]
pub fn prefetch<T: ?Sized>(value: &T) {
    let (start, size) = (std::ptr::from_ref(value).cast::<u8>(), size_of_val(value));
    for line in 0..size.div_ceil(LINE_BYTES) {
        prefetch_line(start.wrapping_add(line * LINE_BYTES));
    }
    if size > align_of_val(value) {
        prefetch_line(start.wrapping_add(size - 1));
    }
}

#[inline(always)]
fn prefetch_line(_address: *const u8) {
    // SAFETY: these instructions are hints, which change nothing and never fault, whatever the address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
    }
}

/// Empties a list that another core filled and will fill again. Overwriting takes its lines out of that core's
/// cache. While they are there, shared with this core, claiming them does nothing on some processors (AMD Zen 2).
pub fn wipe<T>(list: &mut Vec<T>) {
    let used = list.len();
    list.clear();
    list.spare_capacity_mut()[..used].fill_with(MaybeUninit::zeroed);
}

/// Appends to a list whose memory another core has used last. Each write would hold up the reads behind it until
/// that core had given the line up, so the lines are claimed some way ahead.
#[inline(always)]
pub fn push_claiming<T>(list: &mut Vec<T>, item: T) {
    claim_after(list);
    list.push(item);
}

/// Claims room for one item, or one line, some way past the end of `list`.
#[inline(always)]
pub fn claim_after<T>(list: &[T]) {
    let ahead = list.as_ptr_range().end.cast::<u8>().wrapping_add(CLAIMED_AHEAD_BYTES);
    for line in 0..size_of::<T>().div_ceil(LINE_BYTES) {
        claim_line(ahead.wrapping_add(line * LINE_BYTES));
    }
}

#[inline(always)]
fn claim_line(_address: *const u8) {
    // SAFETY: as in `prefetch_line`.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
    }
}
