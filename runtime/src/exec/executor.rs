//! A verified plan with its memory, and the host's view of that between runs.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, MutexGuard};

use crate::cpu::SimdLevel;

use super::CancelHandle;
use super::arena::{Arena, check_room};
use super::courier::Courier;
use super::dispatch::pays_for_waking;
use super::leader::Leader;
use super::pool::{Round, Team, Work};
use super::task::{Context, Workspace};
use super::transfer::{Toward, transfer};
use crate::base::arithmetic::share;
use crate::base::pages::Pages;
use crate::base::{Element, Error, Result, VariableId};
use crate::cluster::Link;
use crate::machine::Machine;
use crate::machine::tuning::TASKS_PER_THREAD;
use crate::plan::{Home, Loan, Memory, Plan, VerifiedPlan};
use crate::region::{Access, conflicts};
use crate::vertex::{Base, Bases};
use crate::view::{Layout, Patch};

pub(crate) struct Settings {
    pub check: bool,
    pub huge_pages: bool,
    pub link: Option<Arc<Link>>,
}

pub(crate) struct Executor {
    leader: Leader,
    pub(super) context: Context,
    /// Kept between runs only for its memory.
    pub(super) loans: Vec<Loan>,
    machine: Machine,
    has_run: bool,
    arena: Arena,
}

/// Another plan of the same programs, ready to take the place of an executor's own.
pub(crate) struct Standby {
    plan: VerifiedPlan,
    leader: Leader,
    has_run: bool,
}

impl Standby {
    pub fn has_run(&self) -> bool {
        self.has_run
    }
}

impl Executor {
    pub fn new(
        plan: VerifiedPlan,
        machine: &Machine,
        level: SimdLevel,
        Settings { check, huge_pages, link }: Settings,
    ) -> Result<Self> {
        let pages = Pages { are_huge: huge_pages, are_sparse: link.is_some() };
        let arena_with =
            |pages| Arena::new(plan.shared_bytes, plan.local_bytes, plan.threads, pages);
        // What no program writes may only ever be bound, and then needs no memory.
        let arena = arena_with(pages).or_else(|error| {
            check_room(plan.written_bytes()).map_err(|_| error)?;
            arena_with(Pages { are_sparse: true, ..pages }).map(Arena::overdrawn)
        })?;
        let courier = link.map(|link| Courier::new(link, &plan)).transpose()?;
        let (leader, stop) = (Leader::new(&plan, machine, courier), CancelHandle::new());
        let scratch_grew = AtomicBool::new(false);
        let (variables, locals) = Default::default();
        let mut context = Context { plan, variables, locals, level, check, stop, scratch_grew };
        find_bases(&mut context, &arena);
        Ok(Self { leader, context, loans: Vec::new(), machine: *machine, has_run: false, arena })
    }

    /// Makes room for the plan. Its lasting variables must have the same homes as now.
    pub fn standby(&mut self, plan: VerifiedPlan) -> Result<Standby> {
        self.make_room(&plan)?;
        Ok(Standby { leader: Leader::new(&plan, &self.machine, None), plan, has_run: false })
    }

    fn make_room(&mut self, plan: &Plan) -> Result<()> {
        assert!(
            plan.threads == self.plan().threads && plan.ranks.is_none() && self.courier().is_none()
        );
        let outcome = self.arena.make_room(plan.shared_bytes, plan.local_bytes, plan.threads);
        find_bases(&mut self.context, &self.arena);
        outcome
    }

    /// It cannot fail for a plan that this executor has made room for, until that is given back.
    pub fn change_places(&mut self, other: &mut Standby) -> Result<()> {
        self.make_room(&other.plan)?;
        std::mem::swap(&mut self.context.plan, &mut other.plan);
        std::mem::swap(&mut self.leader, &mut other.leader);
        std::mem::swap(&mut self.has_run, &mut other.has_run);
        find_bases(&mut self.context, &self.arena);
        Ok(())
    }

    /// Frees what only other plans needed.
    pub fn give_back_room(&mut self) {
        self.arena.give_back_room(self.context.plan.shared_bytes);
        find_bases(&mut self.context, &self.arena);
    }

    pub fn plan(&self) -> &Plan {
        &self.context.plan
    }

    /// In the first program.
    pub fn writes(&self, variable: VariableId) -> bool {
        let plan = &self.context.plan;
        !plan.programs.is_empty() && plan.written_by(0).any(|written| written == variable)
    }

