//! A thread's scratch matrices.

use std::{cell::RefCell, ops::Range};

use bytemuck::Pod;

use super::{Arithmetic, Matrix, MatrixMut};
use crate::{
    Checked,
    cpu::{
        pool,
        simd::{WIDEST, block::Block},
    },
};

/// A panel's rows are padded to a multiple of this many elements, so they are whole vectors.
pub const PADDING: usize = 16;

/// A thread keeps no buffer of more bytes than this for its next call.
const LARGEST_KEPT: usize = 2 << 20;

thread_local! {
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Bytes that start on a cache line. Their values have no meaning at first.
pub(super) struct Room {
    buffer: Vec<u8>,
    used: Range<usize>,
}

impl Room {
    pub fn new(len: usize) -> Self {
        let fitting = |spare: &RefCell<Vec<Vec<u8>>>| {
            let mut spare = spare.borrow_mut();
            // Take the smallest buffer that is large enough. If none is, the subtraction wraps and
            // one is taken anyway, to be replaced. So the number of spare buffers stays small.
            let misfit = |&at: &usize| spare[at].len().wrapping_sub(len + WIDEST);
            (0..spare.len()).min_by_key(misfit).map(|at| spare.swap_remove(at))
        };
        let kept = SPARE.try_with(fitting).ok().flatten();
        let buffer = kept.filter(|kept| kept.len() >= len + WIDEST);
        let buffer = buffer.unwrap_or_else(|| vec![0; len + WIDEST]);
        let skipped = buffer.as_ptr().addr().wrapping_neg() % WIDEST;
        Self { buffer, used: skipped..skipped + len }
    }

    pub fn start(&mut self) -> *mut u8 {
        self.bytes_mut().as_mut_ptr()
    }

    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        &self.buffer[self.used.clone()]
    }

    #[inline(always)]
    fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[self.used.clone()]
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        if self.buffer.len() <= LARGEST_KEPT {
            // A thread that is ending has no use for it.
            let _ =
                SPARE.try_with(|spare| spare.borrow_mut().push(std::mem::take(&mut self.buffer)));
        }
    }
}

/// A row-major matrix of the type computed in.
pub struct Panel {
    room: Room,
    arithmetic: Arithmetic,
    shape: [usize; 2],
}

impl Arithmetic {
    /// A panel whose values have no meaning yet.
    pub fn panel(self, shape: [usize; 2]) -> Panel {
        let bytes = self.bytes(shape[0] as u128 * shape[1].next_multiple_of(PADDING) as u128);
        let bytes = isize::try_from(bytes).expect("a kernel checks the room for large panels");
        Panel { room: Room::new(bytes as usize), arithmetic: self, shape }
    }

    /// Refuses if the threads that share `tasks` could not each have panels of `elements` in all. A
    /// panel cannot refuse, so a kernel whose panels grow with its inputs asks this first.
    pub fn check_room(self, elements: u128, tasks: usize) -> Checked<()> {
        let each = self.bytes(elements);
        if each <= LARGEST_KEPT as u128 {
            return Ok(());
        }
        pool::check_room(each.saturating_mul(tasks.min(rayon::current_num_threads()) as u128))
    }

    fn bytes(self, elements: u128) -> u128 {
        elements.saturating_mul(self.dtype.size() as u128)
    }

    /// A panel of zeros.
    pub fn zeros(self, shape: [usize; 2]) -> Panel {
        let mut panel = self.panel(shape);
        panel.room.bytes_mut().fill(0);
        panel
    }

    /// A panel for `shape`, with zeros as its padding. Other values there could be subnormal, and slow.
    pub fn padded_panel(self, shape: [usize; 2]) -> Panel {
        if shape[1].is_multiple_of(PADDING) { self.panel(shape) } else { self.zeros(shape) }
    }

    /// A copy of `x`, padded with zeros.
    pub fn staged(self, x: Matrix<'_>) -> Panel {
        let mut panel = self.padded_panel(x.shape());
        panel.matrix_mut().assign(x);
        panel
    }
}

impl Panel {
    /// The elements from one row to the next.
    #[inline(always)]
    pub fn pitch(&self) -> usize {
        self.shape[1].next_multiple_of(PADDING)
    }

    /// The elements row by row, with their padding. `T` is the type computed in.
    #[inline(always)]
    pub fn elements<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(self.room.bytes())
    }

    /// The same, to be written.
    #[inline(always)]
    pub fn elements_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.room.bytes_mut())
    }

    /// The matrix without its padding.
    pub fn matrix(&self) -> Matrix<'_> {
        self.padded().cols(0..self.shape[1])
    }

    /// The matrix with its padding as further columns.
    pub fn padded(&self) -> Matrix<'_> {
        // SAFETY: the room is borrowed for as long as the result lives.
        unsafe { self.at(self.room.bytes().as_ptr().cast_mut()) }
    }

    /// The matrix without its padding, to be written.
    pub fn matrix_mut(&mut self) -> MatrixMut<'_> {
        self.part_mut(0..self.shape[0], 0..self.shape[1])
    }

    /// The matrix with its padding, to be written.
    pub fn padded_mut(&mut self) -> MatrixMut<'_> {
        self.part_mut(0..self.shape[0], 0..self.pitch())
    }

    /// A part of it, to be written.
    pub fn part_mut(&mut self, rows: Range<usize>, cols: Range<usize>) -> MatrixMut<'_> {
        let start = self.room.start();
        // SAFETY: the room is borrowed mutably for as long as the result lives.
        let elements = unsafe { self.at(start) }.rows(rows).cols(cols);
        MatrixMut { elements, is_written: true, arithmetic: self.arithmetic }
    }

    /// # Safety
    /// `start` is that of the room, which stays borrowed for `'a`.
    unsafe fn at<'a>(&self, start: *mut u8) -> Matrix<'a> {
        let block = Block { start, row: self.pitch() as isize, col: 1 };
        // SAFETY: the room holds these elements, and any bits are a float.
        unsafe { Matrix::new(block, self.arithmetic.dtype, [self.shape[0], self.pitch()]) }
    }
}
