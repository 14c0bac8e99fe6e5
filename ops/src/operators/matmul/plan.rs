//! How a product is cut into tiles. The number of threads decides only cuts that cannot change the
//! result's bits.

use crate::cpu::matrix::{
    Arithmetic, FEW_ROWS, Matrix, PADDING, Stack, can_stream, even_part, is_by_columns,
};

/// How the tiles are computed.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// Each as `a b`.
    Plain,
    /// Each as `bᵀ aᵀ`, for a `b` of few columns.
    Transposed,
    /// Each as `bᵀ aᵀ`, with `aᵀ` staged once for all tiles. Large weights are then read where they
    /// lie. For a short prompt, copying them could take as long as the product.
    SharedColumns,
    /// Each along bands of the gapless rows of `b`, with `a` staged once for all tiles.
    Streamed,
    /// A few rows whose sums are cut into parts of this many terms, so that each thread reads whole
    /// rows of `b`. The tiles are the rows of the result.
    SplitSums(usize),
}

/// The most rows for [`Way::SharedColumns`]. It saves less if the rows of `b` are gapless, and
/// then takes half as many.
const SHARED_ROWS: usize = 256;

/// The most terms for [`Way::SharedColumns`] and [`Way::Streamed`], whose staged matrix should stay
/// in cache.
const SHARED_TERMS: usize = 16384;

/// The columns of a tile of [`Way::SharedColumns`]. With more, `gemm` would copy the staged matrix
/// again.
const SHARED_TILE: usize = 48;

/// The fewest and the most columns of a tile of [`Way::Streamed`]. Longer bands stream better.
const STREAMED_TILE: [usize; 2] = [128, 256];

/// The elements of the large operand that one task of a product of few rows reads.
const THIN_TILE: usize = 1 << 16;

/// The fewest elements that such a task should read side by side. Memory is slower in shorter runs.
const THIN_RUN: usize = 2048;

/// The most parts of [`Way::SplitSums`]. One thread adds them up.
const MOST_PARTS: usize = 16;

/// Taller tiles copy less of `b` for each product, and more tiles serve more threads. Each size
/// goes with the fewest tiles for which it is taken.
const TILES: [([usize; 2], usize); 6] = [
    ([1024, 128], 24),
    ([512, 128], 24),
    ([512, 64], 12),
    ([256, 64], 12),
    ([128, 64], 8),
    ([48, 64], 0),
];

/// The same for a transposed `a`, as in a weight's gradient. `gemm` may copy that for each tile, so
/// these are wider.
const WIDE_TILES: [([usize; 2], usize); 4] =
    [([512, 128], 12), ([192, 128], 6), ([128, 64], 8), ([48, 64], 0)];

/// The way, and the size of the tiles.
pub fn plan(arithmetic: Arithmetic, a: &Stack<'_>, b: &Stack<'_>) -> (Way, [usize; 2]) {
    let ([m, k], [_, n], is_single) = (a.shape(), b.shape(), a.count() == 1);
    if m <= FEW_ROWS && m <= n {
        let (cols, parts) = (thin_cols(b.get(0)), thin_tasks(b.get(0)).min(MOST_PARTS));
        let shortest = if b.get(0).t().has_gapless_rows() { THIN_RUN } else { PADDING };
        if is_single && n.div_ceil(cols) < parts && k / parts >= shortest {
            return (Way::SplitSums(k.div_ceil(parts)), [1, n]);
        }
        // Longer tiles stream better. Where the cuts change no bit, they can suit the threads.
        let is_free = is_by_columns(arithmetic, a.get(0), b.get(0));
        let longest = if is_free { n.div_ceil(2 * rayon::current_num_threads()) } else { 0 };
        return (Way::Plain, [m, cols.max(longest.min(8 * cols))]);
    }
    if n <= FEW_ROWS {
        return (Way::Transposed, [thin_cols(a.get(0).t()), n]);
    }
    let is_short = is_single && m <= n && k <= SHARED_TERMS;
    if is_short && can_stream(arithmetic, a.get(0), b.get(0)) {
        let [fewest, most] = STREAMED_TILE;
        return (Way::Streamed, [m, even_part(n, (n / 8).clamp(fewest, most), PADDING)]);
    }
    let most_rows = if b.get(0).has_gapless_rows() { SHARED_ROWS / 2 } else { SHARED_ROWS };
    if is_short && m <= most_rows {
        return (Way::SharedColumns, [m, SHARED_TILE]);
    }
    let count = |[rows, cols]: [usize; 2]| a.count() * m.div_ceil(rows) * n.div_ceil(cols);
    let sizes: &[_] = if a.get(0).has_gapless_rows() { &TILES } else { &WIDE_TILES };
    let fitting = sizes.iter().copied().find(|&(size, fewest)| count(size) >= fewest);
    let ([rows, cols], _) = fitting.expect("the last size always fits");
    // These are the sides of `gemm`'s block of registers.
    (Way::Plain, [even_part(m, rows, 6), even_part(n, cols, 64)])
}

/// The tasks that reading `b` is worth. A power of two shares out evenly among most numbers of threads.
fn thin_tasks(b: Matrix<'_>) -> usize {
    let [k, n] = b.shape();
    (k * n).div_ceil(THIN_TILE).next_power_of_two()
}

/// The columns of `b` in a tile of a product of few rows.
fn thin_cols(b: Matrix<'_>) -> usize {
    let fewest = if b.t().has_gapless_rows() { PADDING } else { THIN_RUN };
    let [_, n] = b.shape();
    even_part(n, n.div_ceil(thin_tasks(b)).max(fewest), 4)
}