    pub fn workspaces(&self) -> impl Iterator<Item = MutexGuard<'_, Workspace>> {
        self.leader.workspaces()
    }

    pub fn courier(&self) -> Option<&Courier> {
        self.leader.courier.as_ref()
    }

    pub fn forget_exchanges(&mut self) {
        if let Some(courier) = &mut self.leader.courier {
            courier.totals.fill(Default::default());
        }
    }

    pub fn cancel_handle(&self) -> CancelHandle {
        self.context.stop.clone()
    }

    pub fn run(&mut self, program: usize) -> Result<()> {
        let Self { leader, context, .. } = self;
        context
            .plan
            .check_bound(program, |variable| context.variables[variable].0 != Base::NOWHERE.0)?;
        if !std::mem::replace(&mut self.has_run, true) {
            // Starting threads allocates, which later runs must not.
            if context.plan.phases.iter().any(|phase| phase.tasks.len() > 1) {
                leader.team.prepare();
            }
            // An engine that runs on the caller's slices may never need a page of its own.
            if self.loans.is_empty() {
                self.arena.touch_padding();
            }
        }
        let result =
            leader.walk(context, &context.plan.programs[program], 1).and_then(|()| leader.agree(0));
        // Stored only when set, because every thread keeps this cache line.
        if context.scratch_grew.load(Relaxed) {
            context.scratch_grew.store(false, Relaxed);
            leader.level_scratch();
        }
        result.inspect_err(|error| context.stop.recover(error))
    }

    fn is_in_arena(&self, variable: VariableId) -> bool {
        matches!(self.plan().homes[variable].memory, Memory::Arena(_))
    }

    fn raw_bytes(&self, variable: VariableId) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(
            self.context.variables[variable].0,
            self.own_bytes(variable),
        )
    }

    fn own_bytes(&self, variable: VariableId) -> usize {
        let home = &self.plan().homes[variable];
        if matches!(home.memory, Memory::Lent(_)) { 0 } else { home.bytes }
    }

    /// Refuses to let the host fill so many bytes, if the system has not promised them and would not.
    pub fn check_room(&self, bytes: usize) -> Result<()> {
        self.arena.check_room(bytes)
    }

    /// A variable's memory. Tasks run only inside `run`, which takes `&mut self`.
    pub fn bytes(&self, variable: VariableId) -> &[u8] {
        // SAFETY: the plan or the arena keeps its home alive, and nothing writes that while `self` is shared.
        unsafe { &*self.raw_bytes(variable) }
    }

    pub fn bytes_mut(&mut self, variable: VariableId) -> &mut [u8] {
        assert!(self.is_in_arena(variable));
        // SAFETY: its home is within the arena, and `&mut self` is the only way there.
        unsafe { &mut *self.raw_bytes(variable) }
    }

    /// Appends a view's elements to `values`, which has room for them.
    pub fn read<T: Element>(&self, layout: &Layout, values: &mut Vec<T>) {
        let room: &mut [MaybeUninit<T>] = &mut values.spare_capacity_mut()[..layout.len()];
        // SAFETY: the arena is only read, and nothing writes it while `self` is shared. A layout has
        // each of its positions, so all of the room is then written.
        unsafe {
            self.move_view(layout, size_of::<T>(), Base(room.as_mut_ptr().cast()), Toward::Dense);
            values.set_len(values.len() + layout.len());
        }
    }

    pub fn read_into<T: Element>(&self, layout: &Layout, values: &mut [T]) {
        assert!(values.len() == layout.len());
        // SAFETY: the arena is only read, and nothing writes it while `self` is shared.
        unsafe {
            self.move_view(layout, size_of::<T>(), Base(values.as_mut_ptr().cast()), Toward::Dense)
        }
    }

    /// Copies `values`, of `size` bytes each, into a view.
    pub fn write(&mut self, layout: &Layout, size: usize, values: &[u8]) {
        assert!(
            values.len() == layout.len() * size
                && layout.variables().all(|variable| self.is_in_arena(variable))
        );
        // SAFETY: `values` is only read, and `&mut self` is the only way to the arena.
        unsafe { self.move_view(layout, size, Base(values.as_ptr().cast_mut()), Toward::Scattered) }
    }

    /// A large view is shared out as a phase's tasks are, so that each page is first touched by the
    /// thread that will use it.
    ///
    /// # Safety
    ///
    /// `values` holds as many elements as the view. The caller may write the side that this is
    /// `toward`, and read the other.
    unsafe fn move_view(&self, layout: &Layout, size: usize, values: Base, toward: Toward) {
        let variables = &self.context.variables;
        let fits = |patch: &Patch| {
            patch.slab().addresses(0, size).bounds().end <= self.own_bytes(patch.variable)
        };
        assert!(layout.patches().all(fits));
        let move_part = |part: std::ops::Range<usize>| {
            let (values, bytes) = (&values, part.start * size);
            // SAFETY: both sides are in bounds, the caller vouches for access, and parts that move
            // at once write different bytes.
            unsafe {
                transfer(
                    layout,
                    &part,
                    &Bases::without_local(variables),
                    size,
                    values.0.wrapping_add(bytes),
                    toward,
                    false,
                )
            }
        };
        let cost = (layout.len() * size).saturating_mul(2);
        let time = self.machine.least_time(cost);
        let width = self.machine.width_for_transfer(cost);
        if width == 1 || (toward == Toward::Scattered && self.repeats_a_byte(layout, size)) {
            return move_part(0..layout.len());
        }
        let tasks = width * TASKS_PER_THREAD.start();
        let work = Work {
            rounds: &[Round::new(tasks, width, usize::MAX)],
            turns: 1,
            is_long: pays_for_waking(time),
        };
        let _cannot_fail = Team::with_spare(width, |team| {
            team.run(
                work,
                || 1,
                |_, _, part| {
                    move_part(
                        share(layout.len(), part.start, tasks)
                            ..share(layout.len(), part.end, tasks),
                    );
                    Ok(())
                },
            )
        });
    }

    fn repeats_a_byte(&self, layout: &Layout, size: usize) -> bool {
        let bytes = |patch: &Patch| {
            patch.slab().addresses(self.context.variables[patch.variable].0.addr(), size)
        };
        if layout.as_dense().is_some() {
            return false;
        }
        let sets: Vec<_> = layout.patches().map(bytes).collect();
        let accesses = sets.iter().map(|set| Access { set, writes: true, tag: () });
        conflicts(accesses, |(), (), _| Err(Error::invalid(""))).is_err()
    }
}

/// The arena has room for the context's plan.
fn find_bases(Context { plan, variables, locals, .. }: &mut Context, arena: &Arena) {
    let base = |home: &Home| match &home.memory {
        Memory::Arena(start) => arena.home(*start, home.bytes),
        Memory::Constant(values) => Base(values.as_ptr().cast_mut()),
        Memory::Lent(_) | Memory::Windows(_) => Base::NOWHERE,
    };
    *variables = plan.homes.iter().map(base).collect();
    *locals = (0..plan.threads).map(|thread| arena.local(thread)).collect();
}
