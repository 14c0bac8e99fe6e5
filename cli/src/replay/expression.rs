//! A call with its operators resolved and its tensors on the device.

use burn::tensor::Device;
use burn_aten::registry::{AnyTensor, Operator, Registry, Value};

use super::{Fault, Result, gather, json::Json, literal::Loader};

/// Arguments and list items in one line, the elements of tensors aside.
const MAX_VALUES: usize = 1 << 21;

#[derive(Clone)]
pub(super) struct Invocation {
    operator: Operator,
    /// For an operator that has no tensor to take it from.
    device: Device,
    args: Vec<Expression>,
}

#[derive(Clone)]
enum Expression {
    Constant(Value),
    List(Vec<Self>),
    Call(Invocation),
}

impl Invocation {
    /// This gives up each tensor, so that a kernel may reuse its buffer.
    pub(super) fn run(self) -> Result<Vec<Value>> {
        let outputs = self.operator.call_on(&self.device, evaluate(self.args)?);
        outputs.map_err(|error| match Fault::from(error) {
            Fault::Hindered(why) => Fault::Refused(why),
            other => other,
        })
    }
}

fn evaluate(expressions: Vec<Expression>) -> Result<Vec<Value>> {
    let value = |expression| match expression {
        Expression::Constant(value) => Ok(value),
        Expression::List(items) => evaluate(items).map(Value::List),
        Expression::Call(call) => {
            let name = call.operator.name();
            let mut outputs = call.operator.call_on(&call.device, evaluate(call.args)?)?;
            match outputs.pop() {
                Some(value) if outputs.is_empty() => Ok(value),
                _ => Err(Fault::Hindered(format!(
                    "{name} is an argument, so it must give one result"
                ))),
            }
        }
    };
    gather(expressions.len(), expressions.into_iter().map(value))
}

/// Builds the [`Invocation`] of one line.
pub(super) struct Builder<'a> {
    registry: &'a Registry,
    pub(super) loader: Loader,
    /// The position of the literal whose gradient is wanted, in the order written.
    wrt: Option<usize>,
    /// How many literals there have been.
    pub(super) literals: usize,
    /// That literal, once it has come.
    pub(super) leaf: Option<AnyTensor>,
    values: usize,
}

impl<'a> Builder<'a> {
    pub(super) fn new(registry: &'a Registry, loader: Loader, wrt: Option<usize>) -> Self {
        Self { registry, loader, wrt, literals: 0, leaf: None, values: 0 }
    }

    pub(super) fn invocation(
        &mut self,
        op: Json<'_>,
        args: Option<Json<'_>>,
    ) -> Result<Invocation> {
        let name = op.string().ok_or_else(|| malformed!("op must be a name, but is {op}"))?;
        let operator = self.registry.resolve(&name)?;
        let args = args.ok_or_else(|| malformed!("a call needs \"args\""))?;
        let items = args.items().ok_or_else(|| malformed!("args must be a list, but is {args}"))?;
        Ok(Invocation { operator, device: self.loader.device().clone(), args: self.list(items)? })
    }

    fn list<'j>(
        &mut self,
        items: impl Iterator<Item = Json<'j>> + Clone,
    ) -> Result<Vec<Expression>> {
        let len = items.clone().count();
        self.values += len;
        if self.values > MAX_VALUES {
            return Err(malformed!("the arguments are beyond the limit of {MAX_VALUES} values"));
        }
        gather(len, items.map(|item| self.expression(item)))
    }

    fn expression(&mut self, json: Json<'_>) -> Result<Expression> {
        if let Some(items) = json.items() {
            return self.list(items).map(Expression::List);
        }
        match json.fields(["op", "args"]) {
            Some([Some(op), args]) => self.invocation(op, args).map(Expression::Call),
            Some(_) => self.literal(json),
            None => scalar(json),
        }
    }

    fn literal(&mut self, json: Json<'_>) -> Result<Expression> {
        let mut tensor = self.loader.load(json)?;
        if self.wrt == Some(self.literals) {
            tensor = tensor.require_grad()?;
            self.leaf = Some(tensor.clone());
        }
        self.literals += 1;
        Ok(Expression::Constant(Value::Tensor(tensor)))
    }
}

fn scalar(json: Json<'_>) -> Result<Expression> {
    let value = if json.text() == "null" {
        Value::None
    } else if let Some(flag) = json.bool() {
        Value::Bool(flag)
    } else if json.is_integer() {
        Value::Int(json.integer().ok_or_else(|| malformed!("{json} is beyond 64 bits"))?)
    } else if let Some(float) = json.float() {
        Value::Float(float)
    } else {
        Value::Str(json.string().ok_or_else(|| malformed!("{json} is out of range"))?.into_owned())
    };
    Ok(Expression::Constant(value))
}
