//! The names of a graph.

use std::collections::HashMap;

use crate::{
    MAX_RANK,
    export::{
        Result,
        aliases::Object,
        argument::Argument as Json,
        error::{shown, unreadable},
        graph::Meta,
        schema::{self, TensorMeta, dtype_of},
    },
};

/// The names of one graph. A block has its own.
pub(super) struct Scope<'a> {
    pub graph: &'a schema::Graph,
    pub names: HashMap<&'a str, Object>,
    pub no_grad: bool,
}

impl<'a> Scope<'a> {
    /// What tracing found of the tensor `name`. One beyond our limit on ranks counts as unknown.
    pub fn traced(&self, name: &str) -> Option<&'a TensorMeta> {
        let meta = self.graph.tensor_values.get(name)?;
        (meta.sizes.len().max(meta.strides.len()) <= MAX_RANK).then_some(meta)
    }

    pub fn meta(&self, name: &str) -> Option<Meta<'a>> {
        let meta = self.traced(name)?;
        Some(Meta { dtype: dtype_of(meta.dtype)?, shape: &meta.sizes })
    }

    pub fn named(&self, name: &str) -> Result<Object> {
        let undefined =
            || unreadable(format!("its graph reads {}, which nothing gives", shown(name)));
        self.names.get(name).copied().ok_or_else(undefined)
    }

    /// The object that `json` names, if it is a name.
    pub fn object(&self, json: &Json) -> Result<Option<Object>> {
        json.name().map(|name| self.named(name)).transpose()
    }

    pub fn bind(&mut self, json: &'a Json, object: Option<Object>) {
        self.names.extend(json.name().zip(object));
    }
}
