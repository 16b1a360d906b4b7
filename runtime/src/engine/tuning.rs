//! What `tune` has chosen, and its text.

use std::fmt;
use std::str::FromStr;

use crate::base::{Error, Result};
use crate::machine::{Hints, Knob};

/// What [`Engine::tune`](crate::Engine::tune) chose, for one graph on one kind of machine.
///
/// It prints as one line, which parses back for [`Options::tuning`](crate::Options::tuning).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tuning {
    /// Of the programs and the machine that it is for.
    pub(super) fingerprint: u64,
    /// For each program, in order of number. Those that are left out have none.
    programs: Vec<(usize, Hints)>,
}

impl Tuning {
    pub(super) fn hints(&self, program: usize) -> Hints {
        self.programs.iter().find(|it| it.0 == program).map_or(Hints::default(), |it| it.1)
    }

    pub(super) fn with(&self, program: usize, hints: Hints) -> Self {
        let mut programs = self.programs.clone();
        programs.retain(|it| it.0 != program);
        if hints != Hints::default() {
            programs.insert(programs.partition_point(|it| it.0 < program), (program, hints));
        }
        Self { programs, ..*self }
    }

    /// With a word such as `0.tick=-1` applied, unless it is one that this release does not know.
    fn with_word(&self, word: &str) -> Option<Self> {
        let (program, setting) = word.split_once('.')?;
        let (name, step) = setting.split_once('=')?;
        let program = program.parse().ok()?;
        let knob = Knob::ALL.into_iter().find(|knob| knob.name() == name)?;
        Some(self.with(program, self.hints(program).with(knob, step.parse().ok()?)?))
    }
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tuning {:016x}", self.fingerprint)?;
        for (program, hints) in &self.programs {
            for knob in Knob::ALL.into_iter().filter(|&knob| hints.step(knob) != 0) {
                write!(f, " {program}.{}={:+}", knob.name(), hints.step(knob))?;
            }
        }
        Ok(())
    }
}

impl FromStr for Tuning {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut words = text.trim_start_matches('\u{feff}').split_whitespace();
        let fingerprint = match (words.next(), words.next()) {
            (Some("tuning"), Some(digits)) => u64::from_str_radix(digits, 16).ok(),
            _ => None,
        };
        let fingerprint = fingerprint.ok_or_else(|| {
            Error::invalid("this is not the text of a `Tuning`, which begins with the word `tuning` and a hexadecimal number")
        })?;
        let mut tuning = Self { fingerprint, programs: Vec::new() };
        for word in words {
            tuning = tuning.with_word(word).unwrap_or(tuning);
        }
        Ok(tuning)
    }
}
