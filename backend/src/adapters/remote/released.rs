//! The bytes that a client of release 861abcb sends. They must never change.

use burn_aten_ops::{
    DType,
    plan::{Activation::*, Call, DimSet, Side, SoftmaxForm::*, Span, Spans, View},
};
use burn_ir::ScalarIr;
use smallvec::smallvec;

use super::{CUSTOM_OP, Work, decode, encode};

fn recorded() -> Vec<(Work, &'static [u8])> {
    let (dim, dims, eps): (usize, DimSet, f64) = (2, [1, 15].into_iter().collect(), 1e-5);
    let spans: Spans = smallvec![Span { start: 1, len: 300, step: 2 }];
    let calls: [(Call, &[u8]); 21] = [
        (Call::Activate(Gelu), b"\x81\xa4Call\x81\xa8Activate\xa4Gelu"),
        (Call::ActivateBackward(GeluTanh), b"\x81\xa4Call\x81\xb0ActivateBackward\xa8GeluTanh"),
        (Call::Gate(Silu), b"\x81\xa4Call\x81\xa4Gate\xa4Silu"),
        (Call::GateBackward(Sigmoid), b"\x81\xa4Call\x81\xacGateBackward\xa7Sigmoid"),
        (Call::Glu { dim, dtype: DType::F16 }, b"\x81\xa4Call\x81\xa3Glu\x92\x02\xa3F16"),
        (Call::GluBackward { dim }, b"\x81\xa4Call\x81\xabGluBackward\x91\x02"),
        (Call::Softmax { dim, form: Plain, dtype: DType::F32 }, b"\x81\xa4Call\x81\xa7Softmax\x93\x02\xa5Plain\xa3F32"),
        (Call::Softmax { dim, form: Safe, dtype: DType::BF16 }, b"\x81\xa4Call\x81\xa7Softmax\x93\x02\xa4Safe\xa4BF16"),
        (Call::SoftmaxBackward { dim, form: Log, dtype: DType::F64 }, b"\x81\xa4Call\x81\xafSoftmaxBackward\x93\x02\xa3Log\xa3F64"),
        (Call::RmsNorm { dims, eps }, b"\x81\xa4Call\x81\xa7RmsNorm\x92\xcd\x80\x02\xcb>\xe4\xf8\xb5\x88\xe3h\xf1"),
        (Call::RmsNormBackward { dims, eps, weight_grad: true }, b"\x81\xa4Call\x81\xafRmsNormBackward\x93\xcd\x80\x02\xcb>\xe4\xf8\xb5\x88\xe3h\xf1\xc3"),
        (Call::Extrema { dims, side: None, nans_tie: false }, b"\x81\xa4Call\x81\xa7Extrema\x93\xcd\x80\x02\xc0\xc2"),
        (Call::Extrema { dims, side: Some(Side::Max), nans_tie: true }, b"\x81\xa4Call\x81\xa7Extrema\x93\xcd\x80\x02\xa3Max\xc3"),
        (Call::ExtremaBackward { dims, nans_tie: true }, b"\x81\xa4Call\x81\xafExtremaBackward\x92\xcd\x80\x02\xc3"),
        (Call::ArgExtremum { dims, side: Side::Min, index: DType::I64 }, b"\x81\xa4Call\x81\xabArgExtremum\x93\xcd\x80\x02\xa3Min\xa3I64"),
        (Call::Scatter { dim, len: 70_000 }, b"\x81\xa4Call\x81\xa7Scatter\x92\x02\xce\x00\x01\x11p"),
        (Call::Norm { dims, p: f64::NEG_INFINITY, dtype: DType::F32 }, b"\x81\xa4Call\x81\xa4Norm\x93\xcd\x80\x02\xcb\xff\xf0\x00\x00\x00\x00\x00\x00\xa3F32"),
        (Call::NormBackward { dims, p: 2.0 }, b"\x81\xa4Call\x81\xacNormBackward\x92\xcd\x80\x02\xcb@\x00\x00\x00\x00\x00\x00\x00"),
        (Call::Sum { dims }, b"\x81\xa4Call\x81\xa3Sum\x91\xcd\x80\x02"),
        (Call::Pad { shape: smallvec![601], spans: spans.clone() }, b"\x81\xa4Call\x81\xa3Pad\x92\x91\xcd\x02Y\x91\x93\x01\xcd\x01,\x02"),
        (Call::Copy, b"\x81\xa4Call\xa4Copy"),
    ];
    let views: [(View, &[u8]); 5] = [
        (View::Slice(spans), b"\x81\xa4View\x81\xa5Slice\x91\x93\x01\xcd\x01,\x02"),
        (View::Permute(smallvec![2, 0, 1]), b"\x81\xa4View\x81\xa7Permute\x93\x02\x00\x01"),
        (View::Flip(dims), b"\x81\xa4View\x81\xa4Flip\xcd\x80\x02"),
        (
            View::Reshape(smallvec![0, 1 << 40]),
            b"\x81\xa4View\x81\xa7Reshape\x92\x00\xcf\x00\x00\x01\x00\x00\x00\x00\x00",
        ),
        (View::Expand(smallvec![3, 4]), b"\x81\xa4View\x81\xa6Expand\x92\x03\x04"),
    ];
    let calls = calls.map(|(call, bytes)| (Work::Call(call), bytes));
    calls.into_iter().chain(views.map(|(view, bytes)| (Work::View(view), bytes))).collect()
}

/// Eight bytes to a scalar, the first lowest, and zeros after the last.
fn scalars(bytes: &[u8]) -> Vec<ScalarIr> {
    let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    bytes.chunks(8).map(word).map(ScalarIr::UInt).collect()
}

#[test]
fn a_server_reads_what_a_released_client_sends() {
    assert_eq!(CUSTOM_OP, "burn_aten::work");
    for (sent, bytes) in recorded() {
        assert_eq!(format!("{:?}", decode(&scalars(bytes)).unwrap()), format!("{sent:?}"));
    }
}

#[test]
fn a_client_sends_what_a_released_server_reads() {
    for (sent, bytes) in recorded() {
        assert_eq!(encode(&sent), scalars(bytes), "{sent:?}");
    }
}
