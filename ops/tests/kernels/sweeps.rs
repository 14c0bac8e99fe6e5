//! Every kernel against the reference, across dtypes, layouts, values and lengths.

use burn_aten_samples::{
    Case, Problem,
    generate::{Arrangement, FLOATS, Fill, OTHERS, Rng},
};

use crate::harness::{check, check_threads};

type Geometry = (&'static [usize], &'static [usize]);

/// Shapes, and the dims to work along.
pub const SMALL: [Geometry; 10] = [
    (&[1], &[0]),
    (&[3, 37], &[1]),
    (&[37, 3], &[0]),
    (&[5, 70], &[0]),
    (&[70, 4], &[1]),
    (&[19, 1], &[1]),
    (&[2, 5, 19], &[1]),
    (&[3, 4, 17], &[0, 2]),
    (&[4, 3, 9], &[0, 1, 2]),
    (&[2, 3, 2, 3, 2, 1, 3], &[1, 4]),
];

/// Past the size at which threads start.
const LARGE: [Geometry; 7] = [
    (&[540_001], &[0]),
    (&[2, 270_001], &[1]),
    (&[135_001, 4], &[1]),
    (&[180_001, 3], &[0]),
    (&[3, 180_001], &[0]),
    (&[701, 769], &[0]),
    (&[41, 67, 197], &[0, 2]),
];

/// Both sides of each power of two, which is where vectors, blocks and chunks end.
fn lengths() -> Vec<usize> {
    let mut lengths: Vec<usize> =
        (1..=17).flat_map(|power| (1 << power) - 1..=(1 << power) + 1).collect();
    lengths.dedup();
    lengths
}

fn all_samples(problems: Vec<Problem>) -> impl Iterator<Item = Case> {
    (0..).zip(problems).flat_map(|(seed, problem)| problem.cases(Rng(seed)))
}

/// One sample of each kind of call, and a new problem for each.
pub fn each_kind(
    mut problem: impl FnMut(&mut Rng) -> Problem,
    seed: u64,
) -> impl Iterator<Item = Case> {
    let mut rng = Rng(seed);
    let mut kinds: Vec<_> =
        problem(&mut rng).samples(&mut rng).iter().map(|sample| sample.call.name()).collect();
    kinds.sort_unstable();
    kinds.dedup();
    kinds.into_iter().map(move |kind| {
        let problem = problem(&mut rng);
        let mut samples = problem.samples(&mut rng);
        samples.retain(|sample| sample.call.name() == kind);
        problem.case(rng.pick(&samples), None, &mut rng)
    })
}

fn large(seed: u64) -> impl Iterator<Item = Case> {
    (seed..).zip(LARGE).flat_map(|(seed, (shape, dims))| {
        let problem = move |rng: &mut Rng| {
            let mut problem = Problem::random(shape, dims, rng);
            if rng.one_in(2) {
                problem.arrangement = Arrangement::Contiguous;
            }
            problem
        };
        each_kind(problem, seed)
    })
}

#[test]
fn every_float_dtype_layout_and_fill() {
    let mut problems = Vec::new();
    for (shape, dims) in SMALL {
        for dtype in FLOATS {
            for arrangement in Arrangement::ALL {
                let plain = Problem::plain(shape, dims);
                let problem = |fill| Problem { dtype, arrangement, fill, ..plain.clone() };
                problems.extend(Fill::ALL.map(problem));
            }
        }
    }
    check(all_samples(problems));
}

#[test]
fn every_integer_dtype_and_bool() {
    let (mut rng, mut problems) = (Rng(1), Vec::new());
    for dtype in OTHERS {
        let mut add = |shape: &[usize], dims: &[usize], arrangement| {
            let fill = rng.pick(&[Fill::Ordinary, Fill::Ties]);
            problems.push(Problem { dtype, arrangement, fill, ..Problem::plain(shape, dims) });
        };
        for arrangement in Arrangement::ALL {
            SMALL.into_iter().for_each(|(shape, dims)| add(shape, dims, arrangement));
        }
        for len in lengths().into_iter().filter(|&len| len < 1100).chain([70_001]) {
            add(&[2, len], &[1], Arrangement::Contiguous);
            add(&[len, 3], &[0], Arrangement::Contiguous);
            add(&[3, len], &[0], Arrangement::Contiguous);
        }
        add(&[540_001], &[0], Arrangement::Contiguous);
    }
    check(all_samples(problems));
}

#[test]
fn inputs_of_different_dtypes_and_layouts() {
    let mut rng = Rng(2);
    let problem = |_| {
        let (shape, dims) = rng.pick(&SMALL);
        let fill = rng.pick(&[Fill::Ordinary, Fill::Ties, Fill::Special]);
        Problem { mixed: true, fill, ..Problem::random(shape, dims, &mut rng) }
    };
    check(all_samples((0..300).map(problem).collect()));
}

#[test]
fn empty_tensors() {
    let geometries: [Geometry; 5] =
        [(&[0], &[0]), (&[3, 0], &[1]), (&[3, 0], &[0]), (&[0, 3], &[1]), (&[2, 0, 3], &[0, 2])];
    let problems = geometries.into_iter().flat_map(|(shape, dims)| {
        FLOATS
            .into_iter()
            .chain(OTHERS)
            .map(move |dtype| Problem { dtype, ..Problem::plain(shape, dims) })
    });
    check(all_samples(problems.collect()));
}

#[test]
fn contiguous_rows_of_every_length() {
    let row = |len: usize| Problem::plain(&[if len < 4000 { 3 } else { 1 }, len], &[1]);
    check(all_samples(lengths().into_iter().map(row).collect()));
}

#[test]
fn every_length_along_and_across_lanes() {
    let cases = lengths().into_iter().flat_map(|len| {
        let problem = move |rng: &mut Rng| {
            let other = if len < 300 { rng.pick(&[2, 5, 17, 67]) } else { 2 };
            let shape = rng.pick(&[[len, other], [other, len]]);
            Problem::random(&shape, &[rng.below(2)], rng)
        };
        let rounds = (20_000 / len).clamp(1, 24);
        (0..rounds).flat_map(move |round| each_kind(problem, (len * 100 + round) as u64))
    });
    check(cases);
}

#[test]
fn large_tensors() {
    check(large(0));
}

#[test]
fn one_thread_and_three_give_the_same_bits() {
    check_threads(large(100), &[3]);
}
