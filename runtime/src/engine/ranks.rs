//! The host's view of variables that are shared out between ranks.

use std::hash::Hash;
use std::ops::Range;
use std::sync::{Arc, MutexGuard};

use super::{Engine, Host, room_for};
use crate::base::element::{as_bytes, as_bytes_mut};
use crate::base::{Element, Result, ensure};
use crate::cluster::{Link, Ranks, digest};
use crate::view::Tensor;

/// An engine's place in a cluster.
pub(super) struct Member {
    pub link: Arc<Link>,
    pub ranks: Ranks,
    /// Of what was compiled. It tells this engine from the cluster's others.
    pub digest: u64,
}

impl Host {
    /// Returns `outcome` or, on a cluster, any rank's error, and checks that all are about to do the same.
    #[inline]
    pub(super) fn begin_together(
        &self,
        outcome: Result<()>,
        action: impl Hash,
    ) -> Result<Option<MutexGuard<'_, ()>>> {
        let Some(member) = &self.member else { return outcome.map(|()| None) };
        let reserved = member.link.reserve()?;
        member.link.agree(
            outcome.map(|()| digest((member.digest, action))),
            "the ranks are not all doing the same thing\n\
             help: every rank must compile, run and read alike, and in the same order; only `read_owned` and the writes are its own affair",
        )?;
        Ok(Some(reserved))
    }

    /// A view's positions, as runs with their owners.
    fn owners<T>(&self, view: &Tensor<T>, ranks: Ranks) -> Result<Vec<(Range<usize>, usize)>> {
        Ok(ranks.runs(self.variables.tile_runs(&view.layout, &(0..ranks.tiles))?))
    }
}

impl Engine {
    /// The ranges of `view.flatten()` that this rank owns, in order. One process owns it all.
    pub fn owned<T: Element>(&self, view: &Tensor<T>) -> Result<Vec<Range<usize>>> {
        self.host.check_visible(view)?;
        let Some(&Member { ranks, .. }) = self.host.member.as_ref() else {
            return Ok(Vec::from_iter(Some(0..view.len()).filter(|all| !all.is_empty())));
        };
        Ok(self
            .host
            .owners(view, ranks)?
            .into_iter()
            .filter(|run| run.1 == ranks.own)
            .map(|run| run.0)
            .collect())
    }

    /// The elements of the [`owned`](Self::owned) ranges, end to end. No other rank takes part.
    pub fn read_owned<T: Element>(&self, view: &Tensor<T>) -> Result<Vec<T>> {
        let owned = self.owned(view)?;
        let mut values = room_for(owned.iter().map(Range::len).sum())?;
        owned
            .into_iter()
            .for_each(|positions| self.executor.read(&view.layout.part(positions), &mut values));
        Ok(values)
    }

    /// Copies `values` into the [`owned`](Self::owned) ranges, end to end. No other rank takes part.
    #[track_caller]
    pub fn write_owned<T: Element>(&mut self, view: &Tensor<T>, mut values: &[T]) -> Result<()> {
        self.host.check_writable(view)?;
        let owned = self.owned(view)?;
        let (wanted, given) = (owned.iter().map(Range::len).sum::<usize>(), values.len());
        ensure!(
            given == wanted,
            "this rank owns {wanted} elements of a view of shape {:?}, but was given {given}\n\
             help: `owned` gives their ranges; `write` takes the whole view",
            view.shape()
        );
        for positions in owned {
            let here;
            (here, values) = values.split_at(positions.len());
            self.executor.write(&view.layout.part(positions), size_of::<T>(), as_bytes(here));
        }
        Ok(())
    }

    pub(super) fn check_owned<T>(&self, view: &Tensor<T>) -> Result<()> {
        let Some(&Member { ranks, .. }) = self.host.member.as_ref() else { return Ok(()) };
        ensure!(
            self.host.owners(view, ranks)?.iter().all(|run| run.1 == ranks.own),
            "rank {} does not own all of this view of `{}`, so it cannot borrow it as a slice\n\
             help: slice it to one of the ranges that `owned` gives, or use `read` or `write`",
            ranks.own,
            self.host.variables.name_of(&view.layout)
        );
        Ok(())
    }

    /// Every rank sends its part of a view to every other, if all are `ready`.
    pub(super) fn gather<T: Element>(
        &self,
        member: &Member,
        view: &Tensor<T>,
        values: &mut [T],
        ready: Result<()>,
    ) -> Result<()> {
        let Member { link, ranks, .. } = member;
        let prepared = ready.and_then(|()| {
            let (owners, mut lens) = (self.host.owners(view, *ranks)?, vec![0; ranks.count]);
            owners.iter().for_each(|(positions, rank)| lens[*rank] += positions.len());
            let part = |(rank, len)| match rank == ranks.own {
                true => self.read_owned(view),
                false => room_for(len).map(|mut room| {
                    room.resize(len, T::zeroed());
                    room
                }),
            };
            Ok((lens.into_iter().enumerate().map(part).collect::<Result<Vec<_>>>()?, owners))
        });
        let action = ("read", size_of::<T>(), Vec::from_iter(view.layout.patches()));
        let _reserved =
            self.host.begin_together(prepared.as_ref().map(drop).map_err(Clone::clone), action)?;
        let (mut parts, owners) = prepared?;

        let own = std::mem::take(&mut parts[ranks.own]);
        let sends =
            (0..ranks.count).filter(|&rank| rank != ranks.own).map(|rank| (rank, as_bytes(&own)));
        link.exchange(sends, parts.iter_mut().map(|part| as_bytes_mut(part)).enumerate(), true)?;
        parts[ranks.own] = own;
        let mut parts: Vec<&[T]> = parts.iter().map(Vec::as_slice).collect();
        for (positions, rank) in owners {
            let here;
            (here, parts[rank]) = parts[rank].split_at(positions.len());
            values[positions].copy_from_slice(here);
        }
        Ok(())
    }
}
