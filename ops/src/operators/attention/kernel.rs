//! Attention on the CPU, one block of queries at a time.
//!
//! Scores are held transposed: a row for each key, and a column for each query. Vectors then run
//! across queries, so the keys and the values are read where they lie, and a softmax goes down a
//! column without leaving its place in a vector.

use std::ops::Range;

use super::{Attention, softmax};
use crate::{
    cpu::{
        matrix::{Arithmetic, Matrix, PADDING, Panel, Stack, Tiles, WORTH_SHARING, parts},
        threads,
    },
    operators::prelude::*,
};

/// The queries of a block, which fill the widest block of registers that `gemm` has.
const QUERIES: usize = 64;

/// The keys whose scores the forward pass holds at once.
const KEYS: usize = 256;

/// Some queries of some heads that share their keys. Their columns go head by head.
struct Block {
    /// The heads of all the batch are numbered in one run.
    heads: Range<usize>,
    queries: Range<usize>,
}

impl Block {
    fn width(&self) -> usize {
        self.heads.len() * self.queries.len()
    }

    /// Each head, with its columns.
    fn columns(&self) -> impl Iterator<Item = (usize, Range<usize>)> + use<> {
        self.heads.clone().zip(parts(self.width(), self.queries.len()))
    }
}

struct Operands<'a> {
    settings: Attention,
    arithmetic: Arithmetic,
    query: Stack<'a>,
    key: Stack<'a>,
    value: Stack<'a>,
    mask: Option<Stack<'a>>,
    bool_mask: bool,
    /// The query's heads for each of the key's.
    group: usize,
}

