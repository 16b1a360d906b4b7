//! The part of a temporary that exists while a wavefront passes through it.

use std::ops::Range;

use crate::base::VariableId;
use crate::base::limits::MAX_ALIGN;

/// Room in the running thread's own memory that slides along a variable. All figures are in bytes.
///
/// The variable's end is joined to its start, so a periodic border is within reach too.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    pub variable: VariableId,
    /// Where it is in local memory, and its size.
    pub local: usize,
    pub bytes: usize,
    /// Once around the variable.
    pub period: usize,
    /// Where in the variable it is at first. Every so many `ticks` it moves on by `advance`, and
    /// takes along the `carry` that both places hold.
    pub start: usize,
    pub ticks: usize,
    pub advance: usize,
    pub carry: usize,
    /// The strip's legs from the first that uses it to the last.
    pub legs: Range<usize>,
}

impl Window {
    /// Where in the variable it is at some tick. So that elements stay aligned, this is too.
    #[inline]
    fn origin(&self, tick: usize) -> usize {
        let moves = if self.ticks > 1 { tick / self.ticks } else { tick };
        self.start.wrapping_add(moves.wrapping_mul(self.advance)) / MAX_ALIGN * MAX_ALIGN
    }

    /// Where in local memory some bytes of the variable begin. Bytes that are apart in the variable
    /// are apart there too. Panics unless all are in the window.
    #[inline]
    pub fn locate(&self, tick: usize, bytes: Range<usize>) -> usize {
        let origin = self.origin(tick) % self.period;
        let at =
            bytes.start.checked_sub(origin).unwrap_or_else(|| bytes.start + (self.period - origin));
        assert!(
            at <= self.bytes && bytes.len() <= self.bytes - at,
            "a field lies outside its window"
        );
        self.local + at
    }

    /// The bytes of the window that must move to its start before this tick.
    #[inline]
    pub fn carried(&self, tick: usize) -> Option<Range<usize>> {
        (self.carry > 0 && tick > 0 && tick.is_multiple_of(self.ticks)).then(|| {
            let start = self.origin(tick).wrapping_sub(self.origin(tick - 1)).min(self.bytes);
            start..start + self.carry.saturating_add(MAX_ALIGN).min(self.bytes - start)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Five rows of 64 bytes, from the last of 16, moving by three on every third tick.
    fn window() -> Window {
        let variable = VariableId::new(0);
        Window {
            variable,
            local: 0,
            bytes: 320,
            period: 1024,
            start: 960,
            ticks: 3,
            advance: 192,
            carry: 128,
            legs: 0..1,
        }
    }

    #[test]
    fn a_window_goes_around_the_end_and_takes_its_last_rows_along() {
        let window = window();
        assert_eq!(
            [window.locate(0, 960..1024), window.locate(2, 192..256), window.locate(3, 192..256)],
            [0, 256, 64]
        );
        assert_eq!([0, 2, 3].map(|tick| window.carried(tick)), [None, None, Some(192..320)]);
    }

    #[test]
    #[should_panic(expected = "outside its window")]
    fn bytes_outside_it_are_refused() {
        window().locate(2, 192..257);
    }
}
