//! The sizes and thresholds that the compiler and the executor take from the machine, each with its reason. None affects a result.
//!
//! They were measured on two cores. A *cost* is roughly the bytes that some work touches.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::{Knob, Machine};

/// What beginning a call costs, whatever its fields hold.
pub(crate) const CALL_COST: usize = 256;
/// How many plain fields are as dear to begin as the scattered side of a copy.
pub(crate) fn scattered_fields(patches: usize) -> usize {
    3 + patches.min(FEW_PARTS) / 2
}
/// Steps in a phase. It bounds the work of adding one more, which keeps compiling linear.
pub(crate) const MOST_STEPS: usize = 64;
/// Enough tasks to even out uneven work by stealing, and few enough to cost nothing.
pub(crate) const TASKS_PER_THREAD: RangeInclusive<usize> = 4..=64;
/// Up to this many tiles, a call for each costs too little to matter.
pub(crate) const FEW_TILES: usize = 16;
/// The cache lines of each source row that a transposing copy takes together, so that the
/// hardware prefetcher has a run to follow.
pub(crate) const TRANSPOSED_LINES: usize = 4;
/// Allocations of a page or more are followed by a gap of an odd number of cache lines. A power of
/// two apart, they would fight over the same cache sets.
pub(crate) const STAGGERED_FROM: usize = 4096;
pub(crate) const STAGGER: usize = 17 * 64;

/// A view of up to this many regular parts costs by its parts. Rows of any other are listed,
/// unless there are very many for its parts: it is then staged.
pub(crate) const FEW_PARTS: usize = 64;
pub(crate) const MOST_LISTED_ROWS: usize = 1 << 17;

/// Fusion and wavefronts are optional, so they give up on views that unroll into more runs than this.
pub(crate) fn fusion_budget(sets: usize) -> usize {
    (1 << 14) + 64 * sets
}

/// How far a loop is unrolled to turn its swaps into changes of name. Six turns bring back any
/// mixture of pairs and triples.
pub(crate) const MOST_RENAMED_TURNS: usize = 6;
pub(crate) const MOST_RENAMED_NODES: usize = 1 << 16;
/// Each level of loops that is unrolled multiplies the code. Further out, a real swap is small beside the loops within.
pub(crate) const MOST_RENAMED_LEVELS: usize = 2;

/// Calls in a wavefront, which bound the time to plan one, and the phases of a loop that it may replace. More would save little.
pub(crate) const MOST_WAVEFRONT_CALLS: usize = 2048;
pub(crate) const MOST_WAVEFRONT_PHASES: usize = 32;

/// With fewer phases than this in the second cache, more in the last level are better.
pub(crate) const ENOUGH_WAVEFRONT_PHASES: usize = 6;

/// The strips for each thread. More even out the work, but each spends its `ramp` of bands filling and draining,
/// which should be a small part of it.
pub(crate) fn strips_per_thread(bands_per_thread: usize, ramp: usize) -> usize {
    const RAMPS: usize = 16;
    (bands_per_thread / (RAMPS * ramp)).clamp(1, *TASKS_PER_THREAD.start())
}

/// Calls in all the panels of a wavefront, each of which takes a few kilobytes and microseconds to plan.
pub(crate) const MOST_PANEL_CALLS: usize = 1 << 14;

/// What a wavefront is judged by, beside another for the same steps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Merit {
    /// Over that of its kernels alone, in the second cache: without waiting for memory, and in all.
    in_cache: f64,
    time: f64,
    /// The share of its work that is in seams, or is done more than once.
    surplus: f64,
}

impl Merit {
    pub fn has_little_surplus(self) -> bool {
        self.surplus < 0.24
    }

    /// Nothing can save more traffic than one that `has_all_turns`.
    pub fn leaves_little_to_gain(self, has_all_turns: bool) -> bool {
        let time = if has_all_turns { self.in_cache } else { self.time };
        time < 1.15 && self.has_little_surplus()
    }

