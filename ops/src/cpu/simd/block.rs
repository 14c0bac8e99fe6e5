//! Copies a two-dimensional block between any two layouts.

use fearless_simd::{Level, prelude::*, u8x16, u16x8, u16x16, u32x4, u32x8, u32x16, u64x4, u64x8};

use super::{AHEAD, WIDEST, level::dispatch, load, prefetch_at, store, stream};

/// Where a block's elements lie.
#[derive(Clone, Copy, Debug)]
pub struct Block<T = u8> {
    /// The first element.
    pub start: *mut T,
    /// From one row to the next, in elements.
    pub row: isize,
    /// From one column to the next, in elements.
    pub col: isize,
}

impl<T> Block<T> {
    #[inline(always)]
    pub fn cast<U>(self) -> Block<U> {
        Block { start: self.start.cast(), row: self.row, col: self.col }
    }

    #[inline(always)]
    pub fn at(self, row: usize, col: usize) -> *mut T {
        self.start.wrapping_offset(row as isize * self.row + col as isize * self.col)
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        Self { row: self.col, col: self.row, ..self }
    }
}

/// Copies `[rows, cols]` elements of `size` bytes.
///
/// # Safety
/// Those of `from` may be read and those of `to` written. They are aligned and do not overlap.
pub unsafe fn copy(level: Level, size: usize, from: Block, to: Block, shape: [usize; 2]) {
    // SAFETY: the caller's promise.
    unsafe {
        dispatch!(level, simd => match size {
            1 => copy_words::<_, u8>(simd, from.cast(), to.cast(), shape),
            2 => copy_words::<_, u16>(simd, from.cast(), to.cast(), shape),
            4 => copy_words::<_, u32>(simd, from.cast(), to.cast(), shape),
            _ => copy_words::<_, u64>(simd, from.cast(), to.cast(), shape),
        })
    }
}

/// [`copy`], past the caches where the rows are whole cache lines that lie along the source's.
///
/// # Safety
/// As for [`copy`].
pub unsafe fn stream(level: Level, size: usize, from: Block, to: Block, shape: [usize; 2]) {
    let has_lines = to.col == 1 && (shape[1] * size).is_multiple_of(WIDEST);
    // SAFETY: the caller's promise.
    unsafe {
        dispatch!(level, simd => match size {
            _ if !has_lines || !(-1..=2).contains(&from.col) => copy(level, size, from, to, shape),
            2 => stream_words::<_, u16, 32>(simd, from.cast(), to.cast(), shape),
            4 => stream_words::<_, u32, 16>(simd, from.cast(), to.cast(), shape),
            8 => stream_words::<_, u64, 8>(simd, from.cast(), to.cast(), shape),
            _ => copy(level, size, from, to, shape),
        })
    }
}

/// # Safety
/// As for [`copy`]. The rows of `to` are gapless and a multiple of `N` long, and `from.col` is
/// from -1 to 2.
#[inline(never)]
unsafe fn stream_words<S: Simd, T: Copy, const N: usize>(
    simd: S,
    from: Block<T>,
    to: Block<T>,
    [rows, cols]: [usize; 2],
) {
    macro_rules! with_step {
        ($step:literal) => {{
            const STEP: isize = $step;
            for (r, c) in (0..rows).flat_map(|r| (0..cols / N).map(move |line| (r, line * N))) {
                let source = Block { col: STEP, ..from }.at(r, c);
                prefetch_at(source.wrapping_byte_offset(STEP * AHEAD as isize));
                let mut line = [source.read(); N];
                for (at, element) in line.iter_mut().enumerate() {
                    *element = source.offset(at as isize * STEP).read();
                }
                stream::store(simd, line, to.at(r, 0).add(c).cast());
            }
        }};
    }
    simd.vectorize(
        #[inline(always)]
        // SAFETY: the caller's promise, and the fence follows.
        move || unsafe {
            match from.col {
                -1 => with_step!(-1),
                0 => with_step!(0),
                1 => with_step!(1),
                _ => with_step!(2),
            }
        },
    );
    stream::fence();
}

