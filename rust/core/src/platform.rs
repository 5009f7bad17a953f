//! All in this crate that is particular to an operating system or a processor.

#[cfg(unix)]
pub fn physical_memory() -> u64 {
    // SAFETY: `sysconf` takes any number and touches no memory of ours.
    let figures =
        [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    figures
        .into_iter()
        .fold(1, |product, n| product.saturating_mul(n.try_into().unwrap_or(u64::MAX)))
}

/// Windows commits memory as it allocates, so the allocation itself fails.
#[cfg(not(unix))]
pub fn physical_memory() -> u64 {
    u64::MAX
}

/// Start to load the cache line at an address, which need not be valid.
#[inline(always)]
pub fn prefetch<T: ?Sized>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, which cannot fault. Every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address.cast::<u8>(), options(nostack, readonly));
    }
    let _ = address;
}