    pub fn beats(self, other: Self) -> bool {
        (!self.has_little_surplus(), self.time) < (!other.has_little_surplus(), other.time)
    }
}

/// Whether a panel's lines are long enough, if beginning and ending them adds this share to their time.
pub(crate) fn accepts_line_overhead(share: f64) -> bool {
    share <= 0.5
}

/// Whether a panel's last call, which `lag`s behind its first, still has many of its bands in common with that.
pub(crate) fn is_wide_enough(width: usize, lag: usize) -> bool {
    width > lag + lag / 2
}

/// A dimension that a wavefront may be cut in, in bands. A seam is on average as wide as the `lag`.
#[derive(Clone, Copy)]
pub(crate) struct Axis {
    pub len: usize,
    pub lag: usize,
}

/// Into how many parts to cut each of two axes, for so many threads. The first is cut at least once if it `is_periodic`,
/// or its start would wait for its end.
pub(crate) fn tile_counts(axes: [Axis; 2], is_periodic: bool, threads: usize) -> [usize; 2] {
    /// What twice the tasks are worth, for stealing.
    const SPARE_TASKS: f64 = 0.02;
    let time = |counts: [usize; 2]| {
        // For each axis, its strips and then its seams: how many, and their share of the work.
        let [along, across] = [0, 1].map(|at| {
            let seams = counts[at] - 1 + usize::from(is_periodic && at == 0);
            let share = ((seams * axes[at].lag) as f64 / axes[at].len as f64).min(1.0);
            [(counts[at], 1.0 - share), (seams, share)]
        });
        // What is in a seam comes from memory again.
        let mut time = along[1].1 + across[1].1;
        for ((a, a_share), (b, b_share)) in along.iter().flat_map(|a| across.map(|b| (*a, b))) {
            time += a_share * b_share * (a * b).next_multiple_of(threads) as f64
                / (a * b).max(1) as f64;
        }
        time
    };
    let mut best = (f64::INFINITY, [1, 1]);
    for doublings in 0..=TASKS_PER_THREAD.start().ilog2() {
        let tasks = threads << doublings;
        for columns in 1..=tasks.min(axes[1].len) {
            let strips =
                (tasks / columns).max(1 + usize::from(is_periodic)).min(axes[0].len).max(1);
            let time = time([strips, columns]) - SPARE_TASKS * f64::from(doublings);
            if time < best.0 {
                best = (time, [strips, columns]);
            }
        }
    }
    best.1
}

/// Whether bands that are linked to others at no constant distance are a border, and not much of the axis.
pub(crate) fn is_border(bands: usize, axis: usize) -> bool {
    bands <= axis / 4
}

/// Whether the critical `path` through a wavefront's strips and seams is short enough, over an even share of the
/// work. Staying in the cache seldom wins back more.
pub(crate) fn accepts_longer_path(path: f64) -> bool {
    path <= 1.4
}

/// Whether a wavefront with this share of its phases' `traffic` pays for its dearer calls.
pub(crate) fn saves_enough(traffic: f64) -> bool {
    traffic <= 0.8
}

/// Links between a wavefront's calls. A stencil has a few for each call, and its borders some more.
pub(crate) fn most_links(calls: usize) -> usize {
    (1 << 14) + 32 * calls
}

/// A scalar node writes up to this many bytes, of which a wavefront can keep a copy for each turn. It costs no more
/// than handing it to another thread would.
pub(crate) const SCALAR_BYTES: usize = 256;
pub(crate) const SCALAR_COST: usize = 128 << 10;
/// A scalar step that writes up to this many bytes runs on every rank, which is quicker than a message.
pub(crate) const REPLICATED_BYTES: usize = 64;

/// How many steps of a time loop one exchange should serve. More would outgrow a wavefront's cache.
pub(crate) const STEPS_IN_A_STINT: usize = 16;

/// In a long loop, ranks ask one another about failures this often, which makes that cost nothing.
pub(crate) const STEPS_BETWEEN_AGREEMENTS: usize = 4096;

