//! The layout arithmetic against lists of positions.

use std::collections::HashSet;

use burn_aten_ops::shape::{Axes, Axis, DimSet, Layout, Split, View};
use burn_aten_samples::{
    generate::{Arrangement, Rng},
    host::positions,
};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

/// Any strides at all, overlapping ones included.
fn wild() -> impl Strategy<Value = Layout> {
    vec((1..5usize, -12..13isize), 1..5).prop_map(|dims| {
        let (shape, strides): (Vec<_>, Vec<_>) = dims.into_iter().unzip();
        Layout::new(&shape, &strides, 200)
    })
}

/// What a chain of views makes of a dense tensor.
fn tame(arrange: fn(Arrangement) -> Arrangement) -> impl Strategy<Value = Layout> {
    (vec(1..7usize, 1..5), any::<u64>()).prop_map(move |(shape, seed)| {
        let rng = &mut Rng(seed);
        arrange(rng.pick(&Arrangement::ALL)).layout(&shape, rng)
    })
}

fn layout() -> impl Strategy<Value = Layout> {
    prop_oneof![wild(), tame(|arrangement| arrangement)]
}

/// The positions of a result of `shape`, whose element at an index is `x`'s at `source` of it.
fn gathered(x: &Layout, shape: &[usize], source: impl Fn(&mut Vec<usize>)) -> Vec<usize> {
    let position = |mut flat: usize| {
        let mut index = vec![0; shape.len()];
        for dim in (0..shape.len()).rev() {
            (index[dim], flat) = (flat % shape[dim], flat / shape[dim]);
        }
        source(&mut index);
        let steps = index.iter().zip(&x.strides).map(|(&i, stride)| i as isize * stride);
        x.offset.wrapping_add_signed(steps.sum())
    };
    (0..shape.iter().product::<usize>()).map(position).collect()
}

fn viewed(x: &Layout, view: &View) -> Vec<usize> {
    positions(&x.viewed(view).unwrap())
}

/// Some shape of `len` elements.
fn factors(mut len: usize, rng: &mut Rng) -> Vec<usize> {
    let mut shape = Vec::new();
    for _ in 0..rng.below(4) {
        let divisors: Vec<usize> = (1..=len).filter(|&size| len.is_multiple_of(size)).collect();
        let size = rng.pick(&divisors);
        shape.push(size);
        len /= size;
    }
    shape.push(len);
    shape
}

