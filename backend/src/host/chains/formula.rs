//! Formulas over tensors, written with Rust's own operators.

use std::ops;

use crate::host::graph::Kind;

/// A formula is known by its address. One that appears twice must stand for the same tensor twice.
#[derive(Clone, Copy)]
pub struct Formula(pub(super) &'static Form);

pub(super) enum Form {
    /// Any tensor.
    Variable,
    /// An operation with this number, or with any.
    Apply { kind: Kind, number: Option<f64>, operands: Vec<Formula> },
    /// This operation, or else just its first operand.
    Maybe(Formula),
    /// A sum of these, in any order and grouping. At the end of a chain it may have other terms too.
    Terms(Vec<Formula>),
}

impl PartialEq for Formula {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl From<Form> for Formula {
    /// The formulas are made once, for the life of the process.
    fn from(form: Form) -> Self {
        Self(Box::leak(Box::new(form)))
    }
}

fn apply<const N: usize>(kind: Kind, number: Option<f64>, operands: [Formula; N]) -> Formula {
    Form::Apply { kind, number, operands: operands.into() }.into()
}

pub fn variables<const N: usize>() -> [Formula; N] {
    std::array::from_fn(|_| Form::Variable.into())
}

pub fn maybe(operation: Formula) -> Formula {
    Form::Maybe(operation).into()
}

pub fn terms<const N: usize>(terms: [Formula; N]) -> Formula {
    Form::Terms(terms.into()).into()
}

/// In the place of a number, this matches any. The rule then reads it from the match.
#[derive(Clone, Copy)]
pub struct Any;

/// What may stand for a scalar.
pub trait Number {
    fn value(self) -> Option<f64>;
}

impl Number for f64 {
    fn value(self) -> Option<f64> {
        Some(self)
    }
}

impl Number for Any {
    fn value(self) -> Option<f64> {
        None
    }
}

macro_rules! functions {
    ($($function:ident($($operand:ident),* $(; $number:ident)?) = $kind:ident;)*) => {$(
        pub fn $function($($operand: Formula,)* $($number: impl Number)?) -> Formula {
            apply(Kind::$kind, None $(.or($number.value()))?, [$($operand),*])
        }
    )*};
}

functions! {
    pow(x; exponent) = Pow;
    recip(x) = Recip;
    abs(x) = Abs;
    sign(x) = Sign;
    sqrt(x) = Sqrt;
    exp(x) = Exp;
    log(x) = Log;
    tanh(x) = Tanh;
    sigmoid(x) = Sigmoid;
    sigmoid_backward(y, grad) = SigmoidBackward;
    softmax(x) = Softmax;
    log_softmax(x) = LogSoftmax;
    max(x) = Max;
    argmax(x) = ArgMax;
    sum(x) = Sum;
    mean(x) = Mean;
    zeros() = Zeros;
    ones() = Ones;
    cast(x) = Cast;
    reshape(x) = Reshape;
    transpose(x) = Transpose;
    half(x; which) = Half;
    assign_half(x, value; which) = AssignHalf;
    below(x; bound) = Below;
    mask_fill(x, mask; value) = MaskFill;
    gather(x, indices) = Gather;
    scatter_add(x, indices, values) = ScatterAdd;
    matmul(a, b) = Matmul;
}

macro_rules! operators {
    ($($operator:ident $method:ident $(or $with_number:ident)?;)*) => {$(
        impl ops::$operator for Formula {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                apply(Kind::$operator, None, [self, other])
            }
        }

        $(impl<N: Number> ops::$operator<N> for Formula {
            type Output = Self;

            fn $method(self, number: N) -> Self {
                apply(Kind::$with_number, number.value(), [self])
            }
        })?
    )*};
}

operators! {
    Add add or Shift;
    Sub sub;
    Mul mul or Scale;
    Div div;
}

impl ops::Neg for Formula {
    type Output = Self;

    fn neg(self) -> Self {
        apply(Kind::Neg, None, [self])
    }
}