/// Whether a rank should add `surplus` to some cost, to spare an exchange. Every rank must give the same
/// answer, so the machine has no say.
pub(crate) fn accepts_widening(surplus: usize, cost: usize) -> bool {
    surplus <= cost / 4
}

/// A window has room for this many times what it carries, which bounds the cost of moving that.
pub(crate) const WINDOW_ROOM: usize = 4;

/// The most of each thread's own memory that a dropped engine leaves for the next.
pub(crate) const SPARE_LOCAL_BYTES: usize = 256 << 10;

/// How long a waiting thread spins, which covers the gap between two phases.
pub(crate) const SPIN: Duration = Duration::from_micros(20);
/// By when it has stopped yielding and gone to sleep: several times what waking it costs.
pub(crate) const YIELD: Duration = Duration::from_micros(300);
/// How long a thread waits before it steals. The threads of an even round end within moments of
/// one another, and stealing then would only move data out of its core's cache.
pub(crate) const PATIENCE: Duration = Duration::from_nanos(1500);
/// The time in tasks that pays for one more thread on a core of its own: a few barriers' worth.
pub(crate) const THREAD_TIME: Duration = Duration::from_micros(10);
/// The time that pays for a thread without a core of its own. A phase that has taken this long is
/// also believed to be slow at once, since waking threads costs far less.
pub(crate) const VERY_SLOW: Duration = Duration::from_micros(400);
/// About what waking a worker costs its leader, with the wait until it comes.
pub(crate) const WAKING_TIME: Duration = Duration::from_micros(30);
/// Turns of a stretch between timings, which makes the clock's cost negligible.
pub(crate) const UNTIMED_TURNS: usize = 63;
/// Phases in one job. It bounds the search of a worker that joins in the middle.
pub(crate) const MOST_ROUNDS: usize = 256;
/// The lines of a recurrence that run side by side, out of so many. Two vectors hide one another's latency.
pub(crate) fn recurrence_lanes(lines: usize) -> usize {
    1 << (lines / 4).clamp(16, 32).ilog2()
}
/// The runs through memory that a vertex at a point prefetches.
pub(crate) const MOST_PACED_PREFETCHES: usize = 32;
/// How many workers a short job tries for each empty seat, so that it never asks them all.
pub(crate) const PROBES_PER_SEAT: usize = 2;

/// How fast the parts grow that a `par_` function times. Each costs a call and a look at the clock.
pub(crate) const PROBE_GROWTH: usize = 4;

/// The vertices for which a thread remembers that small calls are quick, and so need no such parts.
pub(crate) const REMEMBERED_VERTICES: usize = 16;

pub(crate) fn is_worth_sharing(time: Duration) -> bool {
    time >= 2 * THREAD_TIME
}

/// The units of the first such part: a fraction of one thread's share, but enough to outweigh the
/// clock, and in whole vectors.
pub(crate) fn first_probe(units: usize, machine: &Machine) -> usize {
    match (units / (8 * machine.threads)).max((units / 16).min(64)) {
        few @ ..16 => few.max(1),
        many => many.next_multiple_of(32),
    }
}

/// The parts in which a thread claims a share that takes this long. A claim costs about a tenth of
/// a microsecond, and only an unclaimed part can be stolen.
pub(crate) fn claims_for(time: Duration) -> usize {
    const CLAIM_TIME: Duration = Duration::from_micros(5);
    time.div_duration_f32(CLAIM_TIME) as usize + 1
}

/// How long `tune` runs a plan for one figure.
pub(crate) const TRIAL_TIME: Duration = Duration::from_millis(2);

pub(crate) enum Verdict {
    Wins,
    Loses,
    Open,
}

