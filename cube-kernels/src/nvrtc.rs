//! Compiles the kernels' CUDA form to PTX for an H100, with no GPU and no driver.

use std::{collections::HashSet, env};

use burn_aten_ops::{
    DType,
    operator::Call,
    operators::{
        arg_extremum::ArgExtremum,
        copy::RowMajorCopy,
        extrema::{Extrema, Side},
        softmax::{Softmax, SoftmaxForm},
    },
    shape::{DimSet, Layout, View},
};
use burn_aten_samples::{Problem, generate::Rng};
use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts, sys};

use crate::{
    is_ours, offline,
    plan::{Launch, Limits, Plan, Tensor, Traversal},
};

fn ptx(launch: &Launch) -> String {
    // SAFETY: this only loads NVIDIA's compiler library.
    let present = unsafe { sys::is_culib_present() };
    assert!(present, "NVRTC is not on LD_LIBRARY_PATH: docs/gpu-testing.md says how to get it");
    let root = env::var("CUDA_PATH").expect("CUDA_PATH must name the folder with CUDA's include/");
    let options = CompileOptions {
        arch: Some("compute_90"),
        include_paths: vec![format!("{root}/include"), format!("{root}/include/cccl")],
        ..Default::default()
    };
    let compiled = compile_ptx_with_opts(offline::cpp(launch).text, options);
    compiled.unwrap_or_else(|error| panic!("{:?}: {error}", launch.kernel)).to_src()
}

/// Whether an instruction that starts with `prefix` moves 128 bits.
fn moves_128_bits(ptx: &str, prefix: &str) -> bool {
    let forms = ["v4.f32", "v4.u32", "v4.b32", "v2.f64", "v2.u64", "v2.b64"];
    let mut instructions = ptx.split_whitespace().filter(|word| word.starts_with(prefix));
    instructions.any(|instruction| forms.iter().any(|form| instruction.ends_with(form)))
}

fn launches(call: &Call, inputs: &[Tensor]) -> Vec<Launch> {
    Plan::new(call, inputs, &Limits::H100).unwrap().launches
}

/// Compiles a launch on dense inputs, and checks that its accesses are wide and in registers.
fn check_wide(launch: &Launch) {
    let (ptx, Launch { kernel, program, .. }) = (ptx(launch), launch);
    let only_merges = program.traversal == Traversal::Finish && program.outputs == 0;
    let reads_elements = program.inputs > 0 && !only_merges;
    let writes_elements = program.traversal != Traversal::Partial && program.outputs > 0;
    assert!(
        !reads_elements || moves_128_bits(&ptx, "ld.global"),
        "narrow loads: {kernel:?} {program:?}"
    );
    assert!(
        !writes_elements || moves_128_bits(&ptx, "st.global"),
        "narrow stores: {kernel:?} {program:?}"
    );
    assert!(!ptx.contains("st.local"), "an array left the registers: {kernel:?} {program:?}");
}

#[test]
fn every_operator_compiles_and_moves_128_bits_at_a_time() {
    let mut compiled = HashSet::new();
    for dtype in [DType::F32, DType::BF16] {
        let problem = Problem { dtype, ..Problem::plain(&[4096, 4096], &[1]) };
        let mut samples = problem.samples(&mut Rng(0));
        samples.retain(|sample| is_ours(&sample.call));
        if dtype == DType::BF16 {
            // Halves change only the loads and stores, so one sample of each operator will do.
            samples.dedup_by_key(|sample| sample.call.variant());
        }
        for sample in samples {
            let inputs: Vec<_> =
                sample.inputs.iter().map(|x| Tensor::dense(&x.spec.shape, x.spec.dtype)).collect();
            let is_new =
                |launch: &Launch| compiled.insert((launch.kernel.clone(), launch.program, dtype));
            for launch in launches(&sample.call, &inputs).into_iter().filter(is_new) {
                // These reach single elements, or runs that start anywhere.
                let is_scattered =
                    matches!(sample.call, Call::Scatter(_) | Call::Pad(_) | Call::Join(_));
                // Cross entropy's second launch reads only a value or two for each target.
                let is_small = matches!(sample.call, Call::CrossEntropy(_))
                    && launch.program.positions.is_none();
                if is_scattered || is_small {
                    assert!(ptx(&launch).contains("st.global"), "{launch:?}");
                } else {
                    check_wide(&launch);
                }
            }
        }
    }
}

#[test]
fn every_traversal_moves_128_bits_at_a_time() {
    // Resident in the largest cube, streamed, split, across columns, and with 64-bit addresses.
    let walks = [
        ([512, 32_768], 1),
        ([2048, 49_152], 1),
        ([1, 1 << 24], 1),
        ([4096; 2], 0),
        ([2, 1 << 31], 1),
    ];
    for dtype in [DType::F32, DType::F16, DType::F64] {
        for (shape, dim) in walks {
            let (x, dims) = ([Tensor::dense(&shape, dtype)], DimSet::one(dim));
            launches(&Softmax { dim, form: SoftmaxForm::Plain, dtype }.into(), &x)
                .iter()
                .for_each(check_wide);
            launches(&ArgExtremum { dims, side: Side::Min, index: DType::I64 }.into(), &x)
                .iter()
                .for_each(check_wide);
        }
    }
    let flipped = Layout::contiguous(&[1 << 20]).viewed(&View::Flip(DimSet::one(0))).unwrap();
    launches(&RowMajorCopy.into(), &[Tensor { layout: flipped, dtype: DType::F32 }])
        .iter()
        .for_each(check_wide);
}

#[test]
fn the_kernels_without_vectors_compile() {
    for dtype in [DType::F32, DType::U8, DType::I64] {
        let transposed = Tensor { layout: Layout::new(&[512, 512], &[1, 512], 0), dtype };
        assert!(ptx(&launches(&RowMajorCopy.into(), &[transposed])[0]).contains("st.shared"));
        let call = Extrema { dims: DimSet::one(1), side: None, nans_tie: false }.into();
        assert!(
            ptx(&launches(&call, &[Tensor::dense(&[4096, 1001], dtype)])[0]).contains("ld.global")
        );
    }
}
