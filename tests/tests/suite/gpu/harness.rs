//! Runs one call on the GPU and on the CPU.

use burn::tensor::{DType as BurnDType, TensorData, f16};
use burn_aten::{
    __private::{
        cpu::{self, Fresh, Input, Produced, Source},
        plan::{Activation, Call, DimSet, Layout, Side, SoftmaxForm},
    },
    registry::DType,
};
use burn_aten_kernels::plan::{Limits, Plan, Tensor};
use burn_cubecl::{CubeDevice, cubecl::client::Client};

pub fn client() -> Client {
    CubeDevice::default().client()
}

pub fn own_limits() -> Limits {
    burn_aten_kernels::limits(&client())
}

/// A device so small that a few thousand elements need every plan, and most grids are folded.
/// Software Vulkan does not advertise its plane operations, but has them.
pub fn tiny_limits(planes: bool) -> Limits {
    let plane = if planes { client().properties().hardware.plane_size_min as usize } else { 1 };
    let grid = [3, 2, 65_535];
    Limits { units: 32, plane, grid, vector: 4, registers: 8, busy_units: 128, ..own_limits() }
}

fn burn_dtype(dtype: DType) -> BurnDType {
    match dtype {
        DType::F64 => BurnDType::F64,
        DType::F32 => BurnDType::F32,
        DType::F16 => BurnDType::F16,
        DType::I64 => BurnDType::I64,
        DType::I32 => BurnDType::I32,
        other => panic!("these tests have no {other}"),
    }
}

/// A strided tensor on the host.
#[derive(Clone)]
pub struct Host {
    data: TensorData,
    tensor: Tensor,
}

impl Host {
    /// `values` are the whole buffer.
    pub fn new(values: Vec<f64>, layout: Layout, dtype: DType) -> Self {
        let len = values.len();
        let data = TensorData::new(values, [len]).convert_dtype(burn_dtype(dtype));
        Self { data, tensor: Tensor { layout, dtype } }
    }

