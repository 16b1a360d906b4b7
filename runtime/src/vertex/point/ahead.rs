//! Memory that a call at a point asks for as it goes, a little before each part of a line.
//!
//! Asked for all at once, a few rows would stall the core for as long as reading them does.

use std::cell::Cell;

use super::line::Lines;
use crate::cpu::{LINE, prefetch_bytes, prefetch_line};

/// A request is for about so many bytes, and comes after a multiple of so many points.
const REQUEST_BYTES: usize = 1024;
const POINTS: usize = 256;
pub(super) const LINES_AHEAD: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Wanted {
    /// Any address will do, since a prefetch cannot fault.
    pub start: usize,
    pub bytes: usize,
}

pub(super) struct Lookahead<'a> {
    current: Cell<Wanted>,
    all: &'a [Wanted],
    begun: Cell<usize>,
    /// For every `POINTS`.
    bytes: usize,
    /// The most points that should run between two requests.
    pub part: usize,
    /// A bit for each field whose lines are too short and too far apart for the CPU to see them coming.
    pub scattered: Cell<u64>,
}

impl<'a> Lookahead<'a> {
    #[inline(always)]
    pub fn none() -> Self {
        Self {
            current: Cell::default(),
            all: &[],
            begun: Cell::new(0),
            bytes: 0,
            part: usize::MAX,
            scattered: Cell::new(0),
        }
    }

    /// To be spread over so many points.
    pub fn of(wanted: &'a [Wanted], points: usize) -> Self {
        if wanted.is_empty() {
            return Self::none();
        }
        let bytes: usize = wanted.iter().map(|wanted| wanted.bytes + LINE).sum();
        let bytes = bytes.div_ceil(points.div_ceil(POINTS).max(1));
        let part = POINTS * (REQUEST_BYTES / bytes).max(1);
        Self { all: wanted, bytes, part, ..Self::none() }
    }

    /// Asks for a later line of each scattered field.
    #[inline(always)]
    pub fn ask_for_line(&self, lines: &Lines<'_>, number: usize) {
        let mut fields = self.scattered.get();
        while fields != 0 {
            let Some(cursor) = lines.cursors.get(fields.trailing_zeros() as usize) else { return };
            let later = cursor.across.wrapping_mul((number + LINES_AHEAD) as isize);
            prefetch_bytes(cursor.first.wrapping_offset(later), lines.len * cursor.size + LINE / 2);
            fields &= fields - 1;
        }
    }

    /// Asks for the share of so many points, which are at most a part.
    #[inline(always)]
    pub fn ask(&self, points: usize) {
        let mut due = self.bytes * points / POINTS;
        while due > 0 {
            let Wanted { start, bytes } = self.current.get();
            if bytes == 0 {
                let Some(&next) = self.all.get(self.begun.get()) else { return };
                self.current.set(next);
                self.begun.set(self.begun.get() + 1);
                continue;
            }
            let mut asked = 0;
            while asked < due.min(bytes) {
                prefetch_line(std::ptr::without_provenance::<u8>(start.wrapping_add(asked)));
                asked += LINE;
            }
            self.current.set(Wanted {
                start: start.wrapping_add(asked),
                bytes: bytes.saturating_sub(asked),
            });
            due = due.saturating_sub(asked);
        }
    }
}
