//! Has the allocator give large blocks back to the system.

/// Once glibc has freed one large block, it keeps later ones of up to 32 MiB for itself, and copies them when they grow.
/// A fixed threshold switches that off, which spares the dashboard a third of its memory with a large result open.
pub(crate) fn return_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for option in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
        // SAFETY: mallopt takes two integers and only sets an option of the allocator.
        unsafe { libc::mallopt(option, 2 << 20) };
    }
}
