//! What the engine has freed, and the allocator still holds.
#![allow(unsafe_code)]

/// glibc keeps what was freed, where polars, with an allocator of its own, cannot use it.
pub fn return_freed() {
    // SAFETY: it takes no pointer, and any thread may call it at any time.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}
