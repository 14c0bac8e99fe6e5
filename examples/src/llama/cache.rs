//! The keys and values of the tokens that a model has seen.

use burn::tensor::Tensor;

use super::Ops;

/// With [`Ops::Ours`] a tensor grows by this many tokens at a time, so most tokens cause no copy.
const ROOM: usize = 128;

/// What a model remembers of the tokens that it has been given. It serves one choice of [`Ops`].
#[derive(Default)]
pub struct Cache {
    pub(super) tokens: usize,
    /// The keys and the values of each layer.
    pub(super) layers: Vec<[Seen; 2]>,
}

/// One layer's keys, or its values: `[batch, kv_heads, at least the tokens seen, head_size]`.
#[derive(Default)]
pub(super) struct Seen(Option<Tensor<4>>);

impl Seen {
    /// Puts `new` behind the `start` tokens that are there, and returns them all.
    pub fn append(&mut self, ops: Ops, start: usize, new: Tensor<4>) -> Tensor<4> {
        let all = match (self.0.take(), ops) {
            (None, _) => new,
            (Some(earlier), Ops::Stock) => Tensor::cat(vec![earlier, new], 2),
            // Our attention reads part of a tensor in place, so only the new tokens are written.
            (Some(store), Ops::Ours) => {
                let [batch, heads, length, size] = new.dims();
                let end = start + length;
                let place = [0..batch, 0..heads, start..end, 0..size];
                let store = with_room(store, end).slice_assign(place, new);
                self.0 = Some(store.clone());
                return burn_aten::narrow(store, 2, 0, end);
            }
        };
        self.0 = Some(all.clone());
        all
    }
}

fn with_room(store: Tensor<4>, tokens: usize) -> Tensor<4> {
    let [batch, heads, room, size] = store.dims();
    if tokens <= room {
        return store;
    }
    let more = [batch, heads, tokens.next_multiple_of(ROOM) - room, size];
    let zeros = Tensor::zeros(more, &store.device());
    Tensor::cat(vec![store, zeros], 2)
}
