//! What is asked of the operating system about CPUs and processes.

use std::num::NonZero;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::machine::{Hardware, Place, Topology};

/// It is the whole machine's, because the thread that asks first may be pinned to one CPU.
static TOPOLOGY: LazyLock<Topology> = LazyLock::new(Topology::read);

/// This machine, as far as the calling thread may use it.
pub(crate) fn hardware() -> Hardware {
    /// The size of the last affinity mask seen, and the CPUs that the cgroup's quota left of it.
    /// Reading the quota takes longer than compiling a small program.
    static LAST: AtomicU64 = AtomicU64::new(0);
    let (allowed, mut last) = (allowed_cpus().count() as u64, LAST.load(Relaxed));
    if last == 0 || last >> 32 != allowed {
        last = allowed << 32 | std::thread::available_parallelism().map_or(1, NonZero::get) as u64;
        LAST.store(last, Relaxed);
    }
    TOPOLOGY.hardware(allowed_cpus(), last as u32 as usize)
}

/// Where the calling thread is running.
#[cfg_attr(all(test, loom), expect(dead_code))]
pub(super) fn place() -> Place {
    #[cfg(target_os = "linux")]
    // SAFETY: it takes nothing and changes nothing.
    return TOPOLOGY.place(unsafe { libc::sched_getcpu() } as usize);
    #[cfg(not(target_os = "linux"))]
    TOPOLOGY.place(0)
}

#[cfg(target_os = "linux")]
fn allowed_cpus() -> impl Iterator<Item = usize> {
    let mut mask: [libc::c_ulong; 16] = [0; _];
    // SAFETY: it writes at most the size that it is given. If it fails, the mask stays empty.
    unsafe { libc::sched_getaffinity(0, size_of_val(&mask), mask.as_mut_ptr().cast()) };
    let (bits, words) = (libc::c_ulong::BITS as usize, mask.into_iter().enumerate());
    words.filter(|&(_, word)| word != 0).flat_map(move |(at, word)| {
        (0..bits).filter(move |bit| word >> bit & 1 == 1).map(move |bit| at * bits + bit)
    })
}

#[cfg(not(target_os = "linux"))]
fn allowed_cpus() -> impl Iterator<Item = usize> {
    std::iter::empty()
}

/// Has `in_child` called in the child of every later `fork`.
#[cfg_attr(all(test, loom), expect(dead_code))]
pub(super) fn on_fork(_in_child: extern "C" fn()) {
    #[cfg(unix)]
    // SAFETY: the handler is a safe function, and lives as long as the process.
    unsafe {
        libc::pthread_atfork(None, None, Some(_in_child))
    };
}
