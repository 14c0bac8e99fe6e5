//! Matrix products at sizes that cross the edges of the kernel's tiles.

use burn_aten_ops::{
    DType::{self, BF16, F16, F32, F64},
    operators::matmul::Matmul,
};
use burn_aten_samples::{
    Case,
    generate::{Arrangement, Rng},
};

use crate::harness::{check, check_threads, ordinary};

const TRANSPOSITIONS: [[bool; 2]; 4] = [[false, false], [false, true], [true, false], [true, true]];

/// `[m, k]` times `[k, n]`, for each item of a batch.
#[derive(Clone)]
struct Product {
    batch: Vec<usize>,
    sizes: [usize; 3],
    transposed: [bool; 2],
    /// The result has the first.
    dtypes: [DType; 2],
    arrangements: [Arrangement; 2],
    bias: Option<Vec<usize>>,
    factors: [f64; 2],
}

impl Product {
    fn new(m: usize, k: usize, n: usize) -> Self {
        Self {
            batch: Vec::new(),
            sizes: [m, k, n],
            transposed: [false, true],
            dtypes: [F32; 2],
            arrangements: [Arrangement::Contiguous; 2],
            bias: None,
            factors: [1.0; 2],
        }
    }

    fn case(self) -> Case {
        let Self { sizes: [m, k, n], transposed, dtypes, factors: [alpha, beta], .. } = self;
        let (rng, mut inputs) = (&mut Rng((m + k + n) as u64), Vec::new());
        for (at, mut matrix) in [[m, k], [k, n]].into_iter().enumerate() {
            if transposed[at] {
                matrix.reverse();
            }
            let shape = [&self.batch[..], &matrix[..]].concat();
            inputs.push(ordinary(&shape, dtypes[at], self.arrangements[at], rng));
        }
        inputs
            .extend(self.bias.map(|shape| ordinary(&shape, dtypes[1], self.arrangements[1], rng)));
        Case::new(Matmul { transposed, alpha, beta, dtype: dtypes[0] }, inputs)
    }
}

fn few_rows() -> Vec<Product> {
    let mut products = Vec::new();
    for m in 1..=5 {
        for (at, weight) in [F32, F16, BF16].into_iter().enumerate() {
            for transposed in TRANSPOSITIONS {
                let (k, n) = ([1, 67, 1103][(m + at) % 3], 200 + 39 * m);
                let bias = transposed[0].then(|| vec![n]);
                let dtypes = [F32, weight];
                products.push(Product { transposed, dtypes, bias, ..Product::new(m, k, n) });
            }
        }
    }
    products
}

/// Each number of rows in a group, and each end of a band, of a block and of a tile.
fn some_rows() -> Vec<Product> {
    let dtypes = [[F32; 2], [F32, BF16], [F64; 2], [F32, F16], [F16; 2], [F64, F32]];
    let product = |(at, m): (usize, usize)| {
        let (k, n) = ([32, 33, 95, 130][at % 4], [64, 79, 129, 203, 4353][at % 5]);
        let (bias, factors) = ((at % 3 > 0).then(|| vec![n]), [[1.0; 2], [-0.5, 3.0]][at % 2]);
        let (transposed, dtypes) = ([at % 7 == 0, false], dtypes[at % dtypes.len()]);
        Product { transposed, dtypes, bias, factors, ..Product::new(m, k, n) }
    };
    (5..=18).chain([32, 47, 64, 65]).enumerate().map(product).collect()
}

fn many_rows() -> Vec<Product> {
    let sizes = [
        [17, 1103, 203],
        [70, 67, 203],
        [130, 1, 400],
        [130, 67, 257],
        [300, 35, 333],
        [530, 19, 200],
    ];
    let mut products = vec![Product::new(130, 1130, 211)];
    for [m, k, n] in sizes {
        let dtypes = [[F32; 2], [F32, BF16], [F64; 2], [F16; 2]].into_iter().cycle().skip(m % 4);
        for (transposed, dtypes) in TRANSPOSITIONS.into_iter().zip(dtypes) {
            let bias = transposed[1].then(|| vec![n]);
            products.push(Product { transposed, dtypes, bias, ..Product::new(m, k, n) });
        }
    }
    products
}

fn batches() -> Vec<Product> {
    let batched = |batch: &[usize], [m, k, n]: [usize; 3], arrangement| Product {
        batch: batch.to_vec(),
        arrangements: [Arrangement::Contiguous, arrangement],
        ..Product::new(m, k, n)
    };
    let each = |arrangement| {
        [batched(&[7, 9], [17, 16, 19], arrangement), batched(&[3], [1, 130, 210], arrangement)]
    };
    let large = batched(&[2], [130, 33, 200], Arrangement::Permuted);
    Arrangement::ALL.into_iter().flat_map(each).chain([large]).collect()
}

#[test]
fn few_rows_against_weights_of_each_precision() {
    check(few_rows().into_iter().map(Product::case));
}

#[test]
fn a_long_dot_product_is_shared_out_by_its_terms() {
    let dot =
        |m| Product { bias: Some(vec![3]), factors: [-0.5, 3.0], ..Product::new(m, 70_001, 3) };
    check([1, 3].map(|m| dot(m).case()));
}

#[test]
fn some_rows_against_weights_with_gapless_rows() {
    check(some_rows().into_iter().map(Product::case));
}

#[test]
fn many_rows_in_each_transposition() {
    check(many_rows().into_iter().map(Product::case));
}

#[test]
fn batches_of_any_layout() {
    check(batches().into_iter().map(Product::case));
}

#[test]
fn every_pair_of_layouts() {
    let rng = &mut Rng(0);
    let pairs = Arrangement::ALL.into_iter().flat_map(|a| Arrangement::ALL.map(|b| [a, b]));
    check(pairs.map(|arrangements| {
        let (m, transposed) = (rng.pick(&[1, 4, 17, 130]), rng.pick(&TRANSPOSITIONS));
        let dtypes = [F32, rng.pick(&[F32, F32, F16])];
        Product { arrangements, transposed, dtypes, ..Product::new(m, 21, 205) }.case()
    }));
}

#[test]
fn every_shape_of_bias() {
    check([1, 130].into_iter().flat_map(|m| {
        let shapes = [vec![], vec![1], vec![201], vec![m, 1], vec![m, 201], vec![2, 1, 201]];
        shapes.into_iter().flat_map(move |shape| {
            [[1.0, 1.0], [-0.5, 3.0]].map(|factors| {
                let bias = Some(shape.clone());
                Product { batch: vec![2], bias, factors, ..Product::new(m, 9, 201) }.case()
            })
        })
    }));
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    let large =
        [Product::new(530, 1103, 400), Product::new(1, 1103, 2001), Product::new(1, 70_001, 3)];
    let products = few_rows().into_iter().step_by(5).chain(many_rows()).chain(batches());
    check_threads(products.chain(some_rows()).chain(large).map(Product::case), &[2, 5]);
}
