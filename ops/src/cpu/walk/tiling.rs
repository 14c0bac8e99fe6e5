//! Chooses the two axes that tiles span, and the tiles' size.

use std::cmp::Reverse;

use smallvec::SmallVec;

use crate::shape::{Axes, Axis, MAX_OPERANDS};

/// An axis shorter than this leaves most of a vector empty.
const SHORT: usize = 16;
/// A tile of fewer elements costs more to set up than to gather from a longer axis.
const SMALL_TILE: usize = 256;
/// The elements of an ordinary tile: later passes find it in the first-level cache.
const TILE: usize = 8192;
/// The longest lane that is one tile, so that it is staged once. It fits the second-level cache.
const LONG_ROW: usize = 65536;
/// The side of a tile that is transposed.
const SQUARE: usize = 128;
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
enum Direction {
    Rows,
    Cols,
    Outer,
}

#[derive(Clone, Copy, Debug)]
struct Loop {
    /// See [`Axes::nth`].
    axis: usize,
    direction: Direction,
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
    /// Narrows `region` to its block `index`.
    pub fn narrow(&self, axes: &Axes, mut index: usize, region: &mut Region) {
        for &Loop { axis, direction, block, turns } in &self.loops {
            let axis = axes.nth(axis);
            let turn;
            (index, turn) = if index < turns { (0, index) } else { (index / turns, index % turns) };
            let start = turn * block;
            for (at, stride) in region.at.iter_mut().zip(axis.strides) {
                *at += start as isize * stride;
            }
            let part = Axis { len: block.min(axis.len - start), ..*axis };
            match direction {
                Direction::Rows => region.rows = part,
                Direction::Cols => region.cols = part,
                Direction::Outer => {}
            }
        }
    }
}

/// What the tiling needs to know of a kernel.
#[derive(Clone, Copy)]
pub struct Demands {
    /// The bytes in an element of the type computed in.
    pub size: usize,
    /// Whether it has lanes. Without them, each group is one tile.
    pub reduces: bool,
    /// Whether the input is stored as another type, so that every tile is staged.
    pub converts: bool,
    /// Whether it makes one pass, so that a tile that is not staged need not fit in cache.
    pub one_pass: bool,
}

/// The groups of a loop nest, and the tiles of each.
#[derive(Debug)]
pub struct Tiling {
    pub groups: Grid,
    pub tiles: Grid,
    pub lanes: LanesAre,
}

impl Tiling {
    /// Cuts a non-empty nest.
    pub fn new(axes: &Axes, demands: Demands) -> Self {
        let reduces = demands.reduces;
        let kept = axes.kept.len();
        let count = kept + axes.reduced.len();
        let axis = |i: usize| axes.nth(i);
        let [rows, cols] = directions(axis, count, if reduces { kept } else { 0 });
        let lanes = match (reduces && cols < kept, rows < kept) {
            (true, _) => LanesAre::Cols,
            (false, true) => LanesAre::Rows,
            (false, false) => LanesAre::Tiles,
        };

        let elements = axes.lanes() * axes.steps();
        let [row_block, col_block] = blocks(axis(rows), axis(cols), lanes, elements, demands);
        let grid = |range: std::ops::Range<usize>| {
            let mut grid = Grid { loops: SmallVec::new(), cells: 1 };
            for i in range.filter(|&i| axis(i).len > 1) {
                let (direction, block) = match i {
                    _ if i == rows => (Direction::Rows, row_block),
                    _ if i == cols => (Direction::Cols, col_block),
                    _ => (Direction::Outer, 1),
                };
                let turns = axis(i).len.div_ceil(block);
                grid.loops.push(Loop { axis: i, direction, block, turns });
                grid.cells *= turns;
            }
            grid
        };
        Self { groups: grid(0..kept), tiles: grid(kept..count), lanes }
    }
}

/// Which of `count` axes a tile's rows and columns are. The first `of_lanes` number the lanes, and
/// a tile spans at most one of those.
fn directions<'a>(axis: impl Fn(usize) -> &'a Axis, count: usize, of_lanes: usize) -> [usize; 2] {
    let by_length = |&i: &usize| (Reverse(axis(i).len), axis(i).spacing());
    let with_rows = |cols: usize| {
        if count == 2 {
            return [1 - cols, cols];
        }
        let others = || (0..count).filter(move |&i| i != cols && i.max(cols) >= of_lanes);
        let nearest = others().filter_map(|i| Some((closer(axis(i), axis(cols))?, i))).min();
        let ample = || others().find(|&i| axis(i).len * axis(cols).len >= TILE / 2);
        let rows =
            nearest.map(|(_, i)| i).or_else(ample).or_else(|| others().min_by_key(by_length));
        [rows.expect("neither nest is empty"), cols]
    };
    let long = (0..count).min_by_key(by_length).expect("neither nest is empty");
    let near = (0..count).filter(|&i| axis(i).len >= SHORT).min_by_key(|&i| axis(i).spacing());
    let [rows, cols] = with_rows(near.unwrap_or(long));
    if axis(rows).len * axis(cols).len < SMALL_TILE && axis(long).len >= 4 * SHORT {
        return with_rows(long);
    }
    [rows, cols]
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
    elements: usize,
    demands: Demands,
) -> [usize; 2] {
    // Equal parts, so that the last is not a sliver.
    let cut = |len: usize, most: usize, multiple: usize| match len <= most {
        true => len,
        false => len.div_ceil(len.div_ceil(most)).next_multiple_of(multiple).min(most),
    };
    let staged = demands.converts || cols.strides[0] != 1;
    // Setting up a tile stalls the stream from memory, but threads need several tiles each.
    let largest = match (demands.one_pass, staged) {
        (true, false) => 16 * TILE,
        (true, true) => 4 * TILE,
        (false, _) => TILE,
    };
    let area = (elements / 16).clamp(TILE, largest);
    if closer(rows, cols).is_some() {
        // A transposition: both sides must use the whole of each cache line that they touch.
        let height = cut(rows.len, SQUARE, 16);
        return [height, cut(cols.len, (TILE / 2 / height).max(SQUARE), 64)];
    }
    if lanes == LanesAre::Cols {
        let run = RUN_BYTES / demands.size;
        if rows.len <= 64 {
            // Whole lanes fit.
            return [rows.len, cut(cols.len, (4 * TILE / rows.len).min(run) / 64 * 64, 64)];
        }
        let width = cut(cols.len, if demands.one_pass { run } else { 2 * run }, 64);
        // An index kernel counts rows in an integer of the element's size.
        let most = if demands.size == 1 { 112 } else { 1024 };
        let least = if staged {
            16
        } else if demands.one_pass {
            64
        } else {
            32
        };
        return [
            cut(
                rows.len,
                (if demands.one_pass && !staged { 4 * area } else { area } / width)
                    .clamp(least, most),
                8,
            ),
            width,
        ];
    }
    let width = cut(
        cols.len,
        if demands.reduces && !(demands.one_pass && staged) { LONG_ROW } else { area },
        64,
    );
    [cut(rows.len, (area / width).max(1), 1), width]
}
