//! The bytes that a client of the first release, commit 861abcb, sends. They must never change.

use std::collections::BTreeSet;

use burn_aten_ops::{
    DType,
    operator::{Call, Operation},
    operators::{
        activation::{Activate, ActivateBackward, Activation::*},
        arg_extremum::{ArgExtremum, Scatter},
        copy::RowMajorCopy,
        extrema::{Extrema, ExtremaBackward, Side},
        gate::{Gate, GateBackward},
        glu::{Glu, GluBackward},
        norm::{Norm, NormBackward},
        pad::Pad,
        rms_norm::{RmsNorm, RmsNormBackward},
        softmax::{Softmax, SoftmaxBackward, SoftmaxForm::*},
        sum::Sum,
    },
    shape::{DimSet, Span, Spans, View},
};
use burn_ir::ScalarIr;
use smallvec::smallvec;

use super::{FIRST_RELEASE, Message, decode, encode};
use crate::adapters::remote::CUSTOM_OP;

fn recorded() -> Vec<(Operation, &'static [u8])> {
    let (dim, dims, eps): (usize, DimSet, f64) = (2, [1, 15].into_iter().collect(), 1e-5);
    let spans: Spans = smallvec![Span { start: 1, len: 300, step: 2 }];
    let calls: [(Call, &[u8]); 21] = [
        (Activate(Gelu).into(), b"\x81\xa4Call\x81\xa8Activate\xa4Gelu"),
        (ActivateBackward(GeluTanh).into(), b"\x81\xa4Call\x81\xb0ActivateBackward\xa8GeluTanh"),
        (Gate(Silu).into(), b"\x81\xa4Call\x81\xa4Gate\xa4Silu"),
        (GateBackward(Sigmoid).into(), b"\x81\xa4Call\x81\xacGateBackward\xa7Sigmoid"),
        (Glu { dim, dtype: DType::F16 }.into(), b"\x81\xa4Call\x81\xa3Glu\x92\x02\xa3F16"),
        (GluBackward { dim }.into(), b"\x81\xa4Call\x81\xabGluBackward\x91\x02"),
        (Softmax { dim, form: Plain, dtype: DType::F32 }.into(), b"\x81\xa4Call\x81\xa7Softmax\x93\x02\xa5Plain\xa3F32"),
        (Softmax { dim, form: Safe, dtype: DType::BF16 }.into(), b"\x81\xa4Call\x81\xa7Softmax\x93\x02\xa4Safe\xa4BF16"),
        (SoftmaxBackward { dim, form: Log, dtype: DType::F64 }.into(), b"\x81\xa4Call\x81\xafSoftmaxBackward\x93\x02\xa3Log\xa3F64"),
        (RmsNorm { dims, eps }.into(), b"\x81\xa4Call\x81\xa7RmsNorm\x92\xcd\x80\x02\xcb>\xe4\xf8\xb5\x88\xe3h\xf1"),
        (RmsNormBackward { dims, eps, weight_grad: true }.into(), b"\x81\xa4Call\x81\xafRmsNormBackward\x93\xcd\x80\x02\xcb>\xe4\xf8\xb5\x88\xe3h\xf1\xc3"),
        (Extrema { dims, side: None, nans_tie: false }.into(), b"\x81\xa4Call\x81\xa7Extrema\x93\xcd\x80\x02\xc0\xc2"),
        (Extrema { dims, side: Some(Side::Max), nans_tie: true }.into(), b"\x81\xa4Call\x81\xa7Extrema\x93\xcd\x80\x02\xa3Max\xc3"),
        (ExtremaBackward { dims, nans_tie: true }.into(), b"\x81\xa4Call\x81\xafExtremaBackward\x92\xcd\x80\x02\xc3"),
        (ArgExtremum { dims, side: Side::Min, index: DType::I64 }.into(), b"\x81\xa4Call\x81\xabArgExtremum\x93\xcd\x80\x02\xa3Min\xa3I64"),
        (Scatter { dim, len: 70_000 }.into(), b"\x81\xa4Call\x81\xa7Scatter\x92\x02\xce\x00\x01\x11p"),
        (Norm { dims, p: f64::NEG_INFINITY, dtype: DType::F32 }.into(), b"\x81\xa4Call\x81\xa4Norm\x93\xcd\x80\x02\xcb\xff\xf0\x00\x00\x00\x00\x00\x00\xa3F32"),
        (NormBackward { dims, p: 2.0 }.into(), b"\x81\xa4Call\x81\xacNormBackward\x92\xcd\x80\x02\xcb@\x00\x00\x00\x00\x00\x00\x00"),
        (Sum { dims }.into(), b"\x81\xa4Call\x81\xa3Sum\x91\xcd\x80\x02"),
        (Pad { shape: smallvec![601], spans: spans.clone() }.into(), b"\x81\xa4Call\x81\xa3Pad\x92\x91\xcd\x02Y\x91\x93\x01\xcd\x01,\x02"),
        (RowMajorCopy.into(), b"\x81\xa4Call\xa4Copy"),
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
    let calls = calls.map(|(call, bytes)| (Operation::Call(call), bytes));
    calls.into_iter().chain(views.map(|(view, bytes)| (Operation::View(view), bytes))).collect()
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
        assert_eq!(decode(&scalars(bytes)), Ok(Message::Run(sent)));
    }
}

#[test]
fn a_client_sends_what_a_released_server_reads() {
    for (sent, bytes) in recorded() {
        assert_eq!(encode(&sent), scalars(bytes), "{sent:?}");
    }
}

#[test]
fn only_the_released_calls_are_sent_without_asking() {
    let variant =
        |(sent, _)| if let Operation::Call(call) = sent { Some(call.variant()) } else { None };
    let released: BTreeSet<_> = recorded().into_iter().filter_map(variant).collect();
    assert_eq!(released, FIRST_RELEASE.iter().copied().collect());
}