/// # Safety
/// As for [`copy`].
#[inline(never)]
unsafe fn copy_words<S: Simd, T: Copy>(
    simd: S,
    mut from: Block<T>,
    mut to: Block<T>,
    shape: [usize; 2],
) {
    let [mut rows, mut cols] = shape;
    // Write along rows where the destination has a direction without gaps.
    let gapless = |stride, len| stride == 1 && len > 1;
    if (gapless(to.row, rows) && !gapless(to.col, cols)) || cols == 1 {
        (from, to, rows, cols) = (from.transposed(), to.transposed(), cols, rows);
    }
    let short_rows = cols < 8 && rows > cols;
    let packed = to.col == 1 && from.row == 1 && to.row == cols as isize;
    let unpacked = to.col == 1 && from.row == 1 && from.col == rows as isize;
    simd.vectorize(
        #[inline(always)]
        // SAFETY: each arm touches the block's elements only.
        || unsafe {
            match (from.col, to.col) {
                _ if short_rows && from.row != 1 => {
                    strided(from.transposed(), to.transposed(), [cols, rows])
                }
                _ if packed && cols == 2 => pack::<T, 2>(from, to, rows),
                _ if packed && cols == 3 => pack::<T, 3>(from, to, rows),
                _ if packed && cols == 4 => pack::<T, 4>(from, to, rows),
                _ if unpacked && rows == 2 => unpack::<T, 2>(from, to, cols),
                _ if unpacked && rows == 3 => unpack::<T, 3>(from, to, cols),
                _ if unpacked && rows == 4 => unpack::<T, 4>(from, to, cols),
                (1, 1) => (0..rows)
                    .for_each(|r| to.at(r, 0).copy_from_nonoverlapping(from.at(r, 0), cols)),
                // With the stride a constant, the compiler turns these into vector shuffles.
                (-1, 1) => strided(Block { col: -1, ..from }, Block { col: 1, ..to }, [rows, cols]),
                (0, 1) => strided(Block { col: 0, ..from }, Block { col: 1, ..to }, [rows, cols]),
                (2, 1) => strided(Block { col: 2, ..from }, Block { col: 1, ..to }, [rows, cols]),
                (3, 1) => strided(Block { col: 3, ..from }, Block { col: 1, ..to }, [rows, cols]),
                (4, 1) => strided(Block { col: 4, ..from }, Block { col: 1, ..to }, [rows, cols]),
                (_, 1) if from.row == 1 && transpose(simd, from, to, [rows, cols]) => {}
                _ if short_rows => strided(from.transposed(), to.transposed(), [cols, rows]),
                _ => strided(from, to, [rows, cols]),
            }
        },
    );
}

/// # Safety
/// As for [`copy`].
#[inline(always)]
unsafe fn strided<T: Copy>(from: Block<T>, to: Block<T>, [rows, cols]: [usize; 2]) {
    for r in 0..rows {
        let (source, target) = (from.at(r, 0), to.at(r, 0));
        for c in 0..cols as isize {
            // SAFETY: the caller's promise.
            unsafe { target.offset(c * to.col).write(source.offset(c * from.col).read()) }
        }
    }
}

/// Sets each element of `to` to the table's entry for that of `from`.
///
/// # Safety
/// As for [`copy`], but the two may be the same.
pub unsafe fn look_up(table: &[u16; 1 << 16], from: Block<u16>, to: Block<u16>, shape: [usize; 2]) {
    /// The elements that are loaded and stored as one word.
    const WORD: usize = 4;
    let [rows, cols] = shape;
    let in_words = if from.col == 1 && to.col == 1 { cols / WORD * WORD } else { 0 };
    let entry = |value: u16| table[usize::from(value)];
    for r in 0..rows {
        let (source, target) = (from.at(r, 0), to.at(r, 0));
        // SAFETY: the caller's promise.
        unsafe {
            for c in (0..in_words / WORD).map(|word| word * WORD) {
                let word = source.add(c).cast::<u64>().read_unaligned();
                let entries =
                    [0, 16, 32, 48].map(|bit| u64::from(entry((word >> bit) as u16)) << bit);
                target.add(c).cast::<u64>().write_unaligned(entries.into_iter().sum());
            }
            (in_words..cols).for_each(|c| to.at(r, c).write(entry(from.at(r, c).read())));
        }
    }
}

