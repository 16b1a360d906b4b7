//! A profile's figures as tables of text, which are printed and also go into the page.
//!
//! All of it is `inline`, so that only the programs that use it compile it.

use std::fmt;
use std::time::Duration;

use super::{
    Exchange, GroupProfile, MessageProfile, PhaseProfile, Profile, ThreadProfile, VertexProfile,
};
use crate::base::sort_by_key;
use crate::base::text::{count, size};

const MOST_ROWS: usize = 200;

pub(super) struct Table {
    pub title: &'static str,
    pub note: String,
    pub headings: &'static [&'static str],
    /// How many columns, from the left, hold names rather than figures.
    pub names: usize,
    pub rows: Vec<Vec<String>>,
}

impl fmt::Display for Table {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}", self.title, self.note)?;
        let headings: Vec<String> = self.headings.iter().map(ToString::to_string).collect();
        let lines = || std::iter::once(&headings).chain(&self.rows);
        // One long name should not push every other row's figures off the screen.
        let width = |column: usize| lines().map(|line| line[column].chars().count().min(60)).max();
        let widths: Vec<usize> = (0..headings.len()).filter_map(width).collect();
        for line in lines().filter(|_| !self.rows.is_empty()) {
            for (column, (cell, &width)) in line.iter().zip(&widths).enumerate() {
                match column < self.names {
                    true => write!(f, "  {cell:<width$}")?,
                    false => write!(f, "  {cell:>width$}")?,
                }
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

/// The items that get a row, in their own order and with their positions.
#[inline]
pub(super) fn largest<T>(items: &[T], size: fn(&T) -> usize) -> Vec<(usize, &T)> {
    let sizes: Vec<usize> = items.iter().map(size).collect();
    let mut kept = Vec::new();
    for position in positions_of_largest(&sizes) {
        kept.push((position, &items[position]));
    }
    kept
}

#[inline]
fn positions_of_largest(sizes: &[usize]) -> Vec<usize> {
    let mut positions: Vec<usize> = (0..sizes.len()).collect();
    sort_by_key(&mut positions, |&position| !sizes[position]);
    positions.truncate(MOST_ROWS);
    sort_by_key(&mut positions, |&position| position);
    positions
}

/// A time as a key to sort by.
#[inline]
pub(super) fn nanoseconds(time: Duration) -> usize {
    time.as_nanos().try_into().unwrap_or(usize::MAX)
}

#[inline]
fn note(text: &str, items: usize) -> String {
    match items {
        0 => "none".into(),
        1..=MOST_ROWS => text.into(),
        _ => format!("{text}; the largest {MOST_ROWS} of {items}"),
    }
}

#[inline]
fn time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds if seconds >= 1.0 => format!("{seconds:.2} s"),
        seconds if seconds >= 1e-3 => format!("{:.2} ms", seconds * 1e3),
        seconds => format!("{:.1} us", seconds * 1e6),
    }
}

#[inline]
fn share(part: Duration, whole: Duration) -> String {
    percent(part.as_nanos() as f64 / whole.as_nanos().max(1) as f64)
}

#[inline]
fn percent(fraction: f64) -> String {
    format!("{:.0}%", fraction * 100.0)
}

#[inline]
fn bytes(bytes: u64) -> String {
    size(bytes.try_into().unwrap_or(usize::MAX))
}

#[inline]
pub(super) fn summary(profile: &Profile) -> Vec<String> {
    let wait = profile.phases.iter().map(|phase| phase.barrier_wait).sum();
    let totals = format!(
        "{} in {} on {} at SIMD level {}; {} at barriers; {} staged",
        count(profile.runs as usize, "run"),
        time(profile.time),
        count(profile.threads.len(), "thread"),
        profile.level,
        time(wait),
        bytes(profile.staged_bytes())
    );
    std::iter::once(totals).chain(cut_notice(profile)).collect()
}

#[inline]
pub(super) fn cut_notice(profile: &Profile) -> Option<String> {
    let shown = time(profile.timeline.phases.iter().map(|span| span.length).sum());
    let notice = format!("The timeline was cut short after {shown}; the totals cover everything.");
    profile.timeline.is_cut.then_some(notice)
}

#[inline]
pub(super) fn vertices(profile: &Profile) -> Table {
    let all = profile.vertices.iter().map(|vertex| vertex.time).sum();
    let row = |work: &VertexProfile| {
        let vertex = match work.staged_field {
            Some(field) => format!("staging `{field}` of {}", work.vertex),
            None => work.vertex.into(),
        };
        let phases = match work.phases[..] {
            [first, _, _, _, ..] => format!("{first} and {} more", work.phases.len() - 1),
            ref few => few.iter().map(usize::to_string).collect::<Vec<_>>().join(", "),
        };
        let rate = format!("{:.2}", work.gigabytes_per_second());
        let figures = [time(work.time), share(work.time, all), bytes(work.bytes), rate];
        [[work.step.to_string(), vertex, phases, work.calls.to_string()], figures].concat()
    };
    Table {
        title: "Vertices",
        note: note("time is summed over threads, so GB/s is one thread's", profile.vertices.len()),
        headings: &["step", "vertex", "phase", "calls", "time", "share", "bytes", "GB/s"],
        names: 2,
        rows: profile.vertices.iter().take(MOST_ROWS).map(row).collect(),
    }
}

