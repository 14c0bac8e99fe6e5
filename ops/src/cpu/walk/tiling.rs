//! Chooses the two axes that tiles span, and the tiles' size.

use smallvec::SmallVec;

use crate::plan::{Axes, Axis, MAX_OPERANDS};

/// An axis shorter than this leaves most of a vector empty.
const SHORT: usize = 16;
/// A tile of fewer elements costs more to set up than to gather from a longer axis.
const SMALL_TILE: usize = 256;
/// The elements of an ordinary tile: later passes find it in the first-level cache.
const TILE: usize = 8192;
/// The longest lane that is one tile, so that it is staged once. It fits the second-level cache.
const LONG_ROW: usize = 65536;
/// The bytes of each row of a tile that runs across lanes. Prefetchers need long runs.
const RUN_BYTES: usize = 8192;

/// A block of positions.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// Each operand's distance from its first element, at the block's first position.
    pub at: [isize; MAX_OPERANDS],
    pub rows: Axis,
    /// The direction of the vectors.
    pub cols: Axis,
}

impl Region {
    pub const ORIGIN: Self = Self { at: [0; MAX_OPERANDS], rows: Axis::UNIT, cols: Axis::UNIT };

    pub fn shape(&self) -> [usize; 2] {
        [self.rows.len, self.cols.len]
    }
}

/// Which elements of a tile belong to one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LanesAre {
    Rows,
    Cols,
    /// The whole tile is part of one lane.
    Tiles,
}

impl LanesAre {
    /// The axis of `region` along which its lanes are numbered.
    pub fn axis(self, region: &Region) -> Axis {
        match self {
            Self::Rows => region.rows,
            Self::Cols => region.cols,
            Self::Tiles => Axis::UNIT,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Rows,
    Cols,
    Outer,
}

#[derive(Clone, Copy, Debug)]
struct Loop {
    axis: Axis,
    role: Role,
    block: usize,
    turns: usize,
}

/// A numbering of the blocks that some loops cover.
#[derive(Debug)]
pub struct Grid {
    loops: SmallVec<[Loop; 2]>,
    pub cells: usize,
}

impl Grid {
    /// Block `index`, within `region`.
    pub fn cell(&self, mut index: usize, mut region: Region) -> Region {
        for &Loop { axis, role, block, turns } in &self.loops {
            let turn;
            (index, turn) = if index < turns { (0, index) } else { (index / turns, index % turns) };
            let start = turn * block;
            for (at, stride) in region.at.iter_mut().zip(axis.strides) {
                *at += start as isize * stride;
            }
            let part = Axis { len: block.min(axis.len - start), ..axis };
            match role {
                Role::Rows => region.rows = part,
                Role::Cols => region.cols = part,
                Role::Outer => {}
            }
        }
        region
    }
}

/// The groups of a loop nest, and the tiles of each.
#[derive(Debug)]
pub struct Tiling {
    pub groups: Grid,
    pub tiles: Grid,
    pub lanes: LanesAre,
}

impl Tiling {
    /// Cuts a non-empty nest of elements of `size` bytes. Unless it `reduces`, there are no lanes
    /// to keep apart, and each group is one tile. If it `converts`, every tile is staged.
    pub fn new(axes: &Axes, size: usize, reduces: bool, converts: bool) -> Self {
        let kept = axes.kept.len();
        let count = kept + axes.reduced.len();
        let axis = |i: usize| if i < kept { &axes.kept[i] } else { &axes.reduced[i - kept] };
        let longest = |among: &mut dyn Iterator<Item = usize>| {
            among
                .min_by_key(|&i| (std::cmp::Reverse(axis(i).len), axis(i).spacing()))
                .expect("two nests")
        };
        let rows_for = |cols: usize| {
            // Lanes are numbered along one axis only.
            let others =
                || (0..count).filter(move |&i| i != cols && !(reduces && i < kept && cols < kept));
            let nearest = others().filter_map(|i| Some((closer(axis(i), axis(cols))?, i))).min();
            let ample =
                || others().find(|&i| axis(i).len.saturating_mul(axis(cols).len) >= TILE / 2);
            nearest.map(|(_, i)| i).or_else(ample).unwrap_or_else(|| longest(&mut others()))
        };

        let long = longest(&mut (0..count));
        let near = (0..count).filter(|&i| axis(i).len >= SHORT).min_by_key(|&i| axis(i).spacing());
        let mut cols = near.unwrap_or(long);
        let mut rows = rows_for(cols);
        if axis(cols).len * axis(rows).len < SMALL_TILE && axis(long).len >= 4 * SHORT {
            (cols, rows) = (long, rows_for(long));
        }
        let lanes = match (reduces && cols < kept, rows < kept) {
            (true, _) => LanesAre::Cols,
            (false, true) => LanesAre::Rows,
            (false, false) => LanesAre::Tiles,
        };

        let staged = converts || axis(cols).strides[0] != 1;
        let [row_block, col_block] = blocks(axis(rows), axis(cols), lanes, size, reduces, staged);
        let grid = |range: std::ops::Range<usize>| {
            let turn = |i: usize| {
                let (role, block) = match i {
                    _ if i == rows => (Role::Rows, row_block),
                    _ if i == cols => (Role::Cols, col_block),
                    _ => (Role::Outer, 1),
                };
                Loop { axis: *axis(i), role, block, turns: axis(i).len.div_ceil(block) }
            };
            let loops: SmallVec<[Loop; 2]> = range.map(turn).collect();
            Grid { cells: loops.iter().map(|turn| turn.turns).product(), loops }
        };
        Self { groups: grid(0..kept), tiles: grid(kept..count), lanes }
    }
}

/// The least stride of `rows` among the operands that lie along it rather than along `cols`.
fn closer(rows: &Axis, cols: &Axis) -> Option<usize> {
    let strides = rows
        .strides
        .iter()
        .zip(cols.strides)
        .map(|(row, col)| (row.unsigned_abs(), col.unsigned_abs()));
    strides.filter(|&(row, col)| row != 0 && row < col).map(|(row, _)| row).min()
}

/// The rows and columns of a tile.
fn blocks(
    rows: &Axis,
    cols: &Axis,
    lanes: LanesAre,
    size: usize,
    reduces: bool,
    staged: bool,
) -> [usize; 2] {
    // Equal parts, so that the last is not a sliver.
    let cut = |len: usize, most: usize, multiple: usize| match len <= most {
        true => len,
        false => len.div_ceil(len.div_ceil(most)).next_multiple_of(multiple).min(most),
    };
    if closer(rows, cols).is_some() {
        // A transposition: both sides must use the whole of each cache line that they touch.
        let height = cut(rows.len, 64, 16);
        return [height, cut(cols.len, (TILE / 2 / height).max(256), 64)];
    }
    if lanes == LanesAre::Cols {
        let width = cut(cols.len, if staged { RUN_BYTES / 4 } else { RUN_BYTES } / size, 64);
        // An index kernel counts rows in an integer of the element's size.
        let most = if size == 1 { 112 } else { 1024 };
        return [cut(rows.len, (2 * TILE / width).clamp(64, most), 8), width];
    }
    let width = cut(cols.len, if reduces { LONG_ROW } else { TILE }, 64);
    [cut(rows.len, (TILE / width).max(1), 1), width]
}
