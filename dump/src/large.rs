//! The cases that are timed, or whose speed is estimated. Each has about 2^28 elements.

use burn_aten_kernels::plan::Tensor;
use burn_aten_ops::{
    DType::{self, BF16, F32},
    shape::Layout,
};

use crate::case::{Case, padded};

const ELEMENTS: usize = 1 << 28;
const SIDE: usize = ELEMENTS.isqrt();
const BOTH: &[DType] = &[BF16, F32];

/// Operators along rows, with their dtypes and the rows' lengths.
const ALONG_ROWS: &[(&str, &[DType], &[usize])] = &[
    ("amax", &[BF16], &[4096]),
    ("aminmax", BOTH, &[4096]),
    ("argmax", BOTH, &[4096]),
    ("norm2", BOTH, &[4096]),
    ("norm3", &[BF16], &[4096]),
    ("norm2bwd", &[BF16], &[4096]),
    ("logsumexp", &[BF16], &[4096]),
    ("softmax", BOTH, &[128, 1024, 4096, 4099, 32_768, 131_072]),
    ("softmax", &[BF16], &[5120, 16_384, 50_257]),
    ("logsoftmax", BOTH, &[4096]),
    ("softmaxbwd", BOTH, &[4096]),
    ("logsoftmaxbwd", &[BF16], &[4096]),
    ("rms", &[BF16], &[4096]),
    ("rmsbwd", &[BF16], &[4096]),
    ("rmswbwd", &[BF16], &[4096]),
    ("layernorm", BOTH, &[768, 4096]),
    ("layernormbwd", BOTH, &[4096]),
    ("layernormwbwd", &[BF16], &[4096]),
    ("crossentropy", BOTH, &[50_257]),
    ("crossentropybwd", BOTH, &[50_257]),
];

/// Operators on a square matrix, with their dtypes, their label and their dim.
const ON_A_SQUARE: &[(&str, &[DType], &str, Option<usize>)] = &[
    ("copy", &[F32], "", None),
    ("gelu", BOTH, "", None),
    ("gelutanh", &[BF16], "", None),
    ("gelubwd", &[BF16], "", None),
    ("swiglu", &[BF16], "", None),
    ("swiglubwd", &[BF16], "", None),
    ("aminmax", &[BF16], "all", None),
    ("argmax", BOTH, "all", None),
    ("norm2", &[BF16], "all", None),
    ("argmax", BOTH, "dim0", Some(0)),
    ("softmax", BOTH, "dim0", Some(0)),
];

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for &(operator, dtypes, lens) in ALONG_ROWS {
        for &dtype in dtypes {
            for &len in lens {
                let x = Tensor::dense(&[ELEMENTS / len, len], dtype);
                cases.push(Case::new(operator, &len.to_string(), x, Some(1)));
            }
        }
    }
    for &(operator, dtypes, label, dim) in ON_A_SQUARE {
        for &dtype in dtypes {
            cases.push(Case::new(operator, label, Tensor::dense(&[SIDE; 2], dtype), dim));
        }
    }
    for &dtype in BOTH {
        let layout = Layout::new(&[SIDE; 2], &[1, SIDE as isize], 0);
        cases.push(Case::new("transpose", "", Tensor { layout, dtype }, None));
    }
    let x = padded(ELEMENTS / 4099, 4099, 4352, BF16);
    cases.push(Case::new("softmax", "4099_padded", x, Some(1)));
    cases
}