/// On a plan that took these shares of the best one's time, round by round. A wrong win costs more than a wrong loss, and most
/// challengers lose, so it takes three rounds to win and one or two to lose.
pub(crate) fn verdict(ratios: &[f64]) -> Verdict {
    const MARGIN: f64 = 0.97;
    const HOPELESS: f64 = 1.15;
    let wins = ratios.iter().filter(|&&ratio| ratio < MARGIN).count();
    let losses = ratios.len() - wins;
    if wins >= 3 + losses {
        Verdict::Wins
    } else if losses >= 2 || ratios[0] > HOPELESS {
        Verdict::Loses
    } else {
        Verdict::Open
    }
}

/// Of some groups: that of the costliest grain, which no number of threads can shorten, and that of them all.
#[derive(Clone, Copy)]
pub(crate) struct Costs {
    pub grain: usize,
    pub total: usize,
}

impl Machine {
    /// The cost that takes about as long as handing work to a thread that is awake.
    pub fn sharing_cost(&self) -> usize {
        4 * self.l1
    }

    /// The time that some cost takes at the least: about a microsecond for each first-level cache.
    pub fn least_time(&self, cost: usize) -> Duration {
        Duration::from_micros((cost / self.l1).min(u32::MAX as usize) as u64)
    }

    /// The threads that work of this cost suits. One that shares a core, with an SMT sibling or by
    /// taking turns, adds little, and so needs a far larger share.
    pub fn width_for_cost(&self, cost: usize) -> usize {
        const SHARED_CORE: usize = 8;
        let shares = cost / (self.sharing_cost() / 2);
        self.width(shares, shares / SHARED_CORE)
    }

    /// The threads that work suits which takes this long on one.
    pub fn width_for_time(&self, time: Duration) -> usize {
        self.width(
            time.div_duration_f32(THREAD_TIME) as usize,
            time.div_duration_f32(VERY_SLOW) as usize,
        )
    }

    /// The threads for a copy between the host and a view. It is seldom repeated, so its workers
    /// must be woken, and each needs a share that takes longer than that.
    pub fn width_for_transfer(&self, cost: usize) -> usize {
        (self.least_time(cost).div_duration_f32(WAKING_TIME) as usize).clamp(1, self.cpus)
    }

    fn width(&self, on_own_cores: usize, on_any: usize) -> usize {
        on_own_cores.min(self.cores).max(on_any.min(self.threads)).max(1)
    }

    /// The fewest tasks that a vertex is cut into, however little it touches. It may prove slow, and
    /// must then keep every thread busy.
    pub fn fewest_tasks(&self) -> usize {
        (2 * self.threads).max(8)
    }

    /// The units of each call, for a vertex that is to have as few as can run at once. They are whole
    /// cache lines of any element.
    pub fn coarse_piece(&self, units: usize) -> usize {
        let piece = units.div_ceil(self.cpus).max(1);
        if piece > 8 * self.line_bytes() {
            piece.next_multiple_of(self.line_bytes())
        } else {
            piece
        }
    }

    /// Whether groups with this costliest grain should run in a phase of their own, so that work of
    /// cost `freed` can fuse with its consumer.
    pub fn accepts_running_ahead(&self, grain: usize, freed: usize) -> bool {
        grain <= freed / self.cpus
    }

    /// Whether a fusion is worth having that turns the two sides `apart` into `fused`.
    ///
    /// A fusion that makes grains coarser must leave enough of them for stealing to even out uneven
    /// work. It may lengthen the critical path by half, since it saves about that much traffic. And
    /// a grain that outgrows the cache must not have grown much.
    pub fn accepts_fusion(&self, fused: Costs, apart: [Costs; 2]) -> bool {
        const ENOUGH_GRAINS: usize = 32;
        const GROWTH: usize = 4;
        let path =
            |Costs { grain, total }| (total / grain).div_ceil(self.cpus) as f64 * grain as f64;
        let grain_apart = apart[0].grain.saturating_add(apart[1].grain);
        let are_enough =
            fused.total / fused.grain >= (TASKS_PER_THREAD.start() * self.cpus).min(ENOUGH_GRAINS);
        let is_as_parallel = path(fused) <= 1.5 * (path(apart[0]) + path(apart[1]));
        let stays_in_cache = fused.grain <= self.l2.max(grain_apart.saturating_mul(GROWTH));
        fused.grain <= grain_apart || (are_enough && is_as_parallel && stays_in_cache)
    }

