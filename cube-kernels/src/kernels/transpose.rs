//! A copy whose input and output are dense along different loops.

use cubecl::prelude::*;

use super::{
    buffer::{Buffer, read_element, write_element},
    geometry::{Geometry, this_unit},
    number::Num,
};
use crate::plan::{Program, SLOTS, TILE_SIDE, X, Y};

/// One more than a row of the square, so that a column lies in different banks.
const ROW_PITCH: usize = TILE_SIDE + 1;

/// How far the operand in `slot` has moved at `column` of the output's dense loop and `row` of
/// the input's.
#[cube]
fn moved(geometry: &Geometry, column: usize, row: usize, #[comptime] slot: usize) -> usize {
    column * geometry.reduced.strides[slot] + row * geometry.reduced.strides[SLOTS + slot]
}

/// Each part of a lane is one square. Neighbouring units read along its columns and write along
/// its rows.
#[cube]
pub fn transpose_square(
    inputs: &Sequence<Buffer>,
    outputs: &mut Sequence<Buffer>,
    geometry: &Geometry,
    #[comptime] program: Program,
) {
    let unit = this_unit(geometry, program);
    let last_column = geometry.reduced.lens[0usize] - 1usize;
    let last_row = geometry.reduced.lens[1usize] - 1usize;
    let squares_per_row = last_column / TILE_SIDE + 1usize;
    let left = unit.part % squares_per_row * TILE_SIDE;
    let top = unit.part / squares_per_row * TILE_SIDE;
    let turns = comptime!(TILE_SIDE * TILE_SIDE / program.units);
    let mut square = Shared::<[Num]>::new_slice(TILE_SIDE * ROW_PITCH);

    #[unroll]
    for turn in 0..turns {
        let cell = unit.member + turn * program.units;
        let column = cell / TILE_SIDE;
        let row = cell % TILE_SIDE;
        let from = moved(geometry, min(left + column, last_column), min(top + row, last_row), X);
        square[row * ROW_PITCH + column] =
            read_element::<Num>(inputs, program.binding(X), unit.origins[X] + from);
    }
    sync_cube();
    #[unroll]
    for turn in 0..turns {
        let cell = unit.member + turn * program.units;
        let column = cell % TILE_SIDE;
        let row = cell / TILE_SIDE;
        if unit.active && left + column <= last_column && top + row <= last_row {
            let address = unit.origins[Y] + moved(geometry, left + column, top + row, Y);
            let value = square[row * ROW_PITCH + column];
            write_element::<Num>(outputs, program.binding(Y), address, value);
        }
    }
}