/// By vertex type, if any is in several steps, and by scope, if there are any.
#[inline]
pub(super) fn totals(profile: &Profile) -> Vec<Table> {
    let all = profile.vertices.iter().map(|vertex| vertex.time).sum();
    let row = |total: &GroupProfile| {
        vec![
            total.name.clone(),
            total.calls.to_string(),
            time(total.time),
            share(total.time, all),
            bytes(total.bytes),
        ]
    };
    let table = |title, text, totals: &[GroupProfile]| Table {
        title,
        note: note(text, totals.len()),
        headings: &["name", "calls", "time", "share", "bytes"],
        names: 1,
        rows: totals.iter().take(MOST_ROWS).map(row).collect(),
    };
    let mut tables = Vec::new();
    if profile.vertex_types.len() < profile.vertices.len() {
        tables.push(table("Vertex types", "each in all its steps", &profile.vertex_types));
    }
    if !profile.scopes.is_empty() {
        tables.push(table("Scopes", "each with those inside it", &profile.scopes));
    }
    tables
}

#[inline]
pub(super) fn phases(profile: &Profile) -> Table {
    let row = |(number, phase): (usize, &PhaseProfile)| {
        vec![
            number.to_string(),
            phase.name(),
            phase.runs.to_string(),
            time(phase.time),
            share(phase.time, profile.time),
            time(phase.barrier_wait),
            percent(phase.balance),
        ]
    };
    let phases = largest(&profile.phases, |phase| nanoseconds(phase.time)).into_iter();
    let ran = profile.phases.iter().filter(|phase| phase.runs > 0).count();
    Table {
        title: "Phases",
        note: note("time by the wall clock; steps joined by + are fused", ran),
        headings: &["phase", "steps", "runs", "time", "share", "barrier wait", "balance"],
        names: 2,
        rows: phases.filter(|(_, phase)| phase.runs > 0).map(row).collect(),
    }
}

#[inline]
pub(super) fn threads(profile: &Profile) -> Table {
    let row = |(number, &ThreadProfile { tasks, busy, idle }): (usize, &_)| {
        vec![
            number.to_string(),
            tasks.to_string(),
            time(busy),
            share(busy, profile.time),
            time(idle),
        ]
    };
    Table {
        title: "Threads",
        note: "thread 0 is the caller".into(),
        headings: &["thread", "tasks", "busy", "share", "idle"],
        names: 1,
        rows: profile.threads.iter().enumerate().map(row).collect(),
    }
}

/// Only a rank that has exchanges has this table.
#[inline]
pub(super) fn messages(profile: &Profile) -> Option<Table> {
    let row = |(number, message): (usize, &MessageProfile)| {
        let (ranks, runs) = (message.ranks.len().to_string(), message.runs.to_string());
        vec![
            number.to_string(),
            message.purpose.clone(),
            ranks,
            bytes(message.sent),
            bytes(message.received),
            runs,
            time(message.time),
        ]
    };
    let mut notes = Vec::new();
    for message in &profile.messages {
        for note in &message.notes {
            let note = format!("; {note}");
            if let Err(place) = notes.binary_search(&note) {
                notes.insert(place, note);
            }
        }
    }
    (!profile.messages.is_empty()).then(|| Table {
        title: "Messages",
        note: note(
            "this rank's bytes each time an exchange runs, and its time in all, which is beside that of the runs",
            profile.messages.len(),
        ) + &notes.concat(),
        headings: &["exchange", "of", "ranks", "sent", "received", "runs", "time"],
        names: 2,
        rows: largest(&profile.messages, |message| nanoseconds(message.time)).into_iter().map(row).collect(),
    })
}

#[inline]
pub(super) fn memory(profile: &Profile) -> Table {
    let accounts = &*profile.accounts;
    let (tile, tiles) = (&accounts.tiles[accounts.fullest], &accounts.tiles);
    let mean = tiles.iter().map(|tile| tile.total() as u128).sum::<u128>() / tiles.len() as u128;
    let note = format!(
        "{} a tile on average; tile {} of {} is the fullest, with {}{}{}",
        size(mean as usize),
        accounts.fullest,
        tiles.len(),
        size(tile.total()),
        accounts.limit.map_or(String::new(), |limit| format!(" of {}", size(limit))),
        tile.step.as_ref().map_or(String::new(), |step| format!(" in `{step}`")),
    );
    let rows = accounts.tenants.iter();
    let rows =
        rows.map(|tenant| vec![tenant.name.to_string(), tenant.kind.into(), size(tenant.bytes)]);
    let headings = &["largest tenants", "kind", "bytes"];
    Table { title: "Tile memory", note, headings, names: 2, rows: rows.collect() }
}

#[inline]
pub(super) fn exchange(profile: &Profile) -> Table {
    let row = |(_, exchange): (usize, &Exchange)| {
        let busiest = exchange.tiles.iter().rev().max_by_key(|tile| tile.total());
        let (tile, most) = busiest.map_or((0, 0), |tile| (tile.tile, tile.total()));
        let (step, tiles) = (exchange.step.to_string(), exchange.tiles.len().to_string());
        vec![step, size(exchange.total()), tiles, tile.to_string(), size(most)]
    };
    Table {
        title: "Exchange",
        note: note("bytes between tiles each time a step runs", profile.exchanges().len()),
        headings: &["step", "bytes", "tiles", "busiest tile", "its bytes"],
        names: 1,
        rows: largest(profile.exchanges(), Exchange::total).into_iter().map(row).collect(),
    }
}
