//! Allocates from the server, so that the module's memory counts in the server's. It works only inside a server.

use std::alloc::{GlobalAlloc, Layout};

use redis_module::alloc::RedisAlloc;

/// All that the server promises: built on musl's allocator, it puts a block's size in the word before it. Hash tables
/// need more, and crash without it.
const SERVER_ALIGNMENT: usize = align_of::<usize>();

#[global_allocator]
static ALLOCATOR: Aligning = Aligning;

struct Aligning;

// SAFETY: a stricter alignment is met inside a block that is larger by that alignment. The padding is at least a word,
// since the block is aligned to one, and its last word keeps the block's address for `dealloc`.
unsafe impl GlobalAlloc for Aligning {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: see above. The server aborts rather than return null.
        unsafe {
            if layout.align() <= SERVER_ALIGNMENT {
                return RedisAlloc.alloc(layout);
            }
            let block = RedisAlloc.alloc(padded(layout));
            let aligned = block.add(layout.align() - block.addr() % layout.align());
            aligned.cast::<*mut u8>().sub(1).write(block);
            aligned
        }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `alloc` returned the pointer for this layout.
        unsafe {
            match layout.align() <= SERVER_ALIGNMENT {
                true => RedisAlloc.dealloc(pointer, layout),
                false => RedisAlloc.dealloc(pointer.cast::<*mut u8>().sub(1).read(), padded(layout)),
            }
        }
    }
}

fn padded(layout: Layout) -> Layout {
    Layout::from_size_align(layout.size() + layout.align(), SERVER_ALIGNMENT).unwrap_or_else(|_| std::process::abort())
}
