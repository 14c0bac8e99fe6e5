//! The memory of freed outputs, which is kept for later ones.
//!
//! Fresh memory costs a page fault for every page, which takes longer than most kernels. So when a
//! Flex tensor of 64 KiB or more that came from this crate is dropped, its buffer waits in a pool
//! that the whole process shares. So do the larger scratch buffers of the CPU kernels. The oldest
//! buffers are freed first:
//!
//! - when the pool would hold more than its [`limit`];
//! - when a new size is needed, and what is in use and what is held would together pass one and a
//!   half times the most that was ever in use;
//! - before this crate refuses an allocation. Burn's own operators do not know of the pool, so under
//!   a hard limit on memory, set a small limit here.
//!
//! The memory is the global allocator's, so whatever measures that counts the pool too. Apart from it,
//! each thread keeps a few buffers of at most 2 MiB for its tiles.
//!
//! ```
//! use burn::prelude::*;
//! use burn_aten::pool;
//!
//! let x = Tensor::<2>::ones([256, 256], &Device::flex());
//! drop(burn_aten::mm(x.clone(), x));
//! assert!(pool::held() >= 256 * 256 * 4);
//! pool::empty();
//! assert_eq!(pool::held(), 0);
//! ```

pub use burn_aten_ops::cpu::pool::{empty, held, limit, set_limit};