    /// The bytes of a block, for calls that each take up to `whole` bytes of unsplit fields.
    ///
    /// A quarter of the first cache leaves room for the fields of the calls before and after. A
    /// vertex may go through a whole field on every call, though, which only a larger block pays for.
    pub fn block_bytes(&self, whole: usize) -> usize {
        self.hints.scaled(Knob::Block, (self.l1 / 4).max(whole.min(self.l2 / 4)))
    }

    /// The same for a lone vertex at a point, on so many `split` bytes. It leaves nothing for a later call, and is
    /// dear to begin. So its blocks are small only to be prefetched or streamed, which the last level makes needless.
    pub fn lone_block_bytes(&self, split: usize, whole: usize) -> usize {
        if split <= self.last_level { self.most_call_bytes() } else { self.block_bytes(whole) }
    }

    /// The bytes of each field that pay for beginning a call: in a block, in one that is cut short to be
    /// prefetched, and in a tick, where windows must be looked up.
    pub fn block_field_bytes(&self) -> usize {
        self.hints.scaled(Knob::Block, self.l1 / 4)
    }

    pub fn prefetched_field_bytes(&self) -> usize {
        self.l1 / 48
    }

    pub fn tick_field_bytes(&self) -> usize {
        self.l1 / 2
    }

    /// What a call may touch for that reason.
    pub fn most_call_bytes(&self) -> usize {
        self.hints.scaled(Knob::Block, self.l2 / 2)
    }

    /// Whether this many bytes, shared between the cores, must come from the last level or beyond.
    pub fn outgrows_own_caches(&self, bytes: usize) -> bool {
        bytes > self.cores * self.l2 / 2
    }

    /// Whether blocks should prefetch so many bytes in all. From the last level the hardware keeps up, but for a recurrence's many rows.
    pub fn is_worth_prefetching(&self, bytes: usize, is_recurrence: bool) -> bool {
        self.outgrows_own_caches(bytes) && (is_recurrence || bytes > self.last_level / 2)
    }

    /// The new bytes that a block of so many calls should bring in. A core has room for only so
    /// many loads in flight, and one that asks for more waits as if it had read them.
    pub fn prefetched_block_bytes(&self, calls: usize) -> usize {
        self.hints.scaled(Knob::Block, calls * self.line_bytes() * 32)
    }

    /// Whether asking for this many bytes before a call does more good than harm.
    pub fn can_prefetch(&self, bytes: usize) -> bool {
        bytes <= self.line_bytes() * 64
    }

    /// Whether this many bytes, asked for a little at a time, will still be in the cache when they are used.
    /// A recurrence gains even from what has gone on to the last level, since it could never prefetch so many rows itself.
    pub fn can_pace(&self, bytes: usize, is_recurrence: bool) -> bool {
        bytes <= self.l2 / 4 * if is_recurrence { 3 } else { 1 }
    }

    /// The cache lines that a transposing copy takes of each of so many `rows`, if what it makes must stay in the cache.
    pub fn transposed_lines(&self, rows: usize) -> usize {
        (self.l2 / 4 / rows.saturating_mul(self.line_bytes())).clamp(1, TRANSPOSED_LINES)
    }

    /// The cache lines of each row that a recurrence takes down so many `rows` of so many `lines`. Wider
    /// panels read memory better, as long as they stay in the cache and leave each thread a few.
    pub fn panel_lines(&self, rows: usize, lines: usize) -> usize {
        let wide = 2 * TRANSPOSED_LINES;
        let fits = rows.saturating_mul(wide * self.line_bytes()) <= self.best_wavefront_bytes();
        if fits && lines / wide >= TASKS_PER_THREAD.start() * self.threads {
            wide
        } else {
            TRANSPOSED_LINES
        }
    }

