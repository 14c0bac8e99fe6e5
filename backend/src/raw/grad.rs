//! Gradients of tensors whose rank is known only at run time.

use burn::backend::Dispatch;
use burn_aten_ops::Checked;
use burn_backend::ops::FloatTensorOps;
#[cfg(feature = "autodiff")]
use {
    burn::backend::{DispatchAutodiffContext, GradientCheckpointingStrategy},
    burn_aten_ops::ErrorKind,
    burn_backend::{AutodiffBackend, TensorMetadata},
};

use super::Raw;
use crate::dispatch;

impl Raw {
    /// Whether what is computed from this joins the autodiff graph.
    pub(crate) fn is_tracked(&self) -> bool {
        #[cfg(feature = "autodiff")]
        return self.dtype().is_float() && Dispatch::is_tracked(&self.tensor);
        #[cfg(not(feature = "autodiff"))]
        false
    }

    /// The same values with no gradient. After Burn's `detach`, a leaf would still require one.
    pub(crate) fn detach(self) -> Self {
        if !self.dtype().is_float() {
            return self;
        }
        Self { tensor: Dispatch::float_set_require_grad(self.tensor, false), ..self }
    }
}

#[cfg(feature = "autodiff")]
impl Raw {
    /// Makes this a leaf. A tensor from a device without autodiff gets it here.
    pub(crate) fn require_grad(self) -> Checked<Self> {
        self.differentiable("a tensor that requires a gradient")?;
        if Dispatch::is_tracked(&self.tensor) && !Dispatch::float_is_require_grad(&self.tensor) {
            let argument = "a tensor that requires a gradient";
            return Err(ErrorKind::invalid(argument, "a leaf", "computed from another leaf"));
        }
        let context = match self.tensor.autodiff {
            DispatchAutodiffContext::Disabled => {
                DispatchAutodiffContext::Enabled(GradientCheckpointingStrategy::Disabled)
            }
            enabled => enabled,
        };
        let tensor =
            Dispatch::float_set_require_grad(dispatch::into_context(self.tensor, context), true);
        Ok(Self { tensor, ..self })
    }

    /// The gradient of `sum(self * cotangent)` for each leaf, and zeros where none flows. As any
    /// backward pass in Burn does, it uses up the graph.
    pub(crate) fn weighted_grad(&self, cotangent: Self, leaves: &[Self]) -> Checked<Vec<Self>> {
        self.differentiable("a tensor to differentiate")?;
        if cotangent.tensor.shape() != self.tensor.shape() {
            let (expected, found) = (self.shape().to_vec(), cotangent.shape().to_vec());
            return Err(ErrorKind::ShapeMismatch { argument: "cotangent", expected, found });
        }
        dispatch::same_device(&self.tensor, [&cotangent.tensor])?;
        for leaf in leaves {
            leaf.differentiable("leaf")?;
            if !Dispatch::float_is_require_grad(&leaf.tensor) {
                return Err(ErrorKind::invalid("leaf", "marked by require_grad", "not marked"));
            }
        }

        let mut grads = None;
        if Dispatch::is_tracked(&self.tensor) && self.len() > 0 {
            // A backward pass starts from ones, so the product hands on the cotangent exactly.
            let weights = cotangent.detach().cast(self.dtype())?.flat()?.tensor;
            let values = self.clone().flat()?.tensor;
            // The product, the ones, and the gradient that comes of them.
            self.check_room(&[self.dtype(); 3])?;
            let backward = || Ok(Dispatch::backward(Dispatch::float_mul(values, weights)));
            grads = Some(dispatch::guarded(backward)?);
        }
        let of_leaf = |leaf: &Self| match grads
            .as_ref()
            .and_then(|grads| Dispatch::grad(&leaf.tensor, grads))
        {
            Some(tensor) => Ok(Self::new(tensor, leaf.spec())),
            None => leaf.zero(leaf.dtype())?.expanded(&leaf.shape()),
        };
        leaves.iter().map(of_leaf).collect()
    }

    fn differentiable(&self, argument: &'static str) -> Checked<()> {
        match self.dtype() {
            found if found.is_float() => Ok(()),
            found => Err(ErrorKind::WrongDType { argument, expected: "of a float dtype", found }),
        }
    }
}

#[cfg(not(feature = "autodiff"))]
impl Raw {
    pub(crate) fn require_grad(self) -> Checked<Self> {
        Err(dispatch::feature_off("gradients", "`autodiff`"))
    }

    pub(crate) fn weighted_grad(&self, _cotangent: Self, _leaves: &[Self]) -> Checked<Vec<Self>> {
        Err(dispatch::feature_off("gradients", "`autodiff`"))
    }
}
