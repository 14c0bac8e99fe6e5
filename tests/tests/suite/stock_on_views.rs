//! What Burn's operators make of our views: the same as of a plain tensor with the same values.
//!
//! A `Tensor` cannot reach a GPU without fusion, so this calls the backends themselves.
//! `BURN_ATEN_VIEWS=100..400` tries the views of other seeds.

use std::{env, ops::Range};

use burn::{
    backend::{
        Backend, DeviceOps, DispatchDevice, Flex, TensorMetadata, read_sync,
        tensor::{FloatTensor, IntTensor},
    },
    tensor::{BoolDType, DType, Shape, Slice, TensorData},
};
use burn_aten::__private::{
    AtenBackend, Primitive,
    operator::Call,
    operators::{
        activation::{Activate, Activation},
        copy::RowMajorCopy,
    },
    shape::View,
};
use burn_aten_cli::device::is_local_cpu;
use burn_aten_tests::on_every_device;
use rand::{
    RngExt, SeedableRng,
    rngs::StdRng,
    seq::{IndexedRandom, SliceRandom},
};

/// A fresh tensor of `shape`, and what we make of it.
#[derive(Debug)]
struct Recipe {
    shape: Vec<usize>,
    steps: Vec<Step>,
}

#[derive(Debug)]
enum Step {
    View(View),
    /// An element-wise result keeps its input's order of dims.
    Silu,
}

impl Recipe {
    fn new(shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), steps: Vec::new() }
    }

    fn result_shape(&self) -> Vec<usize> {
        self.steps.iter().fold(self.shape.clone(), |shape, step| match step {
            Step::View(view) => view.shape(&shape).to_vec(),
            Step::Silu => shape,
        })
    }

    fn then<E: std::fmt::Debug>(mut self, view: impl FnOnce(&[usize]) -> Result<View, E>) -> Self {
        self.steps.push(Step::View(view(&self.result_shape()).unwrap()));
        self
    }

    /// The sizes lie on and around the widths of vectors.
    fn random(seed: u64) -> Self {
        let rng = &mut StdRng::seed_from_u64(seed);
        let size = |rng: &mut StdRng| *[1, 1, 2, 3, 4, 4, 6, 8, 8, 10, 12].choose(rng).unwrap();
        let shape: Vec<usize> = (0..rng.random_range(2..=4)).map(|_| size(rng)).collect();
        let mut recipe = Self::new(&shape);
        for _ in 0..rng.random_range(1..=3) {
            let mut shape = recipe.result_shape();
            let (rank, dim) = (shape.len(), rng.random_range(0..shape.len()));
            let length = size(rng).min(shape[dim]);
            let start = *[0, 0, shape[dim] - length].choose(rng).unwrap();
            let view = match rng.random_range(0..12) {
                0..3 => View::narrow(&shape, dim, start, length),
                3..6 => {
                    let mut order: Vec<usize> = (0..rank).collect();
                    order.shuffle(rng);
                    View::permute(&shape, &order)
                }
                6 | 7 => {
                    if rank < 4 && shape[dim] > 1 {
                        recipe = recipe.then(|shape| View::unsqueeze(shape, dim));
                        shape.insert(dim, 1);
                    }
                    let old = shape.clone();
                    shape[dim] = if old[dim] == 1 { size(rng) } else { old[dim] };
                    View::expand(&old, &shape)
                }
                8 if rank < 4 => View::unsqueeze(&shape, rng.random_range(0..=rank)),
                8 | 9 => View::flatten(&shape, dim, (dim + 1).min(rank - 1)),
                10 if rng.random() => View::slice(&shape, dim, None, None, 2),
                10 => View::flip(&shape, &[dim]),
                _ => {
                    recipe.steps.push(Step::Silu);
                    continue;
                }
            };
            recipe = recipe.then(|_| view);
        }
        recipe
    }

    fn make<B: AtenBackend>(&self, device: &B::Device) -> FloatTensor<B> {
        let start = Primitive::<B>::Float(scattered::<B>(&self.shape, device));
        float(self.steps.iter().fold(start, |x, step| match step {
            Step::View(view) => B::view(view, x).unwrap(),
            Step::Silu => call(&Activate(Activation::Silu).into(), x),
        }))
    }
}

fn call<B: AtenBackend>(call: &Call, x: Primitive<B>) -> Primitive<B> {
    B::call(call, vec![x], None).unwrap().remove(0)
}

fn float<B: Backend>(x: Primitive<B>) -> FloatTensor<B> {
    let Primitive::Float(x) = x else { panic!("not a float tensor") };
    x
}