    /// The bands of a tick, for a wavefront of `axis` bands whose calls touch up to `band_bytes` for each, and up
    /// to `whole_bytes` of unsplit fields. A call fills the first cache and has `least`, but even a short axis gets a few ticks.
    pub fn tick_bands(
        &self,
        band_bytes: usize,
        whole_bytes: usize,
        least: usize,
        axis: usize,
    ) -> usize {
        const FEWEST_TICKS: usize = 8;
        let tick_bytes = self.l1.max(whole_bytes.min(self.l2 / 4));
        let bands =
            (tick_bytes / band_bytes.max(1)).max(least).clamp(1, axis.div_ceil(FEWEST_TICKS));
        self.hints.scaled(Knob::Tick, bands).min(axis.div_ceil(2))
    }

    /// The points of a tick, for a vertex with so many bytes at each. A call with borders takes as long to
    /// begin as a light stencil takes on two thousand.
    pub fn tick_points(&self, point_bytes: usize) -> usize {
        (self.l1 / 2).min(self.l2 / point_bytes.max(1)).max(1)
    }

    /// The same for a block, where calls seldom have borders and the first cache matters more.
    pub fn block_points(&self, point_bytes: usize) -> usize {
        self.hints.scaled(Knob::Block, self.tick_points(point_bytes).div_ceil(2))
    }

    /// What a wavefront's cuts fall on multiples of. Short bands are cut at whole vectors and cache lines.
    pub fn band_quantum(&self, tick_bands: usize) -> usize {
        if tick_bands >= 4 * self.line_bytes() { self.line_bytes() } else { 1 }
    }

    /// What should lie between a wavefront's first call and its last: most of the second cache.
    pub fn best_wavefront_bytes(&self) -> usize {
        self.hints.scaled(Knob::Depth, self.l2 / 4 * 3)
    }

    /// What may lie there: half of a thread's share of the last level.
    pub fn most_wavefront_bytes(&self) -> usize {
        self.hints
            .scaled(Knob::Depth, self.last_level / self.cpus / 2)
            .max(self.best_wavefront_bytes())
    }

    /// What steps may touch and still be served well by the last level. The more cores share its bandwidth, the less.
    fn resident_bytes(&self) -> usize {
        self.last_level / self.sharers.max(2)
    }

    /// What may lie there for steps that touch so many bytes in all. If the last level holds those anyway, only the second is a gain.
    pub fn most_wavefront_bytes_for(&self, touched: usize) -> usize {
        if touched > self.resident_bytes() {
            self.most_wavefront_bytes()
        } else {
            self.best_wavefront_bytes() / 3 * 4
        }
    }

    /// The share of their kernels' time that steps on so many bytes save in a wavefront of this `depth`, which has this
    /// share of their `traffic`. Short `line`s are slow in any case, and then hide the wait for memory.
    pub fn wavefront_gain(
        &self,
        touched: usize,
        depth: usize,
        traffic: f64,
        line: Option<usize>,
    ) -> f64 {
        /// What waiting adds to a typical kernel.
        const FOR_LAST_LEVEL: f64 = 0.4;
        const FOR_MEMORY: f64 = 1.6;
        let from_memory =
            ((touched as f64 / self.resident_bytes() as f64 - 1.0) / 2.0).clamp(0.0, 1.0);
        let from_last_level = f64::from(depth <= self.most_wavefront_bytes_for(0));
        let spared = from_memory * FOR_MEMORY + from_last_level * FOR_LAST_LEVEL;
        spared * (1.0 - traffic) / (1.0 + line.map_or(0.0, |points| self.line_overhead(points)))
    }

    /// The share that beginning a call on so many points adds to a light stencil's time.
    pub fn call_overhead(&self, points: usize) -> f64 {
        (self.l1 / 24) as f64 / points.max(1) as f64
    }

