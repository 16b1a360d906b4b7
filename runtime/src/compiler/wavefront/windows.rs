//! What the windows of one strip must hold, and how they move.
//!
//! Every leg moves through a variable at its pitch. So if all are traced back to time zero, the bytes that they
//! would touch then are what the window needs at any time. It is given room for several ticks, and then moves
//! on, taking along what is still in use.

use std::ops::Range;

use super::strips::BandsOf;
use super::timing::{LegTrack, Timetable, nearest};
use crate::base::limits::MAX_ALIGN;
use crate::base::{IdMap, VariableId};
use crate::graph::Variables;
use crate::machine::tuning::WINDOW_ROOM;
use crate::vertex::Window;

/// How a strip uses one windowed variable. Sizes are in bytes.
struct Usage {
    /// Once around the variable, whose end is joined to its start.
    period: usize,
    pitch: usize,
    at_time_zero: Option<Range<isize>>,
    /// From the first that uses it to the last.
    legs: Range<usize>,
    /// The longest time from writing some of it to reading that.
    longest_wait: usize,
}

/// In order of variable. The error is the variables of which no window could hold enough.
pub(super) fn windows(
    timetable: &Timetable<'_>,
    variables: &Variables,
) -> Result<Vec<Window>, Vec<VariableId>> {
    let mut usages = IdMap::<VariableId, Usage>::default();
    for on_track in timetable.tracks() {
        let variable = on_track.track.variable;
        if timetable.front.chain.is_windowed(variable) {
            let new = || {
                let period = variables[variable].bytes().next_multiple_of(MAX_ALIGN);
                let pitch = timetable
                    .front
                    .bands
                    .pitches
                    .get(variable)
                    .map_or(0, |&pitch| pitch.min(period));
                Usage {
                    period,
                    pitch,
                    at_time_zero: None,
                    legs: on_track.leg..on_track.leg,
                    longest_wait: 0,
                }
            };
            usages.get_or_insert_with(variable, new).add(&on_track, timetable.delays[on_track.leg]);
        }
    }
    note_waits(timetable, &mut usages);

    let mut windows = Vec::new();
    let mut overfull = Vec::new();
    for (variable, usage) in usages.iter() {
        match usage.window(variable, timetable.tempo.tick) {
            Some(window) => windows.push(window),
            None => overfull.push(variable),
        }
    }
    if overfull.is_empty() { Ok(windows) } else { Err(overfull) }
}

fn note_waits(timetable: &Timetable<'_>, usages: &mut IdMap<VariableId, Usage>) {
    let Timetable { front, assignment, delays, .. } = timetable;
    for (reader, BandsOf { node, bands }) in assignment.legs.iter().enumerate() {
        for link in front.links.to(*node).iter().filter(|link| link.feeds) {
            let Some(usage) = usages.get_mut(link.variable) else { continue };
            for writer in assignment.legs_of(link.earlier) {
                if let Some(distances) =
                    link.distances_between(&assignment.legs[writer].bands, bands)
                {
                    let wait = delays[reader] - delays[writer] - distances.least;
                    debug_assert!(wait >= 0, "a leg reads what is not yet written");
                    usage.longest_wait = usage.longest_wait.max(wait as usize);
                }
            }
        }
    }
}

impl Usage {
    fn add(&mut self, LegTrack { leg, track, bands }: &LegTrack<'_>, delay: isize) {
        self.legs.end = leg + 1;
        if bands.is_empty() {
            return;
        }
        let pitch = self.pitch as isize;
        let bytes = if track.pitch == pitch && pitch > 0 {
            track.first.start - delay * pitch..track.first.end - delay * pitch
        } else {
            // It does not keep pace, so any of its bytes may be wanted from its first time to its last.
            let first_time = bands.start as isize + delay;
            let last_time = bands.end as isize - 1 + delay;
            track.bounds.start - last_time * pitch..track.bounds.end - first_time * pitch
        };
        let hull = self.at_time_zero.get_or_insert(bytes.clone());
        // The lap nearest to the hull is taken, so that a periodic border lies beside it.
        let start = nearest(bytes.start, hull.start, self.period as isize);
        *hull = hull.start.min(start)..hull.end.max(start + bytes.len() as isize);
    }

    /// Nothing, if it would have to reach all the way around. A tick is so many bands.
    fn window(&self, variable: VariableId, tick: usize) -> Option<Window> {
        let Self { period, pitch, .. } = *self;
        let hull = self.at_time_zero.clone().unwrap_or(0..0);
        // Were a value to wait for a whole lap, it would seem to be used at once.
        if hull.len() + self.longest_wait * pitch >= period {
            return None;
        }
        // Each band leaves one pitch behind, and the rest of the hull is still needed.
        let carry = hull.len().saturating_sub(pitch);
        let tick_bytes = pitch * tick;
        let ticks_for_room = (WINDOW_ROOM * carry).div_ceil(tick_bytes.max(1));
        let ticks_in_half = period / 2 / tick_bytes.max(1);
        let ticks = ticks_for_room.min(ticks_in_half).max(1);
        let start = hull.start.rem_euclid(period as isize) as usize;
        let advance = ticks * tick_bytes;
        // A window begins on a cache line, and so perhaps a little early.
        let is_aligned = start.is_multiple_of(MAX_ALIGN) && advance.is_multiple_of(MAX_ALIGN);
        let bytes = advance + carry + if is_aligned { 0 } else { MAX_ALIGN };
        let legs = self.legs.clone();
        (bytes <= period).then_some(Window {
            variable,
            local: 0,
            bytes,
            period,
            start,
            ticks,
            advance,
            carry,
            legs,
        })
    }
}
