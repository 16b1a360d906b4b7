//! Gives each thread a recorder, and gathers what they hold into a [`Profile`].

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use super::tables::nanoseconds;
use super::{
    GroupProfile, MessageProfile, PhaseProfile, Profile, Span, ThreadProfile, Timeline,
    VertexProfile,
};
use crate::analysis::accounting::Accounts;
use crate::base::{PhaseId, sort_by_key};
use crate::cpu::SimdLevel;
use crate::exec::{Executor, Lane, Recorder};
use crate::graph::{Exchange, Message};
use crate::plan::{Label, Phase};

pub(crate) struct Profiler {
    pub runs: u64,
    accounts: Arc<Accounts>,
    /// Each with its dot.
    scopes: BTreeSet<String>,
}

impl Profiler {
    pub fn new(executor: &Executor, accounts: Accounts, scopes: &BTreeSet<String>) -> Self {
        let mut profiler = Self { runs: 0, accounts: Arc::new(accounts), scopes: scopes.clone() };
        profiler.attach(executor);
        profiler
    }

    /// Begins anew, for the plan that the executor now has.
    pub fn attach(&mut self, executor: &Executor) {
        let (phases, threads) = (executor.plan().phases.len(), executor.plan().threads);
        for (thread, mut workspace) in executor.workspaces().enumerate() {
            workspace.recorder =
                Some(Recorder::new(executor.plan().labels.len(), phases, threads, thread == 0));
        }
        self.runs = 0;
    }

    pub fn reset(&mut self, executor: &mut Executor) {
        self.runs = 0;
        executor.forget_exchanges();
        executor
            .workspaces()
            .for_each(|mut workspace| workspace.recorder.iter_mut().for_each(Recorder::clear));
    }

    pub fn report(&self, executor: &Executor, level: SimdLevel) -> Profile {
        let workspaces: Vec<_> = executor.workspaces().collect();
        let recorders: Vec<&Recorder> =
            workspaces.iter().flat_map(|workspace| &workspace.recorder).collect();
        let (plan, numbers) = (executor.plan(), executor.plan().phase_numbers());
        let mut parts = vec![Vec::new(); plan.phase_count()];
        plan.phases.indices().for_each(|id| parts[numbers[id]].push(id));
        let members: Vec<_> =
            parts.iter().map(|ids| labels_in(ids.iter().map(|&id| &plan.phases[id]))).collect();
        let phases: Vec<_> = parts
            .iter()
            .zip(&members)
            .map(|(ids, labels)| phase(ids, labels, &recorders))
            .collect();
        let time = phases.iter().map(|phase| phase.time).sum();
        let vertices = vertices(&executor.plan().labels.raw, &members, &recorders);
        Profile {
            vertex_types: totals(&vertices, &|work| vec![work.vertex]),
            scopes: totals(&vertices, &|work| {
                let prefixes = work.step.match_indices('.').map(|(dot, _)| &work.step[..=dot]);
                prefixes
                    .filter(|it| self.scopes.contains(*it))
                    .map(|it| &it[..it.len() - 1])
                    .collect()
            }),
            runs: self.runs,
            time,
            level,
            vertices,
            phases,
            threads: recorders.iter().map(|recorder| thread(&recorder.tasks, time)).collect(),
            messages: plan.exchanges().map(|exchange| message(exchange, executor)).collect(),
            timeline: timeline(&recorders, &numbers.raw),
            accounts: self.accounts.clone(),
        }
    }
}

fn vertices(
    labels: &[Arc<Label>],
    members: &[Vec<&Label>],
    recorders: &[&Recorder],
) -> Vec<VertexProfile> {
    // A phase has each of its labels once, so these are in order and distinct.
    let mut phases = vec![Vec::new(); labels.len()];
    for (phase, labels) in members.iter().enumerate() {
        for label in labels {
            phases[label.id.index()].push(phase);
        }
    }
    let mut vertices = Vec::new();
    for (label, phases) in labels.iter().zip(phases) {
        let mut vertex = VertexProfile {
            step: label.step.clone(),
            vertex: label.stages.map_or(label.kernel, |(_, vertex)| vertex),
            staged_field: label.stages.map(|(field, _)| field),
            phases,
            calls: 0,
            time: Duration::ZERO,
            bytes: 0,
        };
        for recorder in recorders {
            let (total, bytes) = recorder.calls[label.id];
            vertex.calls += total.count;
            vertex.time += total.time;
            vertex.bytes = vertex.bytes.saturating_add(bytes);
        }
        if vertex.calls > 0 {
            vertices.push(vertex);
        }
    }
    sort_by_key(&mut vertices, |vertex| !nanoseconds(vertex.time));
    vertices
}