    /// That of a wavefront whose loops take so much `time`, which has this share of its phases' `traffic`, and keeps
    /// `depth` bytes in the cache.
    pub fn merit(&self, time: f64, surplus: f64, traffic: f64, depth: usize) -> Merit {
        /// A light stencil takes so many times as long from memory, and so much longer from half of its room in the
        /// last level. All of that room is far dearer, since other processes often have some.
        const MEMORY: f64 = 4.0;
        const LAST_LEVEL: f64 = 0.08;
        let halves = (2.0 * depth as f64 / self.most_wavefront_bytes() as f64).max(1.0);
        let cache =
            if depth > self.best_wavefront_bytes() { LAST_LEVEL * halves * halves } else { 0.0 };
        // Prefetching hides much of the lesser behind the greater.
        let in_cache = time + cache;
        Merit { in_cache, time: in_cache.hypot(MEMORY * traffic * (1.0 + surplus)), surplus }
    }

    /// Whether a wavefront may keep so many bytes for the totals of its turns, beside a node of this cost.
    pub fn can_keep_results(&self, bytes: usize, heaviest: usize) -> bool {
        bytes <= (heaviest / 4).max(self.last_level / 4)
    }

    /// The share that beginning and ending lines of so many points adds to a light stencil's time.
    pub fn line_overhead(&self, points: usize) -> f64 {
        (self.l1 / 256) as f64 / points as f64
    }

    /// The least that a panel should bring in of each plane. Shorter runs of memory are slow to read.
    pub fn least_panel_bytes(&self) -> usize {
        self.l1 / 8
    }

    /// A cache line, or less if the caches are made-up ones that are smaller still.
    pub fn line_bytes(&self) -> usize {
        self.l1.min(64)
    }

    /// Whether cuts between units of this size should fall on cache lines. Lining long rows up
    /// would outgrow a block, and gain little.
    pub fn aligns_cuts(&self, unit_bytes: usize) -> bool {
        unit_bytes <= self.l1 / 128
    }

    /// Whether a temporary should shrink to a buffer of this size on each thread: if that stays in
    /// cache, or at least takes no more memory.
    pub fn shrinks(&self, variable_bytes: usize, buffer_bytes: usize) -> bool {
        buffer_bytes <= self.l2.max(variable_bytes / self.threads)
    }

    /// Whether a buffer of this size is still in cache, beside the inputs, when it is streamed.
    pub fn can_stream_from(&self, buffer_bytes: usize) -> bool {
        buffer_bytes <= self.l2 / 2
    }

    /// Whether this many bytes would be out of the cache before anything read them again.
    pub fn is_huge(&self, bytes: usize) -> bool {
        match self.hints.step(Knob::Streaming) {
            0 => bytes >= 2 * self.last_level,
            step => step > 0 && self.is_large(bytes),
        }
    }

    /// Whether this many bytes take enough of the cache to push other data out.
    pub fn is_large(&self, bytes: usize) -> bool {
        match self.hints.step(Knob::Streaming) {
            0 => bytes >= self.last_level / 4,
            step => step > 0 && self.outgrows_own_caches(bytes),
        }
    }

    /// Whether an output should be streamed, in a phase that has `touched` so many bytes in all. The smaller
    /// caches hold about a quarter as much again as the last.
    pub fn leaves_cache_unread(&self, bytes: usize, touched: usize, is_used_next: bool) -> bool {
        let overflows = touched >= self.last_level / 4 * 5;
        self.is_huge(bytes) || (overflows && self.is_large(bytes) && !is_used_next)
    }
}

/// Whether a total is light enough, beside the heaviest node of its loop, to keep its pieces for each turn of a wavefront.
pub(crate) fn can_wait(cost: usize, heaviest: usize) -> bool {
    cost <= heaviest / 4
}

/// Whether a node is so light, beside the heaviest of its loop, that one thread may run it while the rest wait.
pub(crate) fn can_run_alone(cost: usize, heaviest: usize) -> bool {
    cost <= (heaviest / 256).max(64 * SCALAR_BYTES).min(heaviest / 8)
}