    /// Odd multiples of 1/8 between -2 and 2, so that sums are exact and ties are many.
    pub fn seeded(layout: Layout, dtype: DType, seed: u64) -> Self {
        let len = layout.reach().map_or(1, |reach| *reach.end() as u64 + 1);
        let value = |at: u64| {
            let hash = (at + (seed << 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let step = (hash ^ (hash >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 60;
            step as f64 / 4.0 - 1.875
        };
        Self::new((0..len).map(value).collect(), layout, dtype)
    }

    fn from_fresh(fresh: Fresh) -> Self {
        let (layout, dtype) = (fresh.layout().clone(), fresh.dtype());
        let len = [layout.len()];
        let data = match dtype {
            DType::F64 => TensorData::new(fresh.into_vec::<f64>(), len),
            DType::F32 => TensorData::new(fresh.into_vec::<f32>(), len),
            DType::F16 => TensorData::new(fresh.into_vec::<f16>(), len),
            DType::I64 => TensorData::new(fresh.into_vec::<i64>(), len),
            _ => TensorData::new(fresh.into_vec::<i32>(), len),
        };
        Self { data, tensor: Tensor { layout, dtype } }
    }

    /// The buffer.
    pub fn values(&self) -> Vec<f64> {
        self.data.iter::<f64>().collect()
    }
}

pub fn plan(limits: &Limits, call: &Call, inputs: &[Host]) -> Plan {
    let tensors: Vec<_> = inputs.iter().map(|x| x.tensor.clone()).collect();
    Plan::new(call, &tensors, limits).unwrap()
}

pub fn on_gpu(limits: &Limits, call: &Call, inputs: &[Host]) -> Vec<Host> {
    let client = client();
    let upload = |x: &Host| (client.create_from_slice(x.data.as_bytes()), x.tensor.clone());
    let results =
        burn_aten_kernels::run(&client, limits, call, inputs.iter().map(upload).collect());
    let download = |(handle, tensor): (_, Tensor)| {
        let (len, dtype) = (tensor.layout.len(), burn_dtype(tensor.dtype));
        let bytes = client.read_one(handle).unwrap()[..len * dtype.size()].to_vec();
        Host { data: TensorData::from_bytes_vec(bytes, [len], dtype), tensor }
    };
    results.unwrap().into_iter().map(download).collect()
}

fn on_cpu(call: &Call, inputs: &[Host]) -> Vec<Host> {
    let sources: Vec<_> = inputs
        .iter()
        .map(|x| Input::new(x.data.as_bytes(), x.tensor.dtype, x.tensor.layout.clone()))
        .map(Source::Shared)
        .collect();
    let host = |produced| match produced {
        Produced::Fresh(fresh) => Host::from_fresh(fresh),
        _ => unreachable!("no buffer was given away"),
    };
    cpu::run(call, &sources, None).unwrap().into_iter().map(host).collect()
}

/// Asserts that the GPU gives what the CPU does.
pub fn compare(limits: &Limits, call: &Call, inputs: &[Host]) {
    let (found, expected) = (on_gpu(limits, call, inputs), on_cpu(call, inputs));
    assert_eq!(found.len(), expected.len(), "{call:?}");
    let layout = &inputs[inputs.len() - 1].tensor.layout;
    for (output, (found, expected)) in found.iter().zip(&expected).enumerate() {
        assert_eq!(found.tensor, expected.tensor, "{call:?}");
        let rounding = match found.tensor.dtype {
            DType::F64 => 1e-11,
            DType::F32 => 1e-4,
            DType::F16 => 4e-3,
            _ => 0.0,
        };
        // Other results can cancel to nearly nothing, where only the absolute error is small.
        let (relative, absolute) = match call {
            Call::Extrema { .. } | Call::ArgExtremum { .. } | Call::Copy => (0.0, 0.0),
            Call::Norm { .. } => (rounding, 0.0),
            _ => (rounding, rounding / 20.0),
        };
        for (at, (a, b)) in found.values().into_iter().zip(expected.values()).enumerate() {
            let close = b.is_finite() && (a - b).abs() <= absolute + relative * b.abs();
            assert!(
                close || a == b || (a.is_nan() && b.is_nan()),
                "{call:?} on {layout:?}: element {at} of output {output} is {a}, not {b}"
            );
        }
    }
}

/// Every call that folds dim 1 of the matrix `x`, each with its inputs.
pub fn folds(x: &Host) -> Vec<(Call, Vec<Host>)> {
    let Tensor { ref layout, dtype } = x.tensor;
    let (dim, dims, eps, index) = (1, DimSet::one(1), 1e-5, DType::I32);
    let like = |shape: &[usize], seed| Host::seeded(Layout::contiguous(shape), dtype, seed);
    let (grad, other) = (like(&layout.shape, 11), Host::seeded(layout.clone(), dtype, 12));
    let (lane, weight) = (like(&dims.collapse(&layout.shape), 13), like(&layout.shape[1..], 14));

    let mut calls = Vec::new();
    let mut add = |call, inputs: &[&Host]| {
        calls.push((call, inputs.iter().copied().cloned().collect::<Vec<Host>>()));
    };
    for form in [SoftmaxForm::Plain, SoftmaxForm::Safe, SoftmaxForm::Log] {
        add(Call::Softmax { dim, form, dtype }, &[x]);
    }
    for form in [SoftmaxForm::Plain, SoftmaxForm::Log] {
        add(Call::SoftmaxBackward { dim, form, dtype }, &[&grad, &other]);
    }
    add(Call::RmsNorm { dims, eps }, &[x, &weight]);
    add(Call::RmsNormBackward { dims, eps, weight_grad: true }, &[&grad, x, &weight]);
    add(Call::Sum { dims }, &[&other]);
    add(Call::Extrema { dims, side: None, nans_tie: false }, &[x]);
    for (side, nans_tie) in [(Side::Min, true), (Side::Max, false)] {
        let extrema = Call::Extrema { dims, side: Some(side), nans_tie };
        let values = on_cpu(&extrema, std::slice::from_ref(x)).remove(0);
        add(extrema, &[x]);
        add(Call::ExtremaBackward { dims, nans_tie }, &[&lane, x, &values]);
        add(Call::ArgExtremum { dims, side, index }, &[x]);
    }
    for p in [0.0, 1.0, 2.0, 3.0, 0.5, -1.5, f64::INFINITY, f64::NEG_INFINITY] {
        add(Call::Norm { dims, p, dtype }, &[x]);
        add(Call::NormBackward { dims, p }, &[&lane, x]);
    }
    add(Call::Norm { dims, p: 3.0, dtype }, &[x, &other]);
    calls
}

/// One call of each kind of state: a lead and a sum, an index, and a second sum.
pub fn some_folds(x: &Host) -> Vec<(Call, Vec<Host>)> {
    let mut calls = folds(x);
    calls.retain(|(call, _)| {
        matches!(
            call,
            Call::Softmax { form: SoftmaxForm::Plain, .. }
                | Call::ArgExtremum { side: Side::Max, .. }
                | Call::RmsNormBackward { .. }
        )
    });
    calls
}

/// Every element-wise call on the matrix `x`, whose rows have an even length.
pub fn maps(x: &Host) -> Vec<(Call, Vec<Host>)> {
    let Tensor { ref layout, dtype } = x.tensor;
    let like = |shape: &[usize], seed| Host::seeded(Layout::contiguous(shape), dtype, seed);
    let (grad, up) = (like(&layout.shape, 21), like(&layout.shape, 22));
    let half = like(&[layout.shape[0], layout.shape[1] / 2], 23);
    let mut calls = vec![
        (Call::Glu { dim: 1, dtype }, vec![x.clone()]),
        (Call::GluBackward { dim: 1 }, vec![half, x.clone()]),
        (Call::Activate(Activation::Gelu), vec![x.clone()]),
        (Call::ActivateBackward(Activation::Silu), vec![grad.clone(), x.clone()]),
    ];
    for f in [Activation::Silu, Activation::Gelu, Activation::GeluTanh] {
        calls.push((Call::Gate(f), vec![x.clone(), up.clone()]));
        calls.push((Call::GateBackward(f), vec![grad.clone(), x.clone(), up.clone()]));
    }
    calls
}
