//! Runs one split vertex on the caller's own data, with no graph.
//!
//! There is no plan to verify. Each field is a borrow, so Rust has already shown that none overlaps
//! a writable one, and different units of a writable field are disjoint.

use std::cell::Cell;
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::cpu::SimdLevel;

use super::call::call;
use super::dispatch::pays_for_waking;
use super::hardware;
use super::par_grids::with_planes;
use super::par_reduce::with_results;
use super::pool::{Round, Team, Work};
use crate::base::arithmetic::{chunks, share};
use crate::base::{Error, ErrorKind, Result};
use crate::machine::Machine;
use crate::machine::tuning::{
    PROBE_GROWTH, REMEMBERED_VERTICES, TASKS_PER_THREAD, claims_for, first_probe, is_worth_sharing,
};
use crate::vertex::{
    AccessMap, Cut, FieldKind, Fields, Form, Frame, Lattice, Lent, ScratchBuffer, Signature,
    SplitVertex, common_length,
};

thread_local! {
    /// What a test has put in place of the host's machine and best level.
    static SUBSTITUTE: Cell<Option<(Machine, SimdLevel)>> = const { Cell::new(None) };
    static SCRATCH: Cell<ScratchBuffer> = Cell::default();
    /// Some vertices, by the addresses of their entries, and the units that each has done quickly.
    static QUICK: [Cell<(usize, usize)>; REMEMBERED_VERTICES] = Default::default();
}

pub(crate) fn with_par_settings<R>(
    machine: Machine,
    level: SimdLevel,
    run: impl FnOnce() -> R,
) -> R {
    QUICK.with(|quick| quick.iter().for_each(|known| known.set((0, 0))));
    let (before, result) = (SUBSTITUTE.replace(Some((machine, level))), run());
    SUBSTITUTE.set(before);
    result
}

fn settings() -> (Machine, SimdLevel) {
    static HOST: LazyLock<(Machine, SimdLevel)> = LazyLock::new(|| {
        let machine = Machine::new(hardware(), None).expect("the default thread count is in range");
        (machine, SimdLevel::best().checked().expect("the CPU has its best level"))
    });
    SUBSTITUTE.get().unwrap_or_else(|| *HOST)
}