/// The lengths of the pieces of a vector, once they are seen to cover it in order.
fn piece_lengths(split: Split, size: usize) -> Vec<usize> {
    let x = Layout::contiguous(&[size]);
    let pieces: Vec<Vec<usize>> = split.views(&x.shape).map(|view| viewed(&x, &view)).collect();
    assert_eq!(pieces.concat(), positions(&x));
    pieces.iter().map(Vec::len).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_slice_keeps_what_pythons_would(
        x in layout(),
        dim in 0..4usize,
        bounds in vec(prop_oneof![8 => -8..9i64, 1 => Just(i64::MIN), 1 => Just(i64::MAX)], 2),
        step in prop_oneof![8 => 1..5i64, 1 => Just(i64::MAX)],
    ) {
        let dim = dim % x.shape.len();
        let size = x.shape[dim] as i64;
        let [start, end] = [bounds[0], bounds[1]].map(|at| if at < 0 { at + size } else { at });
        let kept: Vec<i64> = (0..size).filter(|at| (start..end).contains(at)).step_by(step as usize).collect();
        let mut shape = x.shape.clone();
        shape[dim] = kept.len();
        let view = View::slice(&x.shape, dim, Some(bounds[0]), Some(bounds[1]), step).unwrap();
        prop_assert!(view.fits(&x.shape));
        prop_assert_eq!(&view.shape(&x.shape), &shape);
        let want = gathered(&x, &shape, |index| index[dim] = kept[index[dim]] as usize);
        prop_assert_eq!(viewed(&x, &view), want);
    }

    #[test]
    fn a_permutation_reorders_the_index(x in layout(), keys in any::<[u8; 4]>()) {
        let mut dims: Vec<usize> = (0..x.shape.len()).collect();
        dims.sort_by_key(|&dim| keys[dim]);
        let shape: Vec<usize> = dims.iter().map(|&dim| x.shape[dim]).collect();
        let want = gathered(&x, &shape, |index| {
            for (&dim, i) in dims.iter().zip(index.clone()) {
                index[dim] = i;
            }
        });
        prop_assert_eq!(viewed(&x, &View::permute(&x.shape, &dims).unwrap()), want);
    }

    #[test]
    fn a_flip_counts_from_the_end(x in layout(), flipped in any::<[bool; 4]>()) {
        let dims: Vec<usize> = (0..x.shape.len()).filter(|&dim| flipped[dim]).collect();
        let want = gathered(&x, &x.shape, |index| {
            dims.iter().for_each(|&dim| index[dim] = x.shape[dim] - 1 - index[dim]);
        });
        prop_assert_eq!(viewed(&x, &View::flip(&x.shape, &dims).unwrap()), want);
    }

    #[test]
    fn an_expansion_repeats_unit_dims(x in layout(), added in vec(1..4usize, 0..3)) {
        let grown = x.shape.iter().map(|&size| if size == 1 { 3 } else { size });
        let shape: Vec<usize> = added.iter().copied().chain(grown).collect();
        let want = gathered(&x, &shape, |index| {
            *index = index[added.len()..].iter().zip(&x.shape).map(|(i, size)| i % size).collect();
        });
        prop_assert_eq!(viewed(&x, &View::expand(&x.shape, &shape).unwrap()), want);
    }

    #[test]
    fn a_reshape_is_a_view_exactly_when_strides_exist(x in layout(), seed in any::<u64>()) {
        let (shape, want) = (factors(x.len(), &mut Rng(seed)), positions(&x));
        // The only possible stride of a dim is the distance from the first element to its neighbour.
        let mut candidate = Layout { offset: x.offset, ..Layout::contiguous(&shape) };
        for stride in &mut candidate.strides {
            *stride = want.get(*stride as usize).map_or(0, |&at| at as isize - x.offset as isize);
        }
        let possible = positions(&candidate) == want;
        let result = x.viewed(&View::reshape(&x.shape, &shape).unwrap());
        prop_assert_eq!(result.as_ref().map(positions), possible.then_some(want));
        if x.strides.iter().all(|&stride| stride >= 0) {
            prop_assert_eq!(x.check_viewable(&shape).is_ok(), possible);
        }
    }

    #[test]
    fn the_predicates_agree_with_the_positions(x in layout()) {
        let all = positions(&x);
        let (low, high) = (*all.iter().min().unwrap(), *all.iter().max().unwrap());
        prop_assert_eq!(x.reach(), Some(low as i128..=high as i128));
        prop_assert_eq!(x.is_contiguous(), all.windows(2).all(|pair| pair[1] == pair[0] + 1));
        prop_assert!(!x.is_disjoint() || all.iter().collect::<HashSet<_>>().len() == all.len());
    }

    #[test]
    fn views_that_do_not_broadcast_are_proved_disjoint(x in tame(Arrangement::disjoint)) {
        prop_assert!(x.is_disjoint());
    }

    #[test]
    fn merged_loops_pair_the_same_elements(x in layout(), reduced in any::<[bool; 4]>()) {
        let dims: DimSet = (0..x.shape.len()).filter(|&dim| reduced[dim]).collect();
        let result = Layout::contiguous(&dims.collapse(&x.shape));
        let axes = Axes::new(&x.shape, dims, &[&x, &result]);
        prop_assert_eq!((axes.lanes(), axes.steps()), (result.len(), dims.extent(&x.shape)));

        let loops: Vec<&Axis> = axes.kept.iter().chain(&axes.reduced).collect();
        let walk = |slot: usize, offset: usize| positions(&Layout {
            shape: loops.iter().map(|axis| axis.len).collect(),
            strides: loops.iter().map(|axis| axis.strides[slot]).collect(),
            offset,
        });
        let mut got: Vec<_> = walk(0, x.offset).into_iter().zip(walk(1, 0)).collect();
        let targets = gathered(&result, &x.shape, |index| dims.iter().for_each(|dim| index[dim] = 0));
        let mut want: Vec<_> = positions(&x).into_iter().zip(targets).collect();
        got.sort_unstable();
        want.sort_unstable();
        prop_assert_eq!(got, want);
    }

    #[test]
    fn splits_cover_their_dim(size in 1..40usize, count in 1..50usize) {
        let cut = |each: usize| vec![0u8; size].chunks(each).map(<[u8]>::len).collect::<Vec<_>>();
        let lengths = |split: Result<Split, _>| piece_lengths(split.unwrap(), size);
        prop_assert_eq!(lengths(Split::by_size(&[size], count, 0)), cut(count));
        prop_assert_eq!(lengths(Split::into_chunks(&[size], count, -1)), cut(size.div_ceil(count)));

        let mut dealt = vec![0usize; count];
        (0..size).for_each(|card| dealt[card % count] += 1);
        prop_assert_eq!(&lengths(Split::into_sections(&[size], count, 0)), &dealt);
        prop_assert_eq!(&lengths(Split::with_sizes(&[size], &dealt, 0)), &dealt);
        prop_assert!(Split::with_sizes(&[size + 1], &dealt, 0).is_err());
    }
}
