//! The JSON of an archive, as far as we read it. Later versions add fields, which are skipped.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, de::IgnoredAny};

use super::argument::Argument;
use crate::registry::DType;

/// Versions with another major are refused, as they are by PyTorch.
pub(super) const MAJOR: i64 = 8;

#[derive(Deserialize)]
pub(super) struct Model {
    pub graph_module: GraphModule,
    pub range_constraints: BTreeMap<String, Range>,
    #[serde(default)]
    pub guards_code: Vec<String>,
    #[serde(default)]
    pub torch_version: String,
}

/// The one part of a [`Model`] that every version has.
#[derive(Deserialize)]
pub(super) struct Versioned {
    pub schema_version: Version,
}

#[derive(Deserialize)]
pub(super) struct Version {
    pub major: i64,
}

#[derive(Deserialize)]
pub(super) struct Range {
    pub min_val: Option<i64>,
    pub max_val: Option<i64>,
}

#[derive(Deserialize)]
pub(super) struct GraphModule {
    pub graph: Graph,
    pub signature: Signature,
    pub module_call_graph: Vec<ModuleCall>,
}

#[derive(Deserialize)]
pub(super) struct Graph {
    pub inputs: Vec<Argument>,
    pub outputs: Vec<Argument>,
    pub nodes: Vec<Node>,
    pub tensor_values: HashMap<String, TensorMeta>,
    #[serde(default)]
    pub sym_int_values: HashMap<String, Argument>,
}

#[derive(Deserialize)]
pub(super) struct Node {
    pub target: String,
    pub inputs: Vec<NamedArgument>,
    pub outputs: Vec<Argument>,
}

#[derive(Deserialize)]
pub(super) struct NamedArgument {
    pub name: String,
    pub arg: Argument,
}

#[derive(Deserialize)]
pub(super) struct TensorMeta {
    pub dtype: i64,
    pub sizes: Vec<Argument>,
    pub strides: Vec<Argument>,
    pub storage_offset: Argument,
    pub requires_grad: bool,
    pub layout: i64,
}

#[derive(Deserialize)]
pub(super) struct Signature {
    pub input_specs: Vec<InputSpec>,
    pub output_specs: Vec<OutputSpec>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum InputSpec {
    UserInput(IgnoredAny),
    ConstantInput(IgnoredAny),
    Parameter { parameter_name: String },
    Buffer { buffer_name: String, persistent: bool },
    TensorConstant { tensor_constant_name: String },
    CustomObj(IgnoredAny),
    Token(IgnoredAny),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum OutputSpec {
    #[serde(alias = "loss_output")]
    UserOutput(IgnoredAny),
    BufferMutation {
        buffer_name: String,
    },
    UserInputMutation(IgnoredAny),
    ParameterMutation {
        parameter_name: String,
    },
    #[serde(alias = "gradient_to_user_input")]
    GradientToParameter(IgnoredAny),
    Token(IgnoredAny),
}

#[derive(Deserialize)]
pub(super) struct ModuleCall {
    pub signature: Option<CallSignature>,
}

/// How the inputs and the outputs are nested in Python. Each spec is JSON again.
#[derive(Deserialize)]
pub(super) struct CallSignature {
    pub in_spec: String,
    pub out_spec: String,
    pub forward_arg_names: Option<Vec<String>>,
}

/// Where each weight or constant is.
#[derive(Deserialize)]
pub(super) struct Payloads {
    pub config: HashMap<String, Payload>,
}

#[derive(Deserialize)]
pub(super) struct Payload {
    pub path_name: String,
    pub use_pickle: bool,
    pub tensor_meta: Option<TensorMeta>,
}

/// The code of the one layout that is not sparse.
pub(super) const STRIDED: i64 = 7;

/// The codes are the schema's own, and not those of PyTorch's C++.
pub(super) fn dtype_of(code: i64) -> Option<DType> {
    Some(match code {
        1 => DType::U8,
        2 => DType::I8,
        3 => DType::I16,
        4 => DType::I32,
        5 => DType::I64,
        6 => DType::F16,
        7 => DType::F32,
        8 => DType::F64,
        12 => DType::Bool,
        13 => DType::BF16,
        _ => return None,
    })
}

/// What a message calls the dtype of a code that [`dtype_of`] lacks.
pub(super) fn other_dtype(code: i64) -> String {
    match code {
        9..=11 => "a complex dtype".into(),
        _ => format!("the dtype with code {code}"),
    }
}
