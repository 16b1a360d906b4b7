//! A send reads the arena and a receive writes it, all of an exchange's at once.

use super::{Plan, require};
use crate::base::Result;
use crate::graph::Exchange;
use crate::plan::{Home, Memory};
use crate::region::{Access, StridedSet, conflicts_within};

pub(super) fn verify_exchange(plan: &Plan, exchange: &Exchange) -> Result<()> {
    let require =
        |holds, fault| require(holds, format_args!("exchange {}", exchange.number), fault);
    let mut runs = Vec::new();
    for (messages, writes) in [(&exchange.sends, false), (&exchange.receives, true)] {
        for message in messages {
            let is_peer = plan
                .ranks
                .is_some_and(|ranks| message.rank < ranks.count && message.rank != ranks.own);
            require(is_peer, "has a message with no other rank")?;
            for (variable, bytes) in &message.runs {
                let Some(&Home { memory: Memory::Arena(start), bytes: room, .. }) =
                    plan.homes.get(*variable)
                else {
                    return require(false, "uses a variable that is not in the arena");
                };
                require(bytes.start < bytes.end && bytes.end <= room, "is out of bounds")?;
                runs.push((StridedSet::run(start + bytes.start..start + bytes.end), writes));
            }
        }
    }
    let accesses = runs.iter().map(|(set, writes)| Access { set, writes: *writes, tag: () });
    conflicts_within(usize::MAX, accesses, |(), (), _| {
        require(false, "receives into bytes that it also uses otherwise")
    })
}
