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
    /// The sizes of the first, second and last caches.
    caches: [usize; 3],
}

impl Topology {
    pub fn read() -> Self {
        let file =
            |path: &str| std::fs::read_to_string(format!("/sys/devices/system/cpu/{path}")).ok();
        let unknown = || Self { places: Vec::new(), caches: Hardware::TYPICAL.caches };
        Self::from_files(file).unwrap_or_else(unknown)
    }

    fn from_files(file: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let online = cpu_list(&file("online")?)?;
        let cache =
            |cpu: usize, index: usize, name| file(&format!("cpu{cpu}/cache/index{index}/{name}"));
        let (&first, &last) = (online.first()?, online.last()?);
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
            for &cpu in &online {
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
        let places =
            cores.into_iter().zip(caches).map(|(core, cache)| Some(Place(cache? << 16 | core?)));
        Some(Self { places: places.collect(), caches: [l1.1, l2.1, last_level.1] })
    }

    /// For a thread that may use the `allowed` CPUs, and keep `cpus` of them busy. Under a quota, the system spreads
    /// those over the cores.
    pub fn hardware(&self, allowed: impl Iterator<Item = usize>, cpus: usize) -> Hardware {
        let mut known = 0usize;
        let (mut cores, mut caches) = (CpuSet::default(), CpuSet::default());
        for Place(place) in allowed.filter_map(|cpu| *self.places.get(cpu)?) {
            known += 1;
            cores.insert(place & 0xffff);
            caches.insert(place >> 16);
        }
        if known == 0 {
            return Hardware { cpus, ..Hardware::TYPICAL };
        }
        Hardware {
            cpus,
            cpus_per_core: (cpus.min(known) / cores.len()).max(1),
            cpus_per_last_level: known.div_ceil(caches.len()),
            caches: self.caches,
        }
    }

    pub fn place(&self, cpu: usize) -> Place {
        self.places.get(cpu).copied().flatten().unwrap_or_default()
    }
}

/// As many as an affinity mask holds. `par` asks for the hardware, and may not allocate.
#[derive(Default)]
struct CpuSet([u64; 16]);

impl CpuSet {
    fn insert(&mut self, cpu: u32) {
        self.0[cpu as usize / 64 % 16] |= 1 << (cpu % 64);
    }

    fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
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
        if path == "online" {
            return Some("0-15\n".into());
        }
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
        let topology = Topology::from_files(file).unwrap();
        let Hardware { cpus_per_core, cpus_per_last_level, caches, .. } =
            topology.hardware(0..16, 16);
        assert_eq!(
            (cpus_per_core, cpus_per_last_level, caches),
            (2, 8, [48 << 10, 1 << 20, 32 << 20])
        );
        let distances = [9, 3, 11, 4].map(|cpu| topology.place(1).distance(topology.place(cpu)));
        assert_eq!(
            distances,
            [Distance::SameCore, Distance::SameCache, Distance::SameCache, Distance::Far]
        );
        assert_eq!(topology.hardware(0..16, 6).cpus_per_core, 1);
    }

    #[test]
    fn only_allowed_cpus_count() {
        let topology = Topology::from_files(file).unwrap();
        assert_eq!(topology.hardware(0..1, 1).cpus_per_last_level, 1);
        assert_eq!(topology.hardware(0..16, 16).cpus_per_last_level, 8);
        let cpus_per_core =
            |allowed: &[usize]| topology.hardware(allowed.iter().copied(), 4).cpus_per_core;
        assert_eq!([cpus_per_core(&[0, 1, 2, 3]), cpus_per_core(&[2, 3, 10, 11])], [1, 2]);
    }
}
