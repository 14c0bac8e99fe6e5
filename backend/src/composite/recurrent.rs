//! LSTM and GRU: one product for all inputs of a layer, and one for the state at each step.

use burn_aten_ops::{
    operators::{
        activation::{Activate, Activation},
        tanh::Tanh,
    },
    shape::Split,
};

use super::{
    joining::{cat, stack},
    prelude::*,
    random::dropout,
};
use crate::operators::{matmul::torch_linear, splits::unbind_raw};

rows! { ATEN;
    "lstm.input" (
        input: Raw, hx: Vec<Raw>, params: Vec<Raw>, has_biases: bool, num_layers: i64,
        dropout: f64, train: bool, bidirectional: bool, batch_first: bool
    ) => {
        let (cell, dropout) = (Cell::Lstm, if train { dropout } else { 0.0 });
        Network { cell, has_biases, num_layers, dropout, bidirectional, batch_first }
            .run(input, hx, params)
    };
    "gru.input" (
        input: Raw, hx: Raw, params: Vec<Raw>, has_biases: bool, num_layers: i64, dropout: f64,
        train: bool, bidirectional: bool, batch_first: bool
    ) => {
        let (cell, dropout) = (Cell::Gru, if train { dropout } else { 0.0 });
        Network { cell, has_biases, num_layers, dropout, bidirectional, batch_first }
            .run(input, vec![hx], params)
    };
}

#[derive(Clone, Copy, PartialEq)]
enum Cell {
    Lstm,
    Gru,
}

struct Network {
    cell: Cell,
    has_biases: bool,
    num_layers: i64,
    dropout: f64,
    bidirectional: bool,
    batch_first: bool,
}

/// The hidden state, and after it an LSTM's cell state.
type State = Vec<Raw>;

impl Network {
    /// Gives the last layer's outputs, and then each part of the final state.
    fn run(&self, x: Raw, initial: State, parameters: Vec<Raw>) -> Checked<Vec<AnyTensor>> {
        let in_time_order = |x: Raw| match self.batch_first {
            true => x.viewed(|shape| View::transpose(shape, 0, 1)),
            false => Ok(x),
        };
        check::sizes::<3>("input", &x.spec())?;
        let mut x = in_time_order(x)?;
        let directions = 1 + usize::from(self.bidirectional);
        let passes = self.count_passes(directions, &x, &initial, parameters.len())?;
        let initial = initial.into_iter().map(|x| unbind_raw(x, 0)).collect::<Checked<Vec<_>>>()?;

        let (mut outputs, mut last) = (Vec::new(), vec![Vec::new(); initial.len()]);
        for (pass, parameters) in parameters.chunks(parameters.len() / passes).enumerate() {
            let state = initial.iter().map(|part| part[pass].clone()).collect();
            let (output, state) =
                self.pass(x.clone(), state, parameters, pass % directions == 1)?;
            last.iter_mut().zip(state).for_each(|(all, part)| all.push(part));
            outputs.push(output);
            if outputs.len() == directions {
                x = dropout(
                    cat(std::mem::take(&mut outputs), 2)?,
                    self.dropout,
                    pass + 1 < passes,
                )?;
            }
        }
        let results =
            [in_time_order(x)].into_iter().chain(last.into_iter().map(|all| stack(all, 0)));
        results.map(|y| Ok(AnyTensor::from_raw(y?, None))).collect()
    }

    /// There is a pass for each layer and direction, with its own state and parameters.
    fn count_passes(
        &self,
        directions: usize,
        x: &Raw,
        state: &State,
        parameters: usize,
    ) -> Checked<usize> {
        let passes = usize::try_from(self.num_layers).unwrap_or(0).saturating_mul(directions);
        let (is_lstm, least) = (self.cell == Cell::Lstm, if self.has_biases { 4 } else { 2 });
        // An LSTM may project its hidden state with one more matrix.
        let fits = |each: usize| passes > 0 && passes.checked_mul(each) == Some(parameters);
        if !(fits(least) || is_lstm && fits(least + 1)) {
            let expected = format!("{least} for each of 1 or more layers and directions");
            return Err(ErrorKind::invalid("the number of params", expected, parameters));
        }
        if state.len() != 1 + usize::from(is_lstm) {
            return Err(ErrorKind::invalid("the number of tensors in hx", 2, state.len()));
        }
        for part in state {
            let [.., width] = check::sizes::<3>("hx", &part.spec())?;
            check::matching("hx", &part.spec(), &[passes, x.shape()[1], width], x.dtype())?;
        }
        Ok(passes)
    }

    fn pass(
        &self,
        x: Raw,
        mut state: State,
        parameters: &[Raw],
        backwards: bool,
    ) -> Checked<(Raw, State)> {
        let linear = |x, at: usize| {
            let bias = self.has_biases.then(|| parameters[at + 2].clone());
            check::sizes::<2>("a weight", &parameters[at].spec())?;
            torch_linear(x, parameters[at].clone(), bias)
        };
        let projection = parameters.last().filter(|_| parameters.len() % 2 == 1);
        let mut steps = unbind_raw(linear(x, 0)?, 0)?;
        let mut outputs = Vec::with_capacity(steps.len());
        if backwards {
            steps.reverse();
        }
        for from_input in steps {
            let from_state = linear(state[0].clone(), 1)?;
            state = match self.cell {
                Cell::Lstm => lstm_step(add(from_state, from_input)?, &state[1])?,
                Cell::Gru => gru_step(from_input, from_state, &state[0])?,
            };
            if let Some(projection) = projection {
                state[0] = torch_linear(state[0].clone(), projection.clone(), None)?;
            }
            outputs.push(state[0].clone());
        }
        if backwards {
            outputs.reverse();
        }
        Ok((stack(outputs, 0)?, state))
    }
}

fn lstm_step(sums: Raw, cell: &Raw) -> Checked<State> {
    let [input, forget, candidate, output] = gates(sums, cell)?;
    let cell = add(mul(sigmoid(forget)?, cell)?, mul(sigmoid(input)?, tanh(candidate)?)?)?;
    Ok(vec![mul(sigmoid(output)?, tanh(cell.clone())?)?, cell])
}

fn gru_step(from_input: Raw, from_state: Raw, hidden: &Raw) -> Checked<State> {
    let [reset, update, new] = gates(from_input, hidden)?;
    let [state_reset, state_update, state_new] = gates(from_state, hidden)?;
    let new = tanh(add(mul(sigmoid(add(reset, state_reset)?)?, state_new)?, new)?)?;
    Ok(vec![add(mul(sigmoid(add(update, state_update)?)?, sub(hidden, &new)?)?, new)?])
}

/// `sums` as `N` gates, each in the shape of `state`.
fn gates<const N: usize>(sums: Raw, state: &Raw) -> Checked<[Raw; N]> {
    let [batch, width] = check::sizes("hx", &state.spec())?;
    check::matching("the gates", &sums.spec(), &[batch, N * width], sums.dtype())?;
    let pieces = sums.split(&Split::into_sections(&sums.shape(), N, 1)?)?;
    Ok(pieces.try_into().expect("there are `N` sections"))
}

fn sigmoid(x: Raw) -> Checked<Raw> {
    Raw::call(Activate(Activation::Sigmoid), [x], None)
}

fn tanh(x: Raw) -> Checked<Raw> {
    Raw::call(Tanh, [x], None)
}