/// Interleaves `N` columns, each without gaps, into rows without gaps between them.
///
/// # Safety
/// As for [`copy`].
#[inline(always)]
unsafe fn pack<T: Copy, const N: usize>(from: Block<T>, to: Block<T>, rows: usize) {
    for r in 0..rows {
        // SAFETY: the caller's promise.
        unsafe {
            let row: [T; N] = std::array::from_fn(|c| from.at(0, c).add(r).read());
            for (c, element) in row.into_iter().enumerate() {
                to.start.add(r * N + c).write(element);
            }
        }
    }
}

/// The inverse of [`pack`].
///
/// # Safety
/// As for [`copy`].
#[inline(always)]
unsafe fn unpack<T: Copy, const N: usize>(from: Block<T>, to: Block<T>, cols: usize) {
    for c in 0..cols {
        // SAFETY: the caller's promise.
        unsafe {
            let column: [T; N] = std::array::from_fn(|r| from.start.add(c * N + r).read());
            for (r, element) in column.into_iter().enumerate() {
                to.at(r, 0).add(c).write(element);
            }
        }
    }
}

/// Copies from gapless columns to gapless rows through the largest square of registers that fits.
/// Returns false, having done nothing, if none does.
///
/// # Safety
/// As for [`copy`].
#[inline(always)]
unsafe fn transpose<S: Simd, T>(simd: S, from: Block<T>, to: Block<T>, shape: [usize; 2]) -> bool {
    let widest = S::u8s::LEN == WIDEST;
    // SAFETY: the caller's promise; the element has the size of `T`, and the square fits.
    unsafe {
        match (size_of::<T>(), shape[0].min(shape[1])) {
            (1, 16..) => squares::<S, u8x16<S>, 16>(simd, from.cast(), to.cast(), shape),
            (2, 16..) if widest => squares::<S, u16x16<S>, 16>(simd, from.cast(), to.cast(), shape),
            (2, 8..) => squares::<S, u16x8<S>, 8>(simd, from.cast(), to.cast(), shape),
            (4, 16..) if widest => squares::<S, u32x16<S>, 16>(simd, from.cast(), to.cast(), shape),
            (4, 8..) => squares::<S, u32x8<S>, 8>(simd, from.cast(), to.cast(), shape),
            (4, 4..) => squares::<S, u32x4<S>, 4>(simd, from.cast(), to.cast(), shape),
            (8, 8..) if widest => squares::<S, u64x8<S>, 8>(simd, from.cast(), to.cast(), shape),
            (8, 4..) => squares::<S, u64x4<S>, 4>(simd, from.cast(), to.cast(), shape),
            _ => return false,
        }
    }
    true
}

/// # Safety
/// As for [`transpose`]. `N` is the vector's length, and no more than either side.
#[inline(always)]
unsafe fn squares<S: Simd, V: SimdBase<S>, const N: usize>(
    simd: S,
    from: Block<V::Element>,
    to: Block<V::Element>,
    [rows, cols]: [usize; 2],
) {
    let blank = [V::splat(simd, Default::default()); N];
    // The last square of each side overlaps the one before it.
    for r in (0..rows).step_by(N).map(|r| r.min(rows - N)) {
        for c in (0..cols).step_by(N).map(|c| c.min(cols - N)) {
            let mut square = blank;
            for (i, vector) in square.iter_mut().enumerate() {
                // SAFETY: rows `r..r + N` of a column lie together.
                *vector = unsafe { load(simd, from.at(r, c + i)) };
            }
            // A perfect shuffle rotates the bits of each element's position by one.
            for _ in 0..N.ilog2() {
                let before = square;
                for i in 0..N / 2 {
                    (square[2 * i], square[2 * i + 1]) = before[i].interleave(before[i + N / 2]);
                }
            }
            for (i, &vector) in square.iter().enumerate() {
                // SAFETY: columns `c..c + N` of a row lie together.
                unsafe { store(vector, to.at(r + i, c)) };
            }
        }
    }
}
