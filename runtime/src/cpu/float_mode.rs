//! A thread's floating-point mode: its rounding, and whether it flushes subnormals to zero.

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use std::arch::asm;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FloatMode(u64);

impl FloatMode {
    #[inline]
    pub fn current() -> Self {
        #[allow(unused_mut, unused_assignments)]
        let mut mode = 0_u64;
        #[cfg(target_arch = "x86_64")]
        {
            /// The bits of MXCSR that record what has happened, rather than set a mode.
            const FLAGS: u64 = 0x3f;
            // SAFETY: it writes the low four bytes of `mode`.
            unsafe {
                asm!("stmxcsr [{}]", in(reg) &raw mut mode, options(nostack, preserves_flags))
            };
            mode &= !FLAGS;
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: it only reads a register.
        unsafe {
            asm!("mrs {}, fpcr", out(reg) mode, options(nomem, nostack, preserves_flags))
        };
        Self(mode)
    }

    /// Makes it the calling thread's. Only unsafe or foreign code can have left the default mode, and
    /// it has then answered for running the vertices in that one.
    #[inline]
    pub fn adopt(self) {
        if self == Self::current() {
            return;
        }
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the value was read from this register, on a thread that runs the same code.
        unsafe {
            asm!("ldmxcsr [{}]", in(reg) &raw const self.0, options(nostack))
        };
        #[cfg(target_arch = "aarch64")]
        // SAFETY: as above.
        unsafe {
            asm!("msr fpcr, {}", in(reg) self.0, options(nostack))
        };
    }
}
