//! What comes back for one line, and how it is written.

use std::fmt::{self, Display, Formatter};

use burn::tensor::TensorData;
use burn_aten::registry::{AnyTensor, DType, Value};

use super::{Fault, Result, gather, json::Json};

/// For all the tensors of one answer. A view can be far larger than memory.
const MAX_ELEMENTS: usize = 1 << 26;

/// It displays as one line of JSON.
pub struct Answer<'a> {
    pub(super) id: Option<Json<'a>>,
    pub(super) outcome: Outcome,
}

impl Answer<'_> {
    /// Whether it has values or a time.
    pub fn has_result(&self) -> bool {
        matches!(self.outcome, Outcome::Values { .. } | Outcome::Seconds(_))
    }

    /// The message of a panic or of a fault of the device. No line should cause one.
    pub fn failure(&self) -> Option<&str> {
        if let Outcome::Failure(message) = &self.outcome { Some(message) } else { None }
    }
}

pub(super) enum Outcome {
    Values {
        outputs: Vec<Output>,
        grad: Option<Output>,
    },
    Seconds(f64),
    /// By the line's own operator. It is the only error that a case can expect.
    Refusal(String),
    Error(String),
    /// A panic or a fault of the device.
    Failure(String),
    Unsupported(DType),
    /// The line is a note of the recorder, with this JSON.
    Skipped(String),
}

pub(super) enum Output {
    /// As JSON.
    Scalar(String),
    /// A complex scalar.
    List(Vec<Self>),
    Tensor(Box<HostTensor>),
}

pub(super) struct HostTensor {
    pub(super) dtype: DType,
    pub(super) shape: Vec<usize>,
    pub(super) lod: Option<Vec<Vec<usize>>>,
    /// None for an empty tensor, and two for a complex one.
    pub(super) parts: Vec<TensorData>,
}

impl Outcome {
    /// Brings results to the host.
    pub(super) fn read_back(outputs: Vec<Value>, grad: Option<AnyTensor>) -> Result<Self> {
        let grad = grad.map(Value::Tensor);
        let elements = |value: &Value| match value {
            Value::Tensor(tensor) => tensor.shape().iter().product(),
            _ => 0,
        };
        let total = outputs.iter().chain(&grad).map(elements).fold(0, usize::saturating_add);
        if total > MAX_ELEMENTS {
            return Err(Fault::Hindered(format!(
                "the results have {total} elements, beyond the limit of {MAX_ELEMENTS} that are \
                 printed; slice or reduce them"
            )));
        }
        let outputs = gather(outputs.len(), outputs.into_iter().map(Output::read_back))?;
        Ok(Self::Values { outputs, grad: grad.map(Output::read_back).transpose()? })
    }
}

impl Output {
    fn read_back(value: Value) -> Result<Self> {
        Ok(match value {
            Value::Bool(flag) => Self::Scalar(flag.to_string()),
            Value::Int(integer) => Self::Scalar(integer.to_string()),
            Value::Float(float) => Self::Scalar(Float(float).to_string()),
            Value::List(items) => {
                Self::List(gather(items.len(), items.into_iter().map(Self::read_back))?)
            }
            Value::Tensor(tensor) => {
                let (dtype, shape) = (tensor.dtype(), tensor.shape());
                let lod = tensor.lod().map(<[_]>::to_vec);
                let (re, im) = tensor.into_parts();
                let mut parts = Vec::new();
                for part in [re].into_iter().chain(im).filter(|_| !shape.contains(&0)) {
                    parts.push(part.into_data()?);
                }
                Self::Tensor(Box::new(HostTensor { dtype, shape, lod, parts }))
            }
            other => return Err(Fault::Hindered(format!("{other:?} cannot be printed"))),
        })
    }
}

impl Display for Answer<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        // A carriage return can only be white space here, and some readers end a line at one.
        write!(f, "{{\"id\":{},", self.id.map_or("null", Json::text).replace('\r', " "))?;
        match &self.outcome {
            Outcome::Values { outputs, grad } => {
                f.write_str("\"outputs\":")?;
                list(f, outputs)?;
                grad.iter().try_for_each(|grad| write!(f, ",\"grad\":{grad}"))?;
            }
            Outcome::Seconds(seconds) => write!(f, "\"seconds\":{}", Float(*seconds))?,
            Outcome::Refusal(message) | Outcome::Error(message) | Outcome::Failure(message) => {
                write!(f, "\"error\":{}", serde_json::Value::from(message.as_str()))?;
            }
            Outcome::Unsupported(dtype) => write!(f, "\"unsupported\":\"{dtype}\"")?,
            Outcome::Skipped(note) => write!(f, "\"skipped\":{}", note.replace('\r', " "))?,
        }
        f.write_str("}")
    }
}

impl Display for Output {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(json) => f.write_str(json),
            Self::List(items) => list(f, items),
            Self::Tensor(tensor) => Display::fmt(tensor, f),
        }
    }
}

impl Display for HostTensor {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{{\"dtype\":\"{}\",\"shape\":", self.dtype)?;
        list(f, &self.shape)?;
        f.write_str(",\"data\":")?;
        match (&self.parts[..], self.dtype) {
            ([re, im], _) => {
                let pair = |(re, im)| format!("[{},{}]", Float(re), Float(im));
                list(f, re.iter::<f64>().zip(im.iter::<f64>()).map(pair))?;
            }
            ([data], DType::Bool) => list(f, data.iter::<bool>())?,
            ([data], DType::U64) => list(f, data.iter::<u64>())?,
            ([data], dtype) if dtype.is_integer() => list(f, data.iter::<i64>())?,
            ([data], _) => list(f, data.iter::<f64>().map(Float))?,
            _ => f.write_str("[]")?,
        }
        if let Some(lod) = &self.lod {
            write!(f, ",\"lod\":{}", serde_json::json!(lod))?;
        }
        f.write_str("}")
    }
}

/// The shortest text that reads back as this `f64`, and never as an integer.
struct Float(f64);

impl Display for Float {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            value if value.is_finite() => write!(f, "{value:?}"),
            value if value.is_nan() => f.write_str("\"nan\""),
            value => write!(f, "\"{value}\""),
        }
    }
}

fn list(f: &mut Formatter<'_>, items: impl IntoIterator<Item: Display>) -> fmt::Result {
    f.write_str("[")?;
    for (at, item) in items.into_iter().enumerate() {
        write!(f, "{}{item}", if at == 0 { "" } else { "," })?;
    }
    f.write_str("]")
}