/// What a `par_` function calls.
#[inline]
pub fn par<V: SplitVertex>(fields: &mut [Lent<'_>]) -> Result<()> {
    par_erased(V::SIGNATURE, const { V::SIGNATURE.flat_grids() }, fields)
}

/// For a split vertex, whose signature has these `flat_grids`.
#[inline(always)]
pub(super) fn par_erased(
    signature: &'static Signature,
    flat_grids: u64,
    fields: &mut [Lent<'_>],
) -> Result<()> {
    let mut slots = signature.slots();
    assert!(
        fields.iter().all(|lent| slots.next().is_some_and(|slot| lent.suits(&slot)))
            && slots.next().is_none()
    );
    if signature.each.is_some() {
        for lent in &mut *fields {
            lent.cut = Cut::By(AccessMap::Whole);
        }
        // SAFETY: the fields suit the signature.
        return unsafe { par_at_points(signature, flat_grids, fields) };
    }
    let lengths = signature.slots().zip(&*fields).map(|(slot, lent)| (slot, lent.rows.len));
    let units = common_length(lengths).map_err(|(problem, help)| {
        let help = help.unwrap_or(
            "split fields are cut alike; pass a longer one as a `RowsRef` or `RowsMut`, so that each row \
             holds all that goes with one element or row of the others",
        );
        Error::invalid(format!("vertex `{}`: {problem}\nhelp: {help}", signature.display_name()))
    })?;
    for (slot, lent) in signature.slots().zip(&mut *fields) {
        lent.cut = Cut::By(slot.access(units, lent.rows.len));
    }
    // SAFETY: the fields suit the signature, and each is cut as it declares.
    unsafe { run(signature, fields, units, None) }
}

/// Slices of one length need no lattice.
///
/// # Safety
///
/// The fields suit the signature, whose `flat_grids` are these.
#[inline(always)]
unsafe fn par_at_points(
    signature: &'static Signature,
    flat_grids: u64,
    fields: &mut [Lent<'_>],
) -> Result<()> {
    let is_grid = |at: usize| flat_grids >> (at % 64) & 1 == 1;
    let len = fields.get(flat_grids.trailing_zeros() as usize).map_or(0, |first| first.rows.len);
    let is_flat =
        |(at, lent): (usize, &Lent<'_>)| !is_grid(at) || (lent.is_slice() && lent.rows.len == len);
    if flat_grids == 0 || !fields.iter().enumerate().all(is_flat) {
        // SAFETY: as the caller promises, and `with_planes` cuts each grid as the lattice says.
        return unsafe {
            with_planes(signature, fields, &|fields, lattice| {
                run(signature, fields, lattice.units(), Some(lattice))
            })
        };
    }
    for (_, lent) in fields.iter_mut().enumerate().filter(|(at, _)| is_grid(*at)) {
        lent.cut = Cut::By(AccessMap::ONE_TO_ONE);
    }
    // SAFETY: as the caller promises, and each grid is a slice that is cut with the rest.
    unsafe { run(signature, fields, len, None) }
}

/// # Safety
///
/// The fields suit the signature, and each that is written has so many units and is cut by them, or is reduced.
#[inline(always)]
unsafe fn run(
    signature: &'static Signature,
    fields: &mut [Lent<'_>],
    units: usize,
    lattice: Option<&Lattice>,
) -> Result<()> {
    let (machine, level) = settings();
    let run = |fields: &[Lent<'_>], piece| {
        Par { signature, fields, lattice, level, piece }.run(units, &machine)
    };
    match signature.reduces() {
        // SAFETY: the fields suit the signature, and `run` calls the vertex a piece at a time.
        true => unsafe {
            with_results(signature, fields, units, lattice, |fields, piece| {
                run(fields, Some(piece))
            })
        },
        false => run(fields, None),
    }
}

/// Its fields suit its signature.
struct Par<'a> {
    signature: &'static Signature,
    fields: &'a [Lent<'a>],
    lattice: Option<&'a Lattice>,
    level: SimdLevel,
    /// The units of each call but the last, if they are fixed.
    piece: Option<usize>,
}

impl Par<'_> {
    fn run(&self, units: usize, machine: &Machine) -> Result<()> {
        let entry = self.signature.entry as usize;
        let slot = entry / 16 % REMEMBERED_VERTICES;
        let (known, quick_units) = QUICK.with(|quick| quick[slot].get());
        let (started, was_quick) = (Instant::now(), known == entry && units <= quick_units);
        let is_alone = match was_quick {
            // SAFETY: no other call is running.
            true => unsafe { self.call(0..units) }.map(|()| true)?,
            false => self.probe(units, machine)?,
        };
        let is_quick = is_alone && !is_worth_sharing(started.elapsed());
        if is_quick != was_quick {
            QUICK.with(|quick| quick[slot].set((entry, if is_quick { units } else { 0 })));
        }
        Ok(())
    }

    /// Runs all the units, and returns whether it did so alone.
    fn probe(&self, units: usize, machine: &Machine) -> Result<bool> {
        let cost = self.cost();
        let (mut width, mut time) = (machine.width_for_cost(cost), machine.least_time(cost));
        let (mut rest, mut probe) =
            (0..units, first_probe(units, machine).next_multiple_of(self.piece.unwrap_or(1)));
        // Bytes say nothing of arithmetic. So unless they call for every thread, the caller begins
        // alone, on ever larger parts, for as long as the rest looks too quick to share.
        while width < machine.threads && probe < rest.len() {
            let started = Instant::now();
            // SAFETY: no other call is running.
            unsafe { self.call(rest.start..rest.start + probe) }?;
            rest.start += probe;
            time = time.max(started.elapsed().mul_f32(rest.len() as f32 / probe as f32));
            width = width.max(machine.width_for_time(time));
            if width > 1 {
                break;
            }
            probe *= PROBE_GROWTH;
        }
        match width.min(rest.len().div_ceil(self.piece.unwrap_or(1))) {
            // SAFETY: no other call is running.
            0 | 1 => unsafe { self.call(rest) }.map(|()| true),
            width => self.share(rest, width, time, machine).map(|()| false),
        }
    }

    fn share(
        &self,
        units: Range<usize>,
        width: usize,
        time: Duration,
        machine: &Machine,
    ) -> Result<()> {
        let tasks =
            units.len().div_ceil(self.piece.unwrap_or(1)).min(width * TASKS_PER_THREAD.end());
        // Cuts on multiples of a cache line's bytes leave each call whole vectors of any element.
        let quantum =
            if units.len() / tasks >= machine.line_bytes() { machine.line_bytes() } else { 1 };
        let (quanta, quantum) = self
            .piece
            .map_or((units.len() / quantum, quantum), |piece| (units.len().div_ceil(piece), piece));
        let edge = |task| match task == tasks {
            true => units.end,
            false => units.start + share(quanta, task, tasks) * quantum,
        };
        let claims = claims_for(time / width as u32).max(*TASKS_PER_THREAD.start());
        let work = Work {
            rounds: &[Round::new(tasks, width, claims)],
            turns: 1,
            is_long: pays_for_waking(time),
        };
        let has_failed = AtomicBool::new(false);
        let run = |_, _, tasks: Range<usize>| match has_failed.load(Relaxed) {
            true => Ok(()),
            // SAFETY: the team runs each task once, and different tasks have different units and pieces.
            false => unsafe { self.call(edge(tasks.start)..edge(tasks.end)) }
                .inspect_err(|_| has_failed.store(true, Relaxed)),
        };
        Team::with_spare(width, |team| team.run(work, || 1, run))
    }

    /// The bytes of the split fields. A row of a ragged list counts as one element.
    fn cost(&self) -> usize {
        if let Some(lattice) = self.lattice {
            return lattice.bytes();
        }
        let bytes = self.signature.slots().zip(self.fields).map(|(field, Lent { rows, .. })| {
            match field.kind {
                FieldKind::Data(_, _, element) if field.split || field.halo || field.is_grid() => {
                    rows.len.saturating_mul(rows.width.max(1) * element.size)
                }
                _ => 0,
            }
        });
        bytes.fold(0, usize::saturating_add)
    }

    /// # Safety
    ///
    /// The units are within the split fields, and no other call on any of them or their pieces is running.
    unsafe fn call(&self, units: Range<usize>) -> Result<()> {
        // SAFETY: as the caller promises.
        unsafe {
            match self.piece {
                Some(piece) if units.len() > piece => {
                    chunks(units, piece).try_for_each(|units| self.call_once(units))
                }
                _ => self.call_once(units),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::call`].
    unsafe fn call_once(&self, units: Range<usize>) -> Result<()> {
        let fields = Fields::Lent { lent: self.fields };
        let Self { level, lattice, .. } = *self;
        let frame =
            Frame { fields, units, first_unit: 0, level, lattice, wanted: &[], is_checked: false };
        // Taken out, since the vertex may call another such function.
        let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default();
        // SAFETY: the fields suit the signature, and the caller vouches for the units.
        let outcome = unsafe { call(self.signature, &frame, &mut scratch) };
        let _ = SCRATCH.try_with(|kept| kept.set(scratch));
        outcome.map_err(|failure| {
            let name = self.signature.display_name();
            if self.signature.each.is_some() {
                return Error::new(ErrorKind::Run, format!("vertex `{name}` {failure}"));
            }
            let first =
                self.signature.fields.iter().find(|field| field.split).map(|field| &field.kind);
            let noun = if matches!(first, Some(FieldKind::Data(_, Form::Rows, _))) {
                "rows"
            } else {
                "elements"
            };
            let units = &frame.units;
            Error::new(ErrorKind::Run, format!("vertex `{name}` on {noun} {units:?} {failure}"))
        })
    }
}