/// One for each of the `names` that any work goes under, longest first.
fn totals(all: &[VertexProfile], names: &dyn Fn(&VertexProfile) -> Vec<&str>) -> Vec<GroupProfile> {
    let mut places = BTreeMap::new();
    let mut totals = Vec::new();
    for work in all {
        for name in names(work) {
            let place = *places.entry(name).or_insert(totals.len());
            if place == totals.len() {
                totals.push(GroupProfile {
                    name: name.into(),
                    calls: 0,
                    time: Duration::ZERO,
                    bytes: 0,
                });
            }
            let total = &mut totals[place];
            total.calls += work.calls;
            total.time += work.time;
            total.bytes = total.bytes.saturating_add(work.bytes);
        }
    }
    sort_by_key(&mut totals, |total| !nanoseconds(total.time));
    totals
}

/// Each label of a phase, once.
fn labels_in<'a>(parts: impl Iterator<Item = &'a Phase>) -> Vec<&'a Label> {
    let mut seen = HashSet::new();
    let mut labels = Vec::new();
    for part in parts {
        for call in part.calls() {
            if seen.insert(call.origin.label.id.index()) {
                labels.push(&*call.origin.label);
            }
        }
    }
    labels
}

/// `ids` are a phase and its interludes.
fn phase(ids: &[PhaseId], labels: &[&Label], recorders: &[&Recorder]) -> PhaseProfile {
    let mut seen = HashSet::new();
    let steps = labels.iter().map(|label| &label.step).filter(|&step| seen.insert(step));
    let time = |lane: &Lane| ids.iter().map(|&id| lane.totals[id].time).sum::<Duration>();
    let whole = time(&recorders[0].phases);
    let busy = || recorders.iter().map(|recorder| time(&recorder.tasks));
    let (all, most) = (busy().sum::<Duration>(), busy().max().unwrap_or_default());
    PhaseProfile {
        steps: steps.cloned().collect(),
        runs: ids.iter().map(|&id| recorders[0].phases.totals[id].count).max().unwrap_or(0),
        time: whole,
        barrier_wait: whole.saturating_sub(time(&recorders[0].tasks)),
        balance: match most {
            Duration::ZERO => 1.0,
            _ => all.div_duration_f64(most) / recorders.len() as f64,
        },
    }
}

fn message(exchange: &Exchange, executor: &Executor) -> MessageProfile {
    let Exchange { number, purpose, notes, sends, receives } = exchange;
    let total = executor
        .courier()
        .and_then(|courier| courier.totals.get(*number))
        .copied()
        .unwrap_or_default();
    let mut ranks = Vec::new();
    for message in sends.iter().chain(receives) {
        ranks.push(message.rank);
    }
    sort_by_key(&mut ranks, |&rank| rank);
    ranks.dedup();
    let [sent, received] =
        [sends, receives].map(|messages| messages.iter().map(Message::bytes).sum::<usize>() as u64);
    MessageProfile {
        purpose: purpose.clone(),
        notes: notes.clone(),
        ranks,
        sent,
        received,
        runs: total.count,
        time: total.time,
    }
}

fn thread(tasks: &Lane, time: Duration) -> ThreadProfile {
    let busy = tasks.totals.iter().map(|total| total.time).sum();
    let tasks = tasks.totals.iter().map(|total| total.count).sum();
    ThreadProfile { tasks, busy, idle: time.saturating_sub(busy) }
}

/// Every lane stops where the first ran out of room, so that no thread looks idle when it was not.
fn timeline(recorders: &[&Recorder], numbers: &[usize]) -> Timeline {
    let phases = &recorders[0].phases;
    let threads = || recorders.iter().map(|recorder| &recorder.tasks);
    let cut = threads().chain([phases]).filter_map(|lane| lane.full_at).min();
    let spans = |lane: &Lane| {
        let Some((_, first)) = phases.spans.first() else { return Vec::new() };
        let kept = lane.spans.iter().take_while(|span| cut.is_none_or(|cut| span.1.start < cut));
        kept.map(|(phase, times)| Span {
            phase: numbers[phase.index()],
            start: times.start - first.start,
            length: cut.map_or(times.end, |cut| cut.min(times.end)) - times.start,
        })
        .collect()
    };
    Timeline {
        phases: spans(phases),
        threads: threads().map(spans).collect(),
        is_cut: cut.is_some(),
    }
}
