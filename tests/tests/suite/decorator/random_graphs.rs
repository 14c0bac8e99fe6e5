//! Seeded graphs of the chains and of near misses, on the plain device and on the decorated one.

use burn::{
    prelude::*,
    tensor::{
        DType,
        activation::{gelu_approximate, glu, log_softmax, sigmoid, silu, softmax},
        module::{attention, layer_norm},
    },
};
use burn_aten::{decorator::counters, host::decorate};
use burn_aten_tests::alone;
use rand::{RngExt, SeedableRng, rngs::StdRng};

/// Equal sizes let a chain along the wrong dim, or with a wrong broadcast, keep its shape.
const SHAPE: [usize; 4] = [2, 4, 4, 4];

type T = Tensor<4>;

/// Builds the same graph from the same seed, on any device.
struct Builder {
    rng: StdRng,
    device: Device,
    dtype: DType,
    has_special_values: bool,
    leaves: Vec<T>,
    /// What later steps may use.
    tensors: Vec<T>,
    /// What is read before its chain has ended.
    early: Vec<TensorData>,
}

impl Builder {
    fn one_in(&mut self, count: u32) -> bool {
        self.rng.random_ratio(1, count)
    }

    fn pick<V: Clone>(&mut self, choices: &[V]) -> V {
        choices[self.rng.random_range(0..choices.len())].clone()
    }

    fn leaf(&mut self, shape: [usize; 4]) -> T {
        let len = shape.iter().product();
        let mut values: Vec<f64> = (0..len).map(|_| self.rng.random_range(-2.0..2.0)).collect();
        if self.has_special_values && self.one_in(2) {
            let (at, run) = (self.rng.random_range(0..len), self.pick(&[1, 4]));
            let special = self.pick(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0]);
            values.chunks_mut(run).nth(at / run).unwrap().fill(special);
        }
        let x = T::from_data(TensorData::new(values, shape), (&self.device, self.dtype));
        let x = if self.device.is_autodiff() { x.require_grad() } else { x };
        self.leaves.push(x.clone());
        x
    }

    /// A shape that broadcasts: most often a row.
    fn broadcast_shape(&mut self) -> [usize; 4] {
        self.pick(&[[1, 1, 1, 4], [1, 1, 1, 4], [1, 1, 1, 4], [1, 1, 4, 1], [1, 4, 1, 1], SHAPE])
    }

    fn parameter(&mut self) -> T {
        let shape = self.broadcast_shape();
        self.leaf(shape)
    }

    /// Some hide whole rows.
    fn mask(&mut self) -> Tensor<4, Bool> {
        let shape = self.broadcast_shape();
        let hidden: Vec<bool> = (0..shape.iter().product()).map(|_| self.one_in(3)).collect();
        Tensor::from_data(TensorData::new(hidden, shape), &self.device)
    }

    fn any(&mut self) -> T {
        let at = self.rng.random_range(0..self.tensors.len());
        self.tensors[at].clone()
    }

    /// `right`, or now and then `wrong`.
    fn mostly<V>(&mut self, right: V, wrong: V) -> V {
        if self.one_in(8) { wrong } else { right }
    }

    /// `x`, or now and then another tensor.
    fn same(&mut self, x: &T) -> T {
        let other = self.any();
        self.mostly(x.clone(), other)
    }

    /// An intermediate result, which now and then is read at once or used again later.
    fn part(&mut self, x: T) -> T {
        if self.one_in(12) {
            self.early.push(x.to_data());
        } else if self.one_in(12) {
            self.tensors.push(x.clone().expand(SHAPE).tanh());
        }
        x
    }

    fn logits(&mut self, x: T) -> T {
        let mut x = match self.rng.random_range(0..3) {
            0 => x / 2.0,
            1 => x * self.pick(&[0.25, -1.0]),
            _ => x,
        };
        for _ in 0..self.rng.random_range(0..3) {
            let fill = if self.has_special_values { f64::NEG_INFINITY } else { -1e4 };
            x = self.part(x).mask_fill(self.mask(), self.mostly(fill, -1.0));
        }
        self.part(x)
    }

    fn step(&mut self) -> T {
        let (x, dim) = (self.any(), self.pick(&[3usize, 3, 3, 2, 1]));
        let other_dim = self.mostly(dim, 1 + dim % 3);
        match self.rng.random_range(0..14) {
            0 => softmax(self.logits(x), dim),
            1 => log_softmax(self.logits(x), dim).clamp_min(-30.0),
            2 => {
                let top = self.same(&x).detach().max_dim(other_dim);
                let e = self.part(x - top).exp();
                let sum = self.part(e.clone()).sum_dim(dim);
                e / self.part(sum)
            }
            3 => {
                let squares = x.clone() * self.mostly(x.clone(), x.clone() * 2.0);
                let root = (self.part(squares).mean_dim(dim) + self.pick(&[1e-2, 0.5])).sqrt();
                let normalized = self.same(&x) / self.part(root);
                self.part(normalized) * self.parameter()
            }
            4 => {
                let mean = self.same(&x).mean_dim(other_dim);
                let centered = self.part(x - mean);
                let root = (centered.clone().square().mean_dim(dim) + 0.01).sqrt();
                self.part(centered / root) * self.parameter() + self.parameter()
            }
            5 => {
                let [weight, bias] = [(); 2].map(|()| self.leaf([1, 1, 1, 4]).reshape([4]));
                layer_norm(x, weight, Some(bias), 0.01)
            }
            6 => {
                let gate = sigmoid(self.same(&x));
                let product = x * self.part(gate);
                self.part(product) * if self.one_in(3) { self.parameter() } else { self.any() }
            }
            7 => {
                let cubic = x.clone().powf_scalar(3.0) * self.mostly(0.044715, 0.05);
                let scale = self.mostly((2.0 / std::f64::consts::PI).sqrt(), 0.8);
                let inner = (self.same(&x) + cubic) * scale;
                let inner = self.part(inner);
                x * (inner.tanh() + self.mostly(1.0, 1.5)) * self.mostly(0.5, 0.25)
            }
            8 => glu(Tensor::cat(vec![silu(x.clone()), gelu_approximate(x)], dim), dim),
            9 => {
                let p = self.pick(&[1.0, 2.0, 2.5, 3.0, 4.0]);
                let powers = match p {
                    2.0 => x.clone().square(),
                    4.0 => x.clone().powi_scalar(4),
                    _ => x.clone().abs().powf_scalar(p),
                };
                let sum = self.part(powers).sum_dim(dim);
                let root = self.mostly(1.0 / p, 0.3);
                x / (if root == 0.5 { sum.sqrt() } else { sum.powf_scalar(root) } + 1.0)
            }
            10 => {
                let mut shape = SHAPE;
                shape[other_dim] = self.mostly(1, 4);
                let classes = (0..shape.iter().product()).map(|_| self.rng.random_range(0..4));
                let classes = TensorData::new(classes.collect::<Vec<i32>>(), shape);
                let logs = self.part(log_softmax(x.clone(), dim));
                x + logs.gather(other_dim, Tensor::from_data(classes, &self.device)) * 0.25
            }
            11 => {
                let shape = self.pick(&[[1, 1, 4, 4], SHAPE]);
                let product = x.matmul(self.leaf(shape));
                (self.part(product) + self.parameter()).tanh()
            }
            12 => {
                let shared = self.leaf([2, 1, 4, 4]);
                let key = self.any();
                let scores = x.matmul(self.mostly(key, shared).transpose());
                let weights = softmax(self.logits(scores), self.mostly(3, 2));
                self.part(weights).matmul(self.any())
            }
            _ => {
                let mask = self.one_in(2).then(|| self.mask().expand(SHAPE));
                attention(x, self.any(), self.any(), mask, None, Default::default())
            }
        }
    }
}

