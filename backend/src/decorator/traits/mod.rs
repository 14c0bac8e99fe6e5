//! Every method of every backend trait, each either taken or forwarded.

mod activation;
mod backend;
mod boolean;
mod distributed;
mod extension;
mod float;
mod int;
mod module;
mod quantized;
