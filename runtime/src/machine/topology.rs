//! Which CPUs share a core or a cache, where the system publishes that as Linux does.

use std::num::NonZero;

use super::Hardware;

/// A CPU's core in the low half, and its last-level cache in the high. Each is known by the number
/// of its first CPU.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Place(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Distance {
    SameCore,
    SameCache,
    Far,
}

impl Distance {
    pub const NEAREST_FIRST: [Self; 3] = [Self::SameCore, Self::SameCache, Self::Far];
}

impl Place {
    pub fn distance(self, other: Self) -> Distance {
        match self.0 ^ other.0 {
            0 => Distance::SameCore,
            1..0x1_0000 => Distance::SameCache,
            _ => Distance::Far,
        }
    }
}

pub(crate) struct Topology {
    /// By the CPU's number.
    places: Vec<Option<Place>>,
    /// With all the allowed CPUs.
    hardware: Hardware,
}

impl Topology {
    pub fn read(allowed: &[usize]) -> Self {
        let file =
            |path: &str| std::fs::read_to_string(format!("/sys/devices/system/cpu/{path}")).ok();
        let unknown = || Self { places: Vec::new(), hardware: Hardware::TYPICAL };
        Self::from_files(allowed, file).unwrap_or_else(unknown)
    }

    fn from_files(allowed: &[usize], file: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let cache =
            |cpu: usize, index: usize, name| file(&format!("cpu{cpu}/cache/index{index}/{name}"));
        let (&first, &last) = (allowed.first()?, allowed.last()?);
        let size = |index| {
            let kib: NonZero<usize> =
                cache(first, index, "size")?.trim().strip_suffix('K')?.parse().ok()?;
            (cache(first, index, "type")?.trim() != "Instruction")
                .then_some((index, kib.get() << 10))
        };
        let levels: Vec<_> = (0..8).filter_map(size).collect();
        let (l1, l2, last_level) = (levels.first()?, levels.get(1)?, levels.last()?);

        // One file speaks for every CPU that it lists.
        let groups = |list: &dyn Fn(usize) -> Option<String>| {
            let mut leaders = vec![None; last + 1];
            for &cpu in allowed {
                if leaders[cpu].is_none() {
                    leaders[cpu] = Some(cpu as u32);
                    for member in cpu_list(&list(cpu)?)? {
                        if member <= last {
                            leaders[member] = Some(cpu as u32);
                        }
                    }
                }
            }
            Some(leaders)
        };
        let cores = groups(&|cpu| file(&format!("cpu{cpu}/topology/thread_siblings_list")))?;
        let caches = groups(&|cpu| cache(cpu, last_level.0, "shared_cpu_list"))?;
        let distinct = |leaders: &[Option<u32>]| {
            let mut leads = vec![false; last + 1];
            for &leader in leaders.iter().flatten() {
                leads[leader as usize] = true;
            }
            leads.iter().filter(|&&leads| leads).count()
        };
        let hardware = Hardware {
            cpus: allowed.len(),
            cpus_per_core: allowed.len() / distinct(&cores),
            cpus_per_last_level: allowed.len().div_ceil(distinct(&caches)),
            caches: [l1.1, l2.1, last_level.1],
        };
        let places =
            cores.into_iter().zip(caches).map(|(core, cache)| Some(Place(cache? << 16 | core?)));
        Some(Self { places: places.collect(), hardware })
    }

    /// For a process that may keep `cpus` busy. Under a quota, the system spreads those over the cores.
    pub fn hardware(&self, cpus: usize) -> Hardware {
        let cores = self.hardware.cpus / self.hardware.cpus_per_core;
        Hardware {
            cpus,
            cpus_per_core: (cpus / cores).clamp(1, self.hardware.cpus_per_core),
            ..self.hardware
        }
    }

    pub fn place(&self, cpu: usize) -> Place {
        self.places.get(cpu).copied().flatten().unwrap_or_default()
    }
}

/// "0-2,8" as 0, 1, 2 and 8.
fn cpu_list(text: &str) -> Option<Vec<usize>> {
    let mut cpus = Vec::new();
    for part in text.trim().split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        for cpu in first.parse().ok()?..=last.parse().ok()? {
            cpus.push(cpu);
        }
    }
    Some(cpus)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Eight cores in two groups of four. CPU `k + 8` is the sibling of CPU `k`.
    fn file(path: &str) -> Option<String> {
        let (cpu, rest) = path.strip_prefix("cpu")?.split_once('/')?;
        let core = cpu.parse::<usize>().ok()? % 8;
        Some(match rest {
            "topology/thread_siblings_list" => format!("{core},{}\n", core + 8),
            "cache/index3/shared_cpu_list" => ["0-3,8-11\n", "4-7,12-15\n"][core / 4].into(),
            "cache/index0/size" | "cache/index1/size" => "48K\n".into(),
            "cache/index2/size" => "1024K\n".into(),
            "cache/index3/size" => "32768K\n".into(),
            "cache/index1/type" => "Instruction\n".into(),
            _ => rest.ends_with("type").then(|| "Unified\n".into())?,
        })
    }

    #[test]
    fn siblings_and_shared_caches_are_told_apart() {
        let topology = Topology::from_files(&Vec::from_iter(0..16), file).unwrap();
        let Hardware { cpus_per_core, cpus_per_last_level, caches, .. } = topology.hardware(16);
        assert_eq!(
            (cpus_per_core, cpus_per_last_level, caches),
            (2, 8, [48 << 10, 1 << 20, 32 << 20])
        );
        let distances = [9, 3, 11, 4].map(|cpu| topology.place(1).distance(topology.place(cpu)));
        assert_eq!(
            distances,
            [Distance::SameCore, Distance::SameCache, Distance::SameCache, Distance::Far]
        );
        assert_eq!(topology.hardware(6).cpus_per_core, 1);
    }

    #[test]
    fn only_allowed_cpus_count() {
        let cpus_per_core =
            |allowed: &[usize]| Topology::from_files(allowed, file).unwrap().hardware.cpus_per_core;
        assert_eq!([cpus_per_core(&[0, 1, 2, 3]), cpus_per_core(&[2, 3, 10, 11])], [1, 2]);
    }
}
