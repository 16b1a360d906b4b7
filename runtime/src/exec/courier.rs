//! The leader's part in a cluster: it moves each exchange's bytes, and keeps track of failure.
//!
//! A rank that fails runs no more phases, but walks on through its exchanges and sends empty messages. Those
//! stop their receivers in the same way. At the next agreement every rank learns the error.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use super::recorder::Total;
use super::task::Context;
use crate::base::{Error, Result, VariableId};
use crate::cluster::Link;
use crate::graph::{Exchange, Message};
use crate::plan::Plan;

pub(crate) struct Courier {
    link: Arc<Link>,
    /// For each exchange, by its number.
    pub totals: Vec<Total>,
    /// Room for the messages of any one exchange that are not one run of memory.
    packed: Vec<u8>,
    is_sound: bool,
    own_error: Option<Error>,
}

fn packed_bytes(messages: &[Message]) -> usize {
    messages.iter().filter(|message| message.runs.len() != 1).map(Message::bytes).sum()
}

fn address(context: &Context, (variable, bytes): &(VariableId, Range<usize>)) -> *mut [u8] {
    std::ptr::slice_from_raw_parts_mut(
        context.variables[*variable].0.wrapping_add(bytes.start),
        bytes.len(),
    )
}

impl Courier {
    pub(super) fn new(link: Arc<Link>, plan: &Plan) -> Result<Self> {
        let each = plan
            .exchanges()
            .map(|exchange| packed_bytes(&exchange.sends) + packed_bytes(&exchange.receives));
        let (bytes, mut packed) = (each.max().unwrap_or(0), Vec::new());
        packed.try_reserve_exact(bytes).map_err(|_| {
            Error::resource(format!("cannot get {bytes} bytes of memory for messages"))
        })?;
        packed.resize(bytes, 0);
        let last = plan.exchanges().map(|exchange| exchange.number).max();
        let totals = vec![Total::default(); last.map_or(0, |last| last + 1)];
        Ok(Self { link, totals, packed, is_sound: true, own_error: None })
    }

    /// Whether no failure is known of.
    pub(super) fn is_sound(&self) -> bool {
        self.is_sound
    }

    pub(super) fn fail(&mut self, error: Error) {
        self.is_sound = false;
        self.own_error.get_or_insert(error);
    }

    /// Returns any rank's error, or else checks that all have the same `value`.
    pub(super) fn agree(&mut self, value: u64) -> Result<()> {
        self.is_sound = true;
        self.link.agree(
            self.own_error.take().map_or(Ok(value), Err),
            "the ranks have different values for a predicate or selector\n\
             help: a vertex may run on several ranks, so its results must depend on its fields alone",
        )
    }

    /// # Safety
    ///
    /// The exchange is in the context's plan, and nothing else touches the arena meanwhile.
    pub(super) unsafe fn exchange(&mut self, context: &Context, exchange: &Exchange) -> Result<()> {
        let (started, mut free) = (Instant::now(), &mut self.packed[..]);
        let mut room = |message: &Message| {
            free.split_off_mut(..message.bytes()).expect("there is room for every exchange")
        };
        // SAFETY: the verifier found each run in the arena, and that this exchange receives into none that it sends.
        let source = |run| unsafe { &*address(context, run) };
        // SAFETY: likewise, and into none twice. Each is taken once.
        let destination = |run| unsafe { &mut *address(context, run) };

        let (mut sends, mut rooms) = (Vec::new(), Vec::new());
        for message in &exchange.sends {
            if let [only] = &message.runs[..] {
                sends.push((message.rank, source(only)));
                continue;
            }
            let (packed, mut at) = (room(message), 0);
            for bytes in message.runs.iter().map(source) {
                packed[at..at + bytes.len()].copy_from_slice(bytes);
                at += bytes.len();
            }
            sends.push((message.rank, packed));
        }
        for message in &exchange.receives {
            rooms.push(if let [only] = &message.runs[..] {
                destination(only)
            } else {
                room(message)
            });
        }
        let receives = exchange
            .receives
            .iter()
            .zip(&mut rooms)
            .map(|(message, room)| (message.rank, &mut **room));
        self.is_sound &= self.link.exchange(sends.iter().copied(), receives, self.is_sound)?;

        for (message, packed) in
            exchange.receives.iter().zip(rooms).filter(|(message, _)| message.runs.len() != 1)
        {
            let mut at = 0;
            for bytes in message.runs.iter().map(destination) {
                bytes.copy_from_slice(&packed[at..at + bytes.len()]);
                at += bytes.len();
            }
        }
        self.totals[exchange.number].add(started.elapsed());
        Ok(())
    }
}
