//! A tensor whose rank and kind are known only at run time.

use burn::tensor::{Device, Tensor, TensorData};
use burn_aten_ops::{Checked, DType, Error, ErrorKind, named, shape::View};

use crate::{Kind, raw::Raw};

/// A tensor of any rank and dtype: 0-dim and complex ones too, which Burn's `Tensor` cannot be.
///
/// A clone shares the data.
///
/// ```
/// use burn::prelude::*;
/// use burn_aten::registry::{AnyTensor, DType};
///
/// let part = AnyTensor::from_tensor(Tensor::<2>::ones([2, 3], &Device::flex()))?;
/// let z = AnyTensor::complex(part.clone(), part)?;
/// assert_eq!((z.dtype(), z.shape()), (DType::Complex64, vec![2, 3]));
/// # Ok::<(), burn_aten::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct AnyTensor {
    // Boxed, so that a list of integers is not as large as a list of tensors.
    re: Box<Raw>,
    /// It has the shape, dtype and device of `re`, which is then float32 or float64.
    im: Option<Box<Raw>>,
    lod: Option<Vec<Vec<usize>>>,
}

impl AnyTensor {
    /// Puts `data` on `device` with exactly its dtype, or refuses. An empty shape is 0-dim.
    pub fn from_data(data: TensorData, device: &Device) -> Result<Self, Error> {
        named("from_data", || Ok(Self::from_raw(Raw::from_data(data, device)?, None)))
    }

    /// Boxes a tensor without a copy. Refuses a quantized one, and a rank beyond the limit.
    pub fn from_tensor<const D: usize, K: Kind>(tensor: Tensor<D, K>) -> Result<Self, Error> {
        named("from_tensor", || Ok(Self::from_raw(Raw::from_tensor(tensor)?, None)))
    }

    /// `re + i im`. The parts must be float32 or float64, and agree in shape, dtype and device.
    pub fn complex(re: Self, im: Self) -> Result<Self, Error> {
        named("complex", || {
            let (re, im) = (re.into_real("real")?, im.into_real("imag")?);
            re.spec_with(Some(&im))?;
            let (wanted, found) = (re.device(), im.device());
            if wanted != found {
                let (wanted, found) = (format!("on {wanted:?}"), format!("on {found:?}"));
                return Err(ErrorKind::invalid("imag", wanted, found));
            }
            Ok(Self::from_raw(re, Some(im)))
        })
    }

    /// The real part, which keeps the offsets, and the imaginary part if there is one.
    pub fn into_parts(self) -> (Self, Option<Self>) {
        let im = self.im.map(|re| Self { re, im: None, lod: None });
        (Self { re: self.re, im: None, lod: self.lod }, im)
    }

    /// Unboxes without a copy; 0-dim becomes shape `[1]`. Refuses another rank or kind.
    pub fn into_tensor<const D: usize, K: Kind>(self) -> Result<Tensor<D, K>, Error> {
        named("into_tensor", || self.into_real("self")?.into_tensor())
    }

    /// Reads the elements, in row-major order. Refuses a complex tensor: read its parts.
    pub fn into_data(self) -> Result<TensorData, Error> {
        named("into_data", || self.into_real("self")?.into_data())
    }

    /// The size of each dim. It is empty for a 0-dim tensor.
    pub fn shape(&self) -> Vec<usize> {
        self.re.shape().to_vec()
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        match (self.re.dtype(), &self.im) {
            (real, None) => real,
            (DType::F64, Some(_)) => DType::Complex128,
            (_, Some(_)) => DType::Complex64,
        }
    }

    /// Where the data is.
    pub fn device(&self) -> Device {
        self.re.device()
    }

    /// Attaches level-of-detail offsets, for graphs from the framework PaddlePaddle: see
    /// [`WithLod`](crate::WithLod). Only `paddle.reverse` of a list passes them on.
    pub fn with_lod(self, lod: Vec<Vec<usize>>) -> Self {
        Self { lod: Some(lod), ..self }
    }

    /// The offsets of each level, if any were attached.
    pub fn lod(&self) -> Option<&[Vec<usize>]> {
        self.lod.as_deref()
    }

    /// Makes this a leaf for [`weighted_grad`](Self::weighted_grad). It must hold floats, real or
    /// complex, on an autodiff device.
    pub fn require_grad(mut self) -> Result<Self, Error> {
        let lod = self.lod.take();
        named("require_grad", || Ok(Self { lod, ..self.each_part(Raw::require_grad)? }))
    }

    /// The gradient of `sum(self * cotangent)` with respect to `leaf`, or zeros where none flows.
    ///
    /// The parts of a complex tensor count as separate real numbers. `cotangent` must have this
    /// tensor's shape and dtype. As any backward pass does, this uses up the graph.
    pub fn weighted_grad(&self, cotangent: Self, leaf: &Self) -> Result<Self, Error> {
        named("weighted_grad", || {
            let (expected, found) = (self.shape(), cotangent.shape());
            if expected != found {
                return Err(ErrorKind::ShapeMismatch { argument: "cotangent", expected, found });
            }
            let (expected, found) = (self.dtype(), cotangent.dtype());
            if expected != found {
                return Err(ErrorKind::invalid("cotangent", expected, found));
            }
            let (re, im) = leaf.clone().into_raw();
            let leaves: Vec<Raw> = [re].into_iter().chain(im).collect();
            let grads = self.clone().joined()?.weighted_grad(cotangent.joined()?, &leaves)?;
            let mut grads = grads.into_iter();
            let re = grads.next().expect("one gradient per leaf");
            Ok(Self::from_raw(re, grads.next()))
        })
    }

    pub(crate) fn from_raw(re: Raw, im: Option<Raw>) -> Self {
        Self { re: Box::new(re), im: im.map(Box::new), lod: None }
    }

    /// The same values with no gradient.
    #[cfg(feature = "export")]
    pub(crate) fn detached(self) -> Self {
        let (re, im) = self.into_raw();
        Self::from_raw(re.detach(), im.map(Raw::detach))
    }

    pub(crate) fn into_raw(self) -> (Raw, Option<Raw>) {
        (*self.re, self.im.map(|im| *im))
    }

    pub(crate) fn into_real(self, argument: &'static str) -> Checked<Raw> {
        if self.im.is_some() {
            let (expected, found) = ("of a real dtype", self.dtype());
            return Err(ErrorKind::WrongDType { argument, expected, found });
        }
        Ok(*self.re)
    }

    /// Runs an operator that only moves elements, on the real and the imaginary part alike.
    pub(crate) fn each_part(self, operator: impl Fn(Raw) -> Checked<Raw>) -> Checked<Self> {
        let (re, im) = self.into_raw();
        Ok(Self::from_raw(operator(re)?, im.map(operator).transpose()?))
    }

    /// The view that `view` makes for this shape, of each part.
    pub(crate) fn viewed(self, view: impl Fn(&[usize]) -> Checked<View>) -> Checked<Self> {
        self.each_part(|part| part.viewed(&view))
    }

    /// Both parts as one real tensor, so that a single backward pass serves them.
    fn joined(self) -> Checked<Raw> {
        let flat = |part: Raw| -> Checked<Tensor<1>> { part.flat()?.into_tensor() };
        match self.into_raw() {
            (re, Some(im)) if !re.shape().contains(&0) => {
                // Burn's `cat` may copy each part first.
                re.check_room(&[re.dtype(); 4])?;
                Raw::from_tensor(Tensor::cat(vec![flat(re)?, flat(im)?], 0))
            }
            (re, _) => Ok(re),
        }
    }
}
