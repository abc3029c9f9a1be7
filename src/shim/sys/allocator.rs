//! How the C library's allocator treats large blocks.

/// Has every block of a mebibyte or more go back to the kernel when it is freed.
///
/// glibc would otherwise raise that threshold to the largest block freed so far, and keep such
/// blocks in the heap of whichever thread used them. A server's memory would then grow by a large
/// request's size for each thread that has read one.
pub fn return_large_blocks() {
    #[cfg(target_env = "gnu")]
    // SAFETY: the call takes only integers, and comes before the program has a second thread.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20)
    };
}
