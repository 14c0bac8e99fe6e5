//! Which tensors of a graph share their elements in PyTorch.
//!
//! There a write to one tensor shows in all its views. Here it makes a new value, which only the
//! tensor that was written takes on. So the others are *stale* from then on, and reading one is refused.

use super::graph::Id;

/// The operators whose result may be their first argument, or a view of it. Those that we lack are
/// here for a user who adds them.
const VIEWS: &str = "\
    _reshape_alias _unsafe_view adjoint alias alpha_dropout as_strided atleast_1d atleast_2d \
    atleast_3d broadcast_to chunk conj contiguous detach diagonal dropout dsplit expand expand_as \
    feature_dropout flatten hsplit imag mH mT matrix_H moveaxis movedim narrow numpy_T permute \
    positive ravel real reshape reshape_as resolve_conj resolve_neg select slice split \
    split_with_sizes squeeze swapaxes swapdims t tensor_split to transpose type_as unbind unflatten \
    unfold unsqueeze view view_as view_as_complex view_as_real vsplit";

/// Whether a result of the ATen operator `name` may share elements with its first argument.
pub(super) fn is_view(name: &str) -> bool {
    VIEWS.split(' ').any(|view| view == name)
}

/// Whether the ATen operator `name` writes to its first argument.
pub(super) fn is_in_place(name: &str) -> bool {
    let is_special = name.starts_with("__");
    (name.ends_with('_') && !is_special) || (is_special && name.starts_with("__i"))
}

/// One of PyTorch's tensors, or a number.
#[derive(Clone, Copy)]
pub(super) struct Object(usize);

#[derive(Default)]
pub(super) struct Aliases {
    objects: Vec<State>,
    /// For each block of memory, the names of the nodes that have written to it.
    writers: Vec<Vec<String>>,
}

struct State {
    value: Id,
    memory: usize,
    /// How many of the writes to its memory `value` includes.
    writes: usize,
}

impl Aliases {
    /// An object that holds `value`, in the memory of `base` or in its own.
    pub fn add(&mut self, value: Id, base: Option<Object>) -> Object {
        let memory = base.map_or(self.writers.len(), |base| self.objects[base.0].memory);
        self.writers.resize(self.writers.len().max(memory + 1), Vec::new());
        self.objects.push(State { value, memory, writes: self.writers[memory].len() });
        Object(self.objects.len() - 1)
    }

    /// Its value, and if that is stale, the node whose write it lacks.
    pub fn read(&self, object: Object) -> (Id, Option<&str>) {
        let State { value, memory, writes } = self.objects[object.0];
        (value, self.writers[memory].get(writes).map(String::as_str))
    }

    /// Notes that the node `writer` has given `object` a new value.
    pub fn write(&mut self, object: Object, value: Id, writer: &str) {
        let state = &mut self.objects[object.0];
        self.writers[state.memory].push(writer.to_owned());
        (state.value, state.writes) = (value, self.writers[state.memory].len());
    }
}
