//! One rank's messages at one point of a program. Only the compiler makes these.

use std::ops::Range;

use crate::base::VariableId;

#[derive(Clone, Debug, Default)]
pub(crate) struct Exchange {
    /// It counts a plan's exchanges from zero.
    pub number: usize,
    /// What it is for, and why it is as large as it is.
    pub purpose: String,
    pub notes: Vec<String>,
    /// Each has at most one message for a rank.
    pub sends: Vec<Message>,
    pub receives: Vec<Message>,
}

#[derive(Clone, Debug)]
pub(crate) struct Message {
    pub rank: usize,
    /// Bytes of variables, which lie end to end in the message.
    pub runs: Vec<(VariableId, Range<usize>)>,
}

impl Message {
    pub fn bytes(&self) -> usize {
        self.runs.iter().map(|(_, bytes)| bytes.len()).sum()
    }
}

impl Exchange {
    /// The variables that it moves, some of them perhaps more than once.
    pub fn variables(&self) -> impl Iterator<Item = VariableId> {
        let messages = self.sends.iter().chain(&self.receives);
        messages.flat_map(|message| message.runs.chunk_by(|a, b| a.0 == b.0)).map(|runs| runs[0].0)
    }
}
