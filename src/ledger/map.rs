//! Mapped memory, and with it all of the ledger's unsafe code.
#![allow(unsafe_code)]

use std::fs::File;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::{io, slice};

use memmap2::{MmapMut, MmapOptions, MmapRaw, UncheckedAdvice};

/// The only way to a mapping's bytes.
pub struct Map {
    raw: Arc<MmapRaw>,
    is_file: bool,
}

impl Map {
    pub fn in_memory(len: usize) -> io::Result<Self> {
        Ok(Self { raw: Arc::new(MmapMut::map_anon(len)?.into()), is_file: false })
    }

    /// The range must exist, and the file must be locked: nothing else may shorten it or write it.
    pub fn of(file: &File, offset: u64, len: usize) -> io::Result<Self> {
        Ok(Self { raw: Arc::new(MmapOptions::new().offset(offset).len(len).map_raw(file)?), is_file: true })
    }

    pub fn pages(&self) -> Pages {
        assert!(self.is_file);
        Pages(self.raw.clone())
    }
}

impl Deref for Map {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        // SAFETY: the mapping lives as long as `self`, and is written only through `deref_mut`.
        unsafe { slice::from_raw_parts(self.raw.as_ptr(), self.raw.len()) }
    }
}

impl DerefMut for Map {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the mapping lives as long as `self`, and `Pages` never reads it.
        unsafe { slice::from_raw_parts_mut(self.raw.as_mut_ptr(), self.raw.len()) }
    }
}

/// Another thread's hold on a mapped file.
pub struct Pages(Arc<MmapRaw>);

impl Pages {
    /// Unmaps the pages until their next use, all at once. A sync would otherwise write-protect them one by one,
    /// and interrupt the server's main thread for each.
    pub fn release(&self) {
        // SAFETY: the mapping is shared and of a file, so its bytes stay as they are.
        _ = unsafe { self.0.unchecked_advise(UncheckedAdvice::DontNeed) };
    }
}

/// Starts to bring a value into the processor's cache.
#[inline(always)]
pub fn prefetch<T>(_value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: only a hint, and one that every x86-64 has.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(_value).cast());
    }
}
