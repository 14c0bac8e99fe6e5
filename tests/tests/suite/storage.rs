//! Who shares a buffer with whom, and who may write to it.

use burn::{
    backend::DispatchTensorKind,
    tensor::{Device, Tensor},
};
use burn_aten::{self as aten, Approximate, AttentionOptions, ErrorKind, checked};
use burn_aten_tests::{assert_is, counting, on_every_cpu, on_every_device, scattered, values};

use crate::catalog::{KERNELS, Operator, VIEWS};

/// Where the first element of an `f32` tensor lies, counted in elements.
#[allow(deprecated, reason = "Burn deprecates NdArray")]
fn address<const D: usize>(x: &Tensor<D>) -> usize {
    match x.clone().into_dispatch().kind {
        DispatchTensorKind::Flex(x) => {
            let x = x.float();
            x.bytes().as_ptr().addr() / 4 + x.layout().start_offset()
        }
        #[cfg(feature = "ndarray")]
        DispatchTensorKind::NdArray(x) => match x.float() {
            burn::backend::ndarray::NdArrayTensor::F32(x) => x.view().as_ptr().addr() / 4,
            _ => panic!("not an f32 tensor"),
        },
        _ => panic!("not a tensor on a CPU"),
    }
}

fn sample(device: &Device) -> Tensor<3> {
    scattered([2, 3, 4], device)
}

#[test]
fn views_share_storage() {
    on_every_cpu(|name, device| {
        let source = sample(device);
        let (x, start) = (|| source.clone(), address(&source));
        assert_eq!(address(&aten::slice(x(), 2, 1, None, 2)), start + 1);
        assert_eq!(address(&aten::slice_axes(x(), &[0, 1], &[1, 1], &[2, 3])), start + 16);
        assert_eq!(address::<2>(&aten::select(x(), 0, 1)), start + 12);
        assert_eq!(address(&aten::narrow(x(), 1, 2, 1)), start + 8);
        assert_eq!(address(&aten::flip(x(), &[0, 2])), start + 15);
        assert_eq!(address(&aten::permute(x(), [2, 0, 1])), start);
        assert_eq!(address(&aten::view(x(), [6, 4])), start);
        assert_eq!(address(&aten::reshape(aten::permute(x(), [2, 0, 1]), [4, 6])), start);
        assert_eq!(address::<4>(&aten::unsqueeze(x(), 1)), start);
        assert_eq!(address(&aten::contiguous(x())), start);
        let pieces: Vec<usize> = aten::split(x(), 1, 1).iter().map(address).collect();
        assert_eq!(pieces, [start, start + 4, start + 8]);
        // An NdArray tensor cannot repeat an element.
        assert_eq!(address(&aten::expand(x(), [5, 2, 3, 4])) == start, name == "flex");
    });
}

#[test]
fn attentions_heads_are_joined_without_a_copy() {
    on_every_cpu(|_, device| {
        let heads = || aten::permute(scattered([2, 5, 3, 4], device), [0, 2, 1, 3]);
        let y =
            aten::scaled_dot_product_attention(heads(), heads(), heads(), AttentionOptions::new());
        let start = address(&y);
        assert_eq!(address(&aten::view(aten::permute(y, [0, 2, 1, 3]), [2, 5, 12])), start);
    });
}

#[test]
fn view_refuses_where_reshape_copies() {
    on_every_cpu(|_, device| {
        let x = aten::transpose(sample(device), 1, 2);
        let refusal = checked::view(x.clone(), [24]).unwrap_err();
        assert!(matches!(refusal.kind(), ErrorKind::NotViewable { .. }), "{refusal}");
        assert_ne!(address(&aten::reshape(x.clone(), [24])), address(&x));
    });
}

#[test]
fn the_last_handles_buffer_is_reused() {
    let operators: [(&str, Operator); 4] = [
        ("gelu", |x| aten::gelu(x, Approximate::None)),
        ("softmax", |x| aten::softmax(x, -1)),
        ("log_softmax", |x| aten::log_softmax(x, 0)),
        ("rms_norm", |x| aten::rms_norm(x, [4], None, None)),
    ];
    on_every_cpu(|_, device| {
        for (name, operator) in operators {
            let x = sample(device);
            let (start, want) = (address(&x), values(operator(x.clone())));
            let y = operator(x);
            assert_eq!(address(&y), start, "{name}");
            assert_is(y, [2, 3, 4], &want);
        }
    });
}

#[test]
fn a_fitting_out_holds_the_result() {
    type WithOut = fn(Tensor<3>, Tensor<3>) -> Tensor<3>;
    let operators: [(&str, [usize; 3], WithOut); 4] = [
        ("gelu", [2, 3, 4], |x, out| aten::gelu_out(x, Approximate::Tanh, out)),
        ("glu", [2, 3, 8], |x, out| aten::glu_out(x, -1, out)),
        ("softmax", [2, 3, 4], |x, out| aten::softmax_out(x, 1, out)),
        ("log_softmax", [2, 3, 4], |x, out| aten::log_softmax_out(x, 2, out)),
    ];
    on_every_cpu(|_, device| {
        for (name, shape, operator) in operators {
            let (x, out) = (scattered(shape, device), sample(device));
            let (start, before) = (address(&out), values(out.clone()));
            let want = values(operator(x.clone(), out.clone()));
            assert_eq!(values(out.clone()), before, "{name} wrote to a shared out");
            let y = operator(x.clone(), out);
            assert_eq!(address(&y), start, "{name}");
            assert_is(y, [2, 3, 4], &want);
        }
    });
}

#[test]
fn no_operator_changes_what_another_handle_sees() {
    on_every_device(|_, device| {
        let x = sample(device);
        let before = values(x.clone());
        for (name, operator) in VIEWS.iter().chain(KERNELS) {
            // A view is a handle of its own, which must not pass for the last one.
            values(operator(x.clone()));
            values(operator(aten::narrow(x.clone(), 2, 0, 2)));
            assert_eq!(values(x.clone()), before, "{name}");
        }
    });
}

#[test]
fn a_broadcast_buffer_is_not_written_over() {
    on_every_device(|_, device| {
        let rows = aten::expand(aten::silu(counting([1, 1], device)), [2, 2]);
        assert_is(aten::softmax(rows, 1), [2, 2], &[0.5; 4]);
        let gate = aten::expand(aten::softmax(counting([1], device), 0), [3]);
        let silu_of_one = 1.0 / (1.0 + (-1f64).exp());
        let want = [0.0, silu_of_one, 2.0 * silu_of_one];
        assert_is(aten::swiglu(gate, counting([3], device)), [3], &want);
    });
}
