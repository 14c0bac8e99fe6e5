//! Holds the inputs of a run against the signature.

use std::collections::{BTreeSet, HashMap};

use burn::tensor::Device;

use super::Signature;
use crate::{
    export::{
        Error, Port, Result,
        error::{listed, shown},
        expression::{Expression, Scope},
        port::{Kind, Size},
    },
    operators::item::read,
    registry::{Number, Value},
};

/// One dynamic or fixed size of an input, and the size that it has in this run.
struct Given<'a> {
    input: usize,
    dim: usize,
    size: &'a Expression,
    found: i64,
}

impl Signature {
    /// The inputs in the graph's order, or the refusal of the first that is wrong.
    pub fn admit(&self, named: Vec<(String, Value)>, device: &Device) -> Result<Vec<Value>> {
        let inputs = self.inputs.iter().zip(self.ordered(named)?);
        let inputs = inputs.map(|(port, value)| of_its_kind(port, value, device));
        let inputs: Vec<Value> = inputs.collect::<Result<_>>()?;
        let mut sizes = Vec::new();
        for (input, (port, value)) in self.inputs.iter().zip(&inputs).enumerate() {
            for (dim, (size, found)) in port.sizes().iter().zip(sizes_of(value)).enumerate() {
                if let Size::Known(size) = size {
                    sizes.push(Given { input, dim, size, found });
                }
            }
        }
        let scope = self.check_sizes(&inputs, &sizes)?;
        self.check_ranges(&scope, &sizes)?;
        self.check_guards(&scope)?;
        Ok(inputs)
    }

    fn ordered(&self, named: Vec<(String, Value)>) -> Result<Vec<Value>> {
        let names: Vec<String> = self.inputs.iter().map(|port| port.name().to_owned()).collect();
        let mut values = HashMap::new();
        for (name, value) in named {
            let name = shown(&name);
            if !names.contains(&name) {
                let reason = format!("there is no such input, only: {}", listed(&names, ", "));
                return Err(Error::Input { name, reason });
            }
            if values.insert(name.clone(), value).is_some() {
                return Err(Error::Input { name, reason: "it is given twice".into() });
            }
        }
        let missing =
            |port: &Port| refusal(port, format!("it is missing, and must be {}", port.kind));
        self.inputs
            .iter()
            .map(|port| values.remove(port.name()).ok_or_else(|| missing(port)))
            .collect()
    }

    /// Finds what each symbol stands for, and checks every size by that.
    fn check_sizes<'a>(&self, inputs: &'a [Value], sizes: &[Given<'a>]) -> Result<Scope<'a>> {
        let (mut scope, mut origins) = (Scope { inputs, ..Scope::default() }, HashMap::new());
        let (plain, derived): (Vec<_>, Vec<_>) =
            sizes.iter().partition(|given| matches!(given.size, Expression::Symbol(_)));
        for given in plain.into_iter().chain(derived) {
            let unknown: BTreeSet<&str> =
                given.size.symbols().filter(|symbol| !scope.symbols.contains_key(symbol)).collect();
            for symbol in unknown {
                let value = solve(given, symbol, &mut scope);
                scope.symbols.insert(symbol, value);
                origins.insert(symbol, given);
            }
            let wanted = given.size.evaluate(&scope);
            if wanted.is_some_and(|wanted| wanted.to_f64() == given.found as f64) {
                continue;
            }
            let origin = given.size.symbols().next().map(|symbol| origins[symbol]);
            let wanted = match (origin, wanted) {
                (Some(origin), Some(wanted)) if !std::ptr::eq(origin, given) => {
                    format!(
                        "{wanted}, to agree with dim {} of {}",
                        origin.dim,
                        self.inputs[origin.input].name()
                    )
                }
                (Some(_), _) => format!("of the form {}", shown(&given.size.to_string())),
                (None, _) => format!("{}, as it was when the model was exported", given.size),
            };
            return Err(self.wrong_size(given, format!("it must be {wanted}")));
        }
        Ok(scope)
    }

    fn check_ranges(&self, scope: &Scope<'_>, sizes: &[Given<'_>]) -> Result<()> {
        for range in &self.ranges {
            let value = range.size.evaluate(scope).map(Number::to_i64);
            if value.is_some_and(|value| {
                (range.least..=range.most.unwrap_or(i64::MAX)).contains(&value)
            }) {
                continue;
            }
            let symbol = range.size.symbols().next();
            let has_it = |given: &&Given| given.size.symbols().any(|own| Some(own) == symbol);
            if let Some(given) = sizes.iter().find(has_it) {
                let (size, range) = (shown(&given.size.to_string()), range.describe());
                return Err(
                    self.wrong_size(given, format!("it is {size}, which was exported for {range}"))
                );
            }
        }
        Ok(())
    }