fn scattered<B: Backend>(shape: &[usize], device: &B::Device) -> FloatTensor<B> {
    let value = |at: usize| (at * 37 % 101) as f32 / 16.0 - 3.0;
    let values: Vec<f32> = (0..shape.iter().product::<usize>()).map(value).collect();
    B::float_from_data(TensorData::new(values, shape.to_vec()), device)
}

/// Positions below `size`, in no order.
fn indices<B: Backend>(shape: &[usize], size: usize, device: &B::Device) -> IntTensor<B> {
    let values = (0..shape.iter().product::<usize>()).map(|at| ((at * 7 + 1) % size) as i32);
    B::int_from_data(TensorData::new(values.collect::<Vec<_>>(), shape.to_vec()), device)
}

type Operator<B> = (&'static str, fn(FloatTensor<B>) -> FloatTensor<B>);

fn operators<B: Backend>() -> Vec<Operator<B>> {
    fn last(x: &impl TensorMetadata) -> usize {
        x.rank() - 1
    }
    fn along_last<B: Backend>(
        operator: impl Fn(FloatTensor<B>, usize) -> FloatTensor<B>,
        x: FloatTensor<B>,
    ) -> FloatTensor<B> {
        let dim = last(&x);
        operator(x, dim)
    }
    fn like<B: Backend>(x: &FloatTensor<B>) -> FloatTensor<B> {
        scattered::<B>(&x.shape(), &x.device())
    }
    fn row<B: Backend>(x: &FloatTensor<B>) -> FloatTensor<B> {
        scattered::<B>(&[x.shape()[last(x)]], &x.device())
    }
    fn affine<B: Backend>(x: FloatTensor<B>) -> FloatTensor<B> {
        B::float_add_scalar(B::float_mul_scalar(x, 2.0.into()), 1.0.into())
    }
    fn variance<B: Backend>(x: FloatTensor<B>, dim: usize) -> FloatTensor<B> {
        let centred = B::float_sub(x.clone(), B::float_mean_dim(x, dim));
        let squares = B::float_mul(centred.clone(), centred);
        B::float_div_scalar(B::float_sum_dim(squares, dim), 3.0.into())
    }
    vec![
        ("into_data", |x| x),
        ("2 x + 1", affine::<B>),
        ("exp", B::float_exp),
        ("plain + 2 x + 1", |x| B::float_add(like::<B>(&x), affine::<B>(x))),
        ("mask_where", |x| {
            let bools: BoolDType = x.device().defaults().bool_dtype;
            let mask = B::float_greater_elem(x.clone(), 0.0.into(), bools);
            B::float_mask_where(like::<B>(&x), mask, x)
        }),
        ("sum", B::float_sum),
        ("sum_dim", |x| B::float_sum_dim(affine::<B>(x), 0)),
        ("sum_dim of each dim", |x| {
            let sums = (0..x.rank()).map(|dim| B::float_sum_dim(x.clone(), dim));
            sums.fold(like::<B>(&x), B::float_add)
        }),
        ("max_dim", |x| along_last::<B>(B::float_max_dim, x)),
        ("x (sum_dim + 1)", |x| B::float_mul(x.clone(), affine::<B>(B::float_sum_dim(x, 0)))),
        ("var of columns", |x| variance::<B>(x, 0)),
        ("var of rows", |x| along_last::<B>(variance::<B>, x)),
        ("layer_norm", |x| {
            let (weight, bias) = (row::<B>(&x), row::<B>(&x));
            B::layer_norm(x, weight, Some(bias), 1.0)
        }),
        ("softmax", |x| along_last::<B>(B::softmax, x)),
        ("cumsum", |x| along_last::<B>(B::float_cumsum, x)),
        ("matmul", |x| {
            let mut shape = vec![1; x.rank().max(2) - 2];
            shape.extend([x.shape()[last(&x)], 4]);
            let weight = scattered::<B>(&shape, &x.device());
            if x.rank() < 2 { x } else { affine::<B>(B::float_matmul(x, weight)) }
        }),
        ("reshape", |x| {
            let shape = Shape::from([x.shape().num_elements()]);
            affine::<B>(B::float_reshape(x, shape))
        }),
        ("unsqueeze", |x| {
            let shape = Shape::from([&[1], &x.shape()[..]].concat());
            affine::<B>(B::float_reshape(x, shape))
        }),
        ("swap_dims", |x| affine::<B>(along_last::<B>(|x, dim| B::float_swap_dims(x, 0, dim), x))),
        ("slice", |x| {
            let half = |&size: &usize| Slice::from(size / 2..size);
            let slices: Vec<Slice> = x.shape().iter().take(1).map(half).collect();
            affine::<B>(B::float_slice(x, &slices))
        }),
        ("slice_assign", |x| {
            let first: Vec<Slice> = vec![Slice::from(0..1); x.rank()];
            let value = scattered::<B>(&vec![1; x.rank()], &x.device());
            B::float_slice_assign(x, &first, value)
        }),
        ("flip", |x| B::float_flip(x, &[0])),
        ("cat", |x| affine::<B>(B::float_cat(vec![like::<B>(&x), x], 0))),
        ("repeat_dim", |x| B::float_repeat_dim(x, 0, 2)),
        ("select", |x| {
            let at = indices::<B>(&[3], x.shape()[0], &x.device());
            affine::<B>(B::float_select(x, 0, at))
        }),
        ("gather", |x| {
            let at = indices::<B>(&x.shape(), x.shape()[last(&x)], &x.device());
            affine::<B>(B::float_gather(last(&x), x, at))
        }),
    ]
}

fn recipes(seeds: u64) -> Vec<Recipe> {
    if let Ok(range) = env::var("BURN_ATEN_VIEWS") {
        let (first, end) = range.split_once("..").expect("BURN_ATEN_VIEWS is FIRST..END");
        let seeds: Range<u64> = first.parse().unwrap()..end.parse().unwrap();
        return seeds.map(Recipe::random).collect();
    }
    let narrowed = |shape: &[usize], dim: usize, length: usize| {
        Recipe::new(shape).then(|shape| View::narrow(shape, dim, 0, length))
    };
    let known = [
        // A length that 4 divides, in rows whose stride it does not.
        narrowed(&[2, 6], 1, 4),
        // A dim of size 1 next to the dim of stride 1.
        Recipe::new(&[8, 8]).then(View::t).then(|shape| View::unsqueeze(shape, 1)),
        // Orders of dims that agree with the row-major one only further out.
        Recipe::new(&[2, 4, 6, 8]).then(|shape| View::transpose(shape, 2, 3)),
        Recipe::new(&[8, 4, 6])
            .then(|shape| View::transpose(shape, 0, 2))
            .then(|shape| View::unsqueeze(shape, 3)),
        // Repeats that make up for the gaps.
        narrowed(&[8, 12, 1], 1, 4).then(|shape| View::expand(shape, &[8, 4, 3])),
    ];
    known.into_iter().chain((0..seeds).map(Recipe::random)).collect()
}

/// One line for each operator that reads one of the views otherwise than its values.
fn misreadings<B: AtenBackend>(device: &B::Device, seeds: u64) -> Vec<String> {
    let read = |x| read_sync(B::float_into_data(x)).unwrap().convert_dtype(DType::F32);
    let mut faults = Vec::new();
    for recipe in recipes(seeds) {
        // Our copy reads any layout, which the cases from PyTorch show.
        let values = read(float(call(
            &RowMajorCopy.into(),
            Primitive::<B>::Float(recipe.make::<B>(device)),
        )));
        for (name, operator) in operators::<B>() {
            let expected = read(operator(B::float_from_data(values.clone(), device)));
            let found = read(operator(recipe.make::<B>(device)));
            let close = |(a, b): (f32, f32)| (a - b).abs() <= 1e-3 * (1.0 + b.abs());
            let same = found.iter::<f32>().zip(expected.iter::<f32>()).all(close);
            if !same || found.shape() != expected.shape() {
                faults.push(format!("{name} of {recipe:?}"));
            }
        }
    }
    faults
}

#[test]
#[allow(deprecated, reason = "Burn deprecates NdArray")]
fn burn_reads_our_views_as_it_reads_their_values() {
    on_every_device(|name, device| {
        // A GPU compiles and tunes kernels for each new layout.
        let seeds = match name {
            _ if is_local_cpu(name) => 300,
            "decorated" => 12,
            _ => 4,
        };
        let faults = match device.as_dispatch() {
            DispatchDevice::Flex(device) => misreadings::<Flex>(device, seeds),
            #[cfg(feature = "ndarray")]
            DispatchDevice::NdArray(device) => misreadings::<burn::backend::NdArray>(device, seeds),
            #[cfg(feature = "remote")]
            DispatchDevice::Remote(device) => misreadings::<burn::backend::Remote>(device, seeds),
            #[cfg(feature = "gpu")]
            DispatchDevice::Cube(device) => {
                let unfused = misreadings::<burn_cubecl::CubeBackend>(device, seeds);
                let unfused = unfused.into_iter().map(|fault| format!("unfused {fault}"));
                unfused.chain(misreadings::<burn::backend::Cube>(device, seeds)).collect()
            }
            other => panic!("no backend is listed for {other:?}"),
        };
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    });
}