impl<'a> Operands<'a> {
    fn new(settings: Attention, inputs: &[&Input<'a>]) -> Self {
        let [query, key, value] = [0, 1, 2].map(|at| Stack::new(inputs[at]));
        let scores = super::scores_shape(&inputs[0].spec(), &inputs[1].spec());
        Self {
            settings,
            arithmetic: Arithmetic::of(inputs.iter().map(|x| x.dtype())),
            group: query.count() / key.count(),
            query,
            key,
            value,
            mask: inputs.get(3).map(|mask| Stack::broadcast(mask, &scores)),
            bool_mask: inputs.get(3).is_some_and(|mask| mask.dtype() == DType::Bool),
        }
    }

    fn is_worth_sharing(&self) -> bool {
        let ([queries, size], [keys, value_size]) = (self.query.shape(), self.value.shape());
        let sizes = [(self.group * queries).max(PADDING), keys, size + value_size];
        sizes.into_iter().fold(self.key.count(), usize::saturating_mul) >= WORTH_SHARING
    }

    /// How many of the first keys a block may attend to.
    fn visible(&self, block: &Block) -> usize {
        let [keys, _] = self.key.shape();
        if self.settings.causal { keys.min(block.queries.end) } else { keys }
    }

    /// Some of the keys or values of a block.
    fn of_group(&self, stack: &Stack<'a>, block: &Block, keys: Range<usize>) -> Matrix<'a> {
        stack.get(block.heads.start / self.group).rows(keys)
    }

    /// The `part` of each query's row in `stack`, as that query's column.
    fn gather(&self, stack: &Stack<'_>, block: &Block, part: Range<usize>) -> Panel {
        let mut panel = self.arithmetic.padded_panel([part.len(), block.width()]);
        for (head, columns) in block.columns() {
            let rows = stack.get(head).rows(block.queries.clone()).cols(part.clone());
            panel.part_mut(0..part.len(), columns).assign(rows.t());
        }
        panel
    }

    fn queries(&self, block: &Block) -> Panel {
        self.gather(&self.query, block, 0..self.query.shape()[1])
    }

    /// The scores of `keys`, scaled and masked.
    fn scores(&self, block: &Block, queries: &Panel, keys: Range<usize>) -> Panel {
        let (arithmetic, bool_mask) = (self.arithmetic, self.bool_mask);
        let mut scores = arithmetic.panel([keys.len(), block.width()]);
        let key = self.of_group(&self.key, block, keys.clone());
        scores.padded_mut().accumulate(0.0, self.settings.scale, key, queries.padded());
        if let Some(mask) = &self.mask {
            let first = mask.get(block.heads.start).rows(block.queries.clone());
            // A mask of padding is the same for every query.
            let is_by_key = block.heads.len() == 1 && first.repeats_its_row();
            let mask = &match is_by_key {
                true => arithmetic.staged(first.rows(0..1).cols(keys.clone())),
                false => self.gather(mask, block, keys.clone()),
            };
            arithmetic.run(softmax::AddMask { scores: &mut scores, mask, is_by_key, bool_mask });
        }
        if self.settings.causal && keys.end > block.queries.start + 1 {
            let queries = block.queries.clone();
            arithmetic.run(softmax::HideLater { scores: &mut scores, keys, queries });
        }
        scores
    }

    /// Writes each query's column of `panel` as its row of an output.
    fn scatter(&self, panel: &Panel, block: &Block, tiles: &Tiles<'_>) {
        let blocks = self.query.shape()[0].div_ceil(QUERIES);
        for (head, columns) in block.columns() {
            let index = head * blocks + block.queries.start / QUERIES;
            tiles.write(index, |_, y| y.assign(panel.matrix().cols(columns).t()));
        }
    }
}

/// A block goes through its keys once, and rescales what it has when a larger score comes.
pub fn forward(settings: Attention, inputs: &[&Input<'_>], y: &mut Output<'_>) -> Checked<()> {
    let operands = Operands::new(settings, inputs);
    let Operands { arithmetic, group, .. } = operands;
    let ([queries, key_size], [_, size]) = (operands.query.shape(), operands.value.shape());
    // With few queries, as in decoding, several heads share a block and so one read of their keys.
    let heads = (QUERIES / queries).clamp(1, group);
    let [across, down] = [group.div_ceil(heads), queries.div_ceil(QUERIES)];
    let tasks = operands.key.count() * across * down;
    arithmetic.check_room((key_size + 2 * size) as u128 * (QUERIES + KEYS) as u128, tasks)?;
    let tiles = Tiles::new(y, [QUERIES, size], arithmetic);
    threads::for_each(tasks, operands.is_worth_sharing(), &|task| {
        let (shared, part, first) = (task / down / across, task / down % across, task % down);
        let block = &Block {
            heads: shared * group + part * heads..shared * group + group.min((part + 1) * heads),
            queries: first * QUERIES..queries.min((first + 1) * QUERIES),
        };
        let (queries, visible) = (operands.queries(block), operands.visible(block));
        let mixed = &mut arithmetic.zeros([size, block.width()]);
        let statistics = &mut arithmetic.panel([2, block.width()]);
        for keys in parts(visible, KEYS) {
            let scores = &mut operands.scores(block, &queries, keys.clone());
            arithmetic.run(softmax::Advance {
                scores,
                statistics,
                mixed,
                is_first: keys.start == 0,
            });
            let values = operands.of_group(&operands.value, block, keys);
            mixed.padded_mut().accumulate(1.0, 1.0, values.t(), scores.padded());
        }
        arithmetic.run(softmax::Normalize { mixed, statistics });
        operands.scatter(mixed, block, &tiles);
    });
    tiles.finish();
    Ok(())
}

/// A thread takes one head of the keys, so that it alone sums their gradients. It holds the weights
/// of one block for all keys, which spares it from computing them twice.
pub fn backward(
    settings: Attention,
    grad: &Input<'_>,
    inputs: &[&Input<'_>],
    outputs: &mut [Output<'_>],
) -> Checked<()> {
    let (operands, grad) = (Operands::new(settings, inputs), Stack::new(grad));
    let Operands { arithmetic, group, .. } = operands;
    let ([queries, size], [keys, value_size]) = (operands.query.shape(), operands.value.shape());
    let [features, length] = [size + value_size, keys].map(|size| size as u128);
    let of_block = (3 * length + 4 * features) * QUERIES as u128;
    let of_keys = length * (features + 2 * PADDING as u128);
    arithmetic.check_room(of_block + of_keys, operands.key.count())?;
    let sizes = [[QUERIES, size], [keys, size], [keys, value_size], [QUERIES, keys]];
    let tiles: Vec<_> =
        outputs.iter_mut().zip(sizes).map(|(y, size)| Tiles::new(y, size, arithmetic)).collect();

    threads::for_each(operands.key.count(), operands.is_worth_sharing(), &|shared| {
        let [mut dkey, mut dvalue] = [size, value_size].map(|size| arithmetic.zeros([keys, size]));
        let heads = shared * group..(shared + 1) * group;
        for (head, rows) in heads.flat_map(|head| parts(queries, QUERIES).map(move |at| (head, at)))
        {
            let block = &Block { heads: head..head + 1, queries: rows.clone() };
            // The mask's gradient has an element for the hidden keys too.
            let visible = 0..if tiles.len() > 3 { keys } else { operands.visible(block) };
            let weights = &mut operands.scores(block, &operands.queries(block), visible.clone());
            let dscores = &mut arithmetic.panel([visible.len(), block.width()]);
            let value = operands.of_group(&operands.value, block, visible.clone());
            let columns = operands.gather(&grad, block, 0..value_size);
            dscores.padded_mut().set_product(value, columns.padded());
            arithmetic.run(softmax::Differentiate { scores: weights, grads: dscores });

            let [grad, query] = [&grad, &operands.query].map(|x| x.get(head).rows(rows.clone()));
            let mut sums = dvalue.part_mut(visible.clone(), 0..value_size);
            sums.accumulate(1.0, 1.0, weights.matrix(), grad);
            let mut sums = dkey.part_mut(visible.clone(), 0..size);
            sums.accumulate(1.0, settings.scale, dscores.matrix(), query);
            let mut dquery = arithmetic.panel([size, block.width()]);
            let key = operands.of_group(&operands.key, block, visible);
            dquery.padded_mut().accumulate(0.0, settings.scale, key.t(), dscores.padded());
            operands.scatter(&dquery, block, &tiles[0]);
            tiles.get(3).inspect(|dmask| operands.scatter(dscores, block, dmask));
        }
        tiles[1].write(shared, |_, y| y.assign(dkey.matrix()));
        tiles[2].write(shared, |_, y| y.assign(dvalue.matrix()));
    });
    tiles.into_iter().for_each(Tiles::finish);
    Ok(())
}
