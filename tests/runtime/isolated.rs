//! Tests that each run in a process of their own.

use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, Instant};

macro_rules! isolated {
    ($($(#[$attribute:meta])* fn $name:ident() -> Result<()> $body:block)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $name() -> Result<()> {
            if std::env::var_os("TILEWRIGHT_ISOLATED").is_none() {
                $crate::isolated::rerun_alone(stringify!($name));
                return Ok(());
            }
            $body
        }
    )*};
}

/// A deadlock fails the test, rather than hanging it.
pub fn rerun_alone(test: &str) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", test, "--quiet"]).env("TILEWRIGHT_ISOLATED", "1");
    let mut child = command.env("RUST_MIN_STACK", (64 << 20).to_string()).spawn().unwrap();
    let deadline = Instant::now() + Duration::from_secs(600);
    while child.try_wait().unwrap().is_none() && Instant::now() < deadline {
        sleep(Duration::from_millis(10));
    }
    child.kill().unwrap();
    assert!(child.wait().unwrap().success());
}
