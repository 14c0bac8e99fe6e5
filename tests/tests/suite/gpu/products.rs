//! The calls that `CubeBackend` composes of Burn's matrix products.

use burn_aten::__private::{AtenBackend, Primitive};
use burn_aten_kernels::is_ours;
use burn_aten_ops::{
    DType,
    operator::Call,
    shape::{Layout, View},
};
use burn_aten_samples::{
    Case, Problem,
    generate::{Arrangement, Rng},
    host::Host,
};
use burn_backend::{BoolStore, DType as BurnDType, Shape};
use burn_cubecl::{CubeBackend, ops::into_data_sync, tensor::CubeTensor};

use super::harness::{LEEWAY, client, gpu, gpu_name};

/// On NVIDIA's tensor cores, Burn rounds the factors of an `f32` product to 11 bits.
fn product_leeway() -> f64 {
    if gpu_name() == "cuda" { 100.0 * LEEWAY } else { LEEWAY }
}

/// `x` with its broadcast dims, and otherwise row-major.
fn upload(x: &Host) -> Primitive<CubeBackend> {
    let (stored, dtype) = match x.dtype {
        DType::Bool => (DType::U32, BurnDType::Bool(BoolStore::U32)),
        DType::F16 => (DType::F16, BurnDType::F16),
        _ => (DType::F32, BurnDType::F32),
    };
    let shape = &x.layout.shape;
    let mut distinct = x.clone();
    distinct.layout.shape = x.layout.broadcast_among((0..shape.len()).collect()).collapse(shape);
    let dense = Host::new(stored, Layout::contiguous(&distinct.layout.shape), distinct.values());

    let handle = client().create_from_slice(dense.bytes());
    let sizes = Shape::from(dense.layout.shape.to_vec());
    let tensor = CubeTensor::new_contiguous(client(), gpu(), sizes, handle, dtype);
    CubeBackend::view(&View::Expand(shape.clone()), Primitive::new(tensor)).unwrap()
}

fn download(x: Primitive<CubeBackend>) -> Host {
    let spec = x.spec();
    let layout = Layout::contiguous(&spec.shape);
    if layout.is_empty() {
        return Host::blank(spec.dtype, layout);
    }
    Host::new(spec.dtype, layout, into_data_sync(x.into_inner()).iter::<f64>())
}

fn cases(problem: Problem) -> impl Iterator<Item = Case> {
    problem.cases(Rng(3)).filter(|case| !is_ours(&case.call))
}

// Burn tunes its product for each new size and layout, which takes seconds. So there are few.
#[test]
fn products_and_attention_follow_their_reference() {
    let plain = |shape: &[usize]| Problem::plain(shape, &[2]);
    let halves =
        Problem { dtype: DType::F16, arrangement: Arrangement::Broadcast, ..plain(&[2, 6, 8]) };
    let halves: Vec<Case> =
        cases(halves).filter(|case| matches!(case.call, Call::Matmul(_))).collect();
    assert!(!halves.is_empty(), "no product is left to Burn's kernels");
    for case in cases(plain(&[2, 6, 8])).chain(halves).chain(cases(plain(&[2, 0, 8]))) {
        let results = CubeBackend::call(&case.call, case.inputs.iter().map(upload).collect(), None);
        let outputs: Vec<_> = results.unwrap().into_iter().map(download).collect();
        if let Err(fault) = case.compare(&outputs, &case.wants(), product_leeway()) {
            panic!("{case}\n    {fault}");
        }
    }
}
