//! How the units that share a lane combine their values.
//!
//! The order of combining is fixed by the plan, so the same input gives the same bits, and every
//! unit of a team gets the same bits. Every unit of the cube must make each call.

use burn_aten_ops::operators::extrema::Side;
use cubecl::prelude::*;

use super::geometry::Unit;
use crate::{
    number::{Bits, Num, fenced, is_float},
    plan::Traversal,
};

/// How many units' values one unit combines between two barriers.
const RADIX: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Combine {
    Add,
    Max,
    Min,
}

/// Where a team's units are in their cube: see [`Launch`](crate::plan::Launch).
#[derive(CubeType)]
struct Places {
    size: u32,
    spacing: u32,
    #[cube(comptime)]
    plane: u32,
    #[cube(comptime)]
    whole_planes: bool,
    #[cube(comptime)]
    alone: bool,
}

/// The units that share a lane, with a place in shared memory for each.
#[derive(CubeType)]
pub struct Team {
    places: Places,
    /// The length of a lane.
    pub extent: usize,
    /// Whether the team has all of its lane, rather than a part or one unit's share.
    #[cube(comptime)]
    has_lane: bool,
    words: Shared<[Bits]>,
    indices: Shared<[usize]>,
}

#[cube]
impl Team {
    /// The unit's team, or if `alone` the unit by itself: each call then gives its argument back.
    pub fn new(unit: &Unit, #[comptime] alone: bool) -> Team {
        let units = comptime!(if alone { 1 } else { unit.program.units });
        Team {
            places: Places {
                size: unit.team as u32,
                spacing: unit.spacing,
                plane: comptime!(unit.program.plane as u32),
                whole_planes: comptime!(unit.program.whole_planes),
                alone,
            },
            extent: unit.geometry.extent,
            has_lane: comptime!(!alone && unit.program.traversal != Traversal::Partial),
            words: Shared::<[Bits]>::new_slice(units),
            indices: Shared::<[usize]>::new_slice(comptime!(if unit.program.positions.is_some() {
                units
            } else {
                1
            })),
        }
    }

    pub fn sum(&mut self, own: Num) -> Num {
        let is_float = is_float().comptime();
        // Otherwise a compiler may fuse the unit's own last product into the first sum with a partner,
        // and the two would round differently.
        let fenced = if comptime!(self.places.alone || !is_float) { own } else { fenced(own) };
        share::<Num, Bits>(fenced, &self.places, &mut self.words, Combine::Add)
    }

    /// The sum of the units' numbers of elements.
    pub fn count(&mut self, own: Num) -> Num {
        if comptime!(self.has_lane) { Num::cast_from(self.extent) } else { self.sum(own) }
    }

    /// The hardware's maximum, whatever that does with NaN.
    pub fn max(&mut self, own: Num) -> Num {
        share::<Num, Bits>(own, &self.places, &mut self.words, Combine::Max)
    }

    pub fn extremum(&mut self, own: Bits, #[comptime] side: Side) -> Bits {
        let how = comptime!(if side == Side::Max { Combine::Max } else { Combine::Min });
        share::<Bits, Bits>(own, &self.places, &mut self.words, how)
    }

    /// Only a task with positions has room for this.
    pub fn least_index(&mut self, own: usize) -> usize {
        share::<usize, usize>(own, &self.places, &mut self.indices, Combine::Min)
    }
}

#[cube]
fn combined<T: Numeric>(a: T, b: T, #[comptime] how: Combine) -> T {
    match how {
        Combine::Add => a + b,
        Combine::Max => max(a, b),
        Combine::Min => min(a, b),
    }
}

/// Combines through shuffles while partners share a plane, and through `room` after that.
#[cube]
fn share<T: Numeric, Word: Numeric>(
    own: T,
    places: &Places,
    room: &mut Shared<[Word]>,
    #[comptime] how: Combine,
) -> T {
    let mut total = own;
    if comptime!(!places.alone) {
        let end = places.spacing * places.size;
        let plane = comptime!(places.plane);
        let mut distance = places.spacing;
        if comptime!(places.whole_planes) {
            #[unroll]
            for power in 0..comptime!(plane.ilog2()) {
                total = combined::<T>(
                    total,
                    plane_shuffle_xor(total, comptime!(1u32 << power).runtime()),
                    how,
                );
            }
            distance = plane;
        } else if comptime!(plane > 1) {
            while distance < min(end, plane.runtime()) {
                total = combined::<T>(total, plane_shuffle_xor(total, distance), how);
                distance *= 2u32;
            }
        }
        while distance < end {
            let reach = min(distance * RADIX, end);
            let first = UNIT_POS - (UNIT_POS & (reach - distance));
            room[UNIT_POS as usize] = Word::reinterpret(total);
            sync_cube();
            total = T::reinterpret(room[first as usize]);
            let mut next = distance;
            while next < reach {
                total = combined::<T>(total, T::reinterpret(room[(first + next) as usize]), how);
                next += distance;
            }
            sync_cube();
            distance = reach;
        }
    }
    total
}