    fn check_guards(&self, scope: &Scope<'_>) -> Result<()> {
        let holds =
            |guard: &&super::Guard| guard.condition.evaluate(scope).is_some_and(Number::is_true);
        let Some(guard) = self.guards.iter().find(|guard| !holds(guard)) else { return Ok(()) };
        let inputs = guard.condition.leaves().into_iter().filter_map(|leaf| match *leaf {
            Expression::Size { input, .. } | Expression::Input(input) => Some(input),
            _ => None,
        });
        let (names, sizes): (Vec<_>, Vec<_>) = (inputs.collect::<BTreeSet<_>>().into_iter())
            .map(|input| {
                (self.inputs[input].name(), format!("{:?}", sizes_of(&scope.inputs[input])))
            })
            .unzip();
        let reason = format!(
            "the model was exported for {}, which fails for {}",
            guard.text,
            sizes.join(" and ")
        );
        Err(Error::Input { name: names.join(" and "), reason })
    }

    fn wrong_size(&self, given: &Given<'_>, why: String) -> Error {
        let port = &self.inputs[given.input];
        match port.kind {
            Kind::Int(_) => refusal(port, format!("its value is {}, but {why}", given.found)),
            _ => refusal(port, format!("dim {} has size {}, but {why}", given.dim, given.found)),
        }
    }
}

/// The value of `symbol` for which a size is as given. PyTorch derives one dim from another only
/// as `a * symbol + b`, so two values of it tell `a` and `b`. The caller checks the answer.
fn solve<'a>(given: &Given<'a>, symbol: &'a str, scope: &mut Scope<'a>) -> i64 {
    let mut at = |value| {
        scope.symbols.insert(symbol, value);
        Some(given.size.evaluate(scope)?.to_i64())
    };
    let (offset, next) = (at(0), at(1));
    let solution = || given.found.checked_sub(offset?)?.checked_div(next?.checked_sub(offset?)?);
    solution().unwrap_or(0)
}

/// Refuses a value of another kind, dtype, rank or device. A tensor of one integer passes for that.
fn of_its_kind(port: &Port, value: Value, device: &Device) -> Result<Value> {
    let wrong = |value: &Value| {
        refusal(port, format!("it must be {}, but is {}", port.kind, value.describe()))
    };
    match (&port.kind, &value) {
        (Kind::Int(_), Value::Int(_)) => Ok(value),
        (Kind::Int(_), Value::Tensor(x)) if x.dtype().is_integer() => {
            x.clone().into_real("self").and_then(read).map(Value::Int).map_err(|_| wrong(&value))
        }
        (Kind::Tensor { dtype, shape }, Value::Tensor(x)) => {
            if x.dtype() != *dtype || x.shape().len() != shape.len() {
                return Err(wrong(&value));
            }
            match x.device().without_autodiff() {
                found if found == *device => Ok(value),
                found => {
                    Err(refusal(port, format!("it must be on {device:?}, but is on {found:?}")))
                }
            }
        }
        _ => Err(wrong(&value)),
    }
}

/// The shape of a tensor, or an integer itself.
fn sizes_of(value: &Value) -> Vec<i64> {
    match value {
        Value::Tensor(x) => x.shape().into_iter().map(|size| size as i64).collect(),
        Value::Int(value) => vec![*value],
        _ => Vec::new(),
    }
}

fn refusal(port: &Port, reason: String) -> Error {
    Error::Input { name: port.name().to_owned(), reason }
}