/// Every result of the graph of `seed`, and then every gradient.
fn run(seed: u64, device: Device) -> Vec<TensorData> {
    let device = match seed % 3 {
        0 => device,
        1 => device.autodiff(),
        _ => device.autodiff().gradient_checkpointing(),
    };
    let (leaves, tensors, early) = Default::default();
    let (rng, has_special_values) = (StdRng::seed_from_u64(seed), seed % 4 == 3);
    let dtype = if seed.is_multiple_of(5) { DType::F32 } else { DType::F64 };
    let mut graph = Builder { rng, device, dtype, has_special_values, leaves, tensors, early };
    graph.tensors = vec![graph.leaf(SHAPE), graph.leaf(SHAPE)];
    // Through many steps a NaN would reach every element, and hide any fault.
    for _ in 0..if has_special_values { 1 } else { 4 } {
        let y = graph.step();
        graph.tensors.push(y);
    }

    let Builder { device, leaves, tensors, mut early, mut rng, .. } = graph;
    let mut weighted = |y: &T| {
        let weights: Vec<f64> = (0..128).map(|_| rng.random_range(-1.0..1.0)).collect();
        (y.clone() * T::from_data(TensorData::new(weights, SHAPE), (&device, dtype))).sum()
    };
    let loss = tensors.iter().map(&mut weighted).reduce(|a, b| a + b).unwrap();
    let gradients = device.is_autodiff().then(|| loss.backward());
    early.extend(tensors.into_iter().map(Tensor::into_data));
    let gradients = gradients.iter().flat_map(|all| leaves.iter().filter_map(|x| x.grad(all)));
    early.into_iter().chain(gradients.map(Tensor::into_data)).collect()
}

/// `BURN_ATEN_GRAPHS` sets how many graphs there are.
#[test]
fn random_graphs_give_what_the_plain_device_gives() {
    let count = std::env::var("BURN_ATEN_GRAPHS").map_or(300, |count| count.parse().unwrap());
    alone(|| {
        let decorated = decorate(&Device::flex()).unwrap().device();
        for seed in 0..count {
            let (expected, found) = (run(seed, Device::flex()), run(seed, decorated.clone()));
            assert_eq!(found.len(), expected.len(), "seed {seed}");
            for (result, (found, expected)) in found.iter().zip(&expected).enumerate() {
                assert_eq!(found.shape(), expected.shape(), "seed {seed}, result {result}");
                let tolerance = if expected.dtype() == DType::F64 { 1e-6 } else { 2e-3 };
                let size = expected
                    .iter::<f64>()
                    .filter(|x| x.is_finite())
                    .fold(1.0, |a, b| b.abs().max(a));
                for (at, (a, b)) in found.iter::<f64>().zip(expected.iter::<f64>()).enumerate() {
                    // Another order of terms may turn an infinity into NaN.
                    let agree =
                        (a - b).abs() <= tolerance * size || !(a.is_finite() || b.is_finite());
                    assert!(agree, "seed {seed}, result {result}: element {at} is {a}, not {b}");
                }
            }
        }
        // The graphs must reach the rules, and must miss them too.
        let calls = counters();
        for rule in [
            "attention",
            "softmax",
            "log_softmax",
            "cross_entropy",
            "rms_norm",
            "layer_norm",
            "vector_norm",
            "glu",
            "silu",
            "gelu_tanh",
            "linear",
        ] {
            let backward = calls.matched(&format!("{rule}_backward"));
            assert!(calls.matched(rule) > 0 && backward > 0, "{rule}:\n{calls}");
        }
        assert!(calls.forwarded("float_exp") > 0 && calls.forwarded("float_sqrt") > 0, "{calls}");
    });
}
