//! The operators as functions on Burn's `Tensor`.

/// Makes two functions of each definition: one that panics and carries the docs, and one in a
/// `checked` module that returns the refusal. The body gives a `Checked` result, and generic
/// parameters go in square brackets.
macro_rules! functions {
    ($(
        $(#[$doc:meta])*
        fn $name:ident[$($generics:tt)*]($($arg:ident: $type:ty),* $(,)?) -> $output:ty $body:block
    )*) => {
        $(
            $(#[$doc])*
            #[track_caller]
            pub fn $name<$($generics)*>($($arg: $type),*) -> $output {
                $crate::functions::or_panic(checked::$name($($arg),*))
            }
        )*

        pub(crate) mod checked {
            use super::*;

            $(
                #[doc = concat!(
                    "As [`burn_aten::", stringify!($name), "`](fn@crate::", stringify!($name),
                    "), but it returns a refusal."
                )]
                pub fn $name<$($generics)*>($($arg: $type),*) -> Result<$output, $crate::Error> {
                    burn_aten_ops::plan::named(stringify!($name), || $body)
                }
            )*
        }
    };
}

pub(crate) mod activations;
pub(crate) mod extrema;
pub(crate) mod markers;
pub(crate) mod norms;
pub(crate) mod reshapes;
pub(crate) mod softmax;
pub(crate) mod splits;
pub(crate) mod views;

use burn::tensor::Tensor;
use burn_aten_ops::{
    Error,
    plan::{Checked, View},
};

use crate::{Kind, operators, raw::Raw};

#[track_caller]
fn or_panic<T>(result: Result<T, Error>) -> T {
    match result {
        Ok(value) => value,
        Err(refusal) => panic!("burn_aten::{refusal}"),
    }
}

/// Runs an operator of one tensor and one result of the same kind.
fn apply<const D: usize, const R: usize, K: Kind>(
    x: Tensor<D, K>,
    operator: impl FnOnce(Raw) -> Checked<Raw>,
) -> Checked<Tensor<R, K>> {
    operator(Raw::from_tensor(x)?)?.into_tensor()
}

fn rearrange<const D: usize, const R: usize, K: Kind>(
    x: Tensor<D, K>,
    plan: impl FnOnce(&[usize]) -> Checked<View>,
) -> Checked<Tensor<R, K>> {
    apply(x, |x| operators::rearrange(x, plan))
}
