//! Each answer about strided sets, against listing their addresses.

use std::collections::BTreeSet;

use super::*;

fn set(start: usize, run: usize, loops: &[(usize, isize)]) -> StridedSet {
    StridedSet::new(start, run, loops.iter().map(|&(count, stride)| Loop { count, stride }))
}

fn addresses(set: &StridedSet) -> BTreeSet<usize> {
    set.runs().flatten().collect()
}

/// Plain, strided, backward and twice-nested sets, each at several starts.
fn assorted() -> Vec<StridedSet> {
    let nests: [(usize, &[(usize, isize)]); 7] = [
        (90, &[]),
        (1, &[(300, 2)]),
        (1, &[(200, 3)]),
        (2, &[(40, -7)]),
        (3, &[(9, 60), (8, 6)]),
        (1, &[(6, 100), (30, 2)]),
        (5, &[(12, 48)]),
    ];
    nests
        .iter()
        .flat_map(|(run, loops)| [300, 301, 417].map(|start| set(start, *run, loops)))
        .collect()
}

#[test]
fn a_set_is_put_in_order_and_its_runs_are_merged() {
    let backward = set(26, 1, &[(2, 1), (3, -8)]);
    assert_eq!(backward.runs().collect::<Vec<_>>(), [10..12, 18..20, 26..28]);
    assert!(set(0, 1, &[(4, 0)]).repeats && !set(0, 3, &[(2, 2)]).is_nested());
}

#[test]
fn a_sample_skips_the_rows_that_repeat() {
    let (evens, thirds) = (set(0, 1, &[(300, 2)]), set(0, 1, &[(200, 3)]));
    let sample = sample(&[(&evens, 2), (&thirds, 3)]).unwrap();
    let skipped: Vec<_> =
        sample.skipped.iter().map(|gap| (gap.addresses.clone(), gap.period)).collect();
    assert_eq!((skipped, sample.runs.len()), (vec![(12..594, 6)], 15));
}

#[test]
fn unions_are_counted_exactly() {
    let sets = assorted();
    for (at, a) in sets.iter().enumerate() {
        for (next, b) in sets.iter().enumerate().skip(at) {
            let three = [a, b, &sets[(at * 5 + next) % sets.len()]];
            let union: BTreeSet<_> = three.into_iter().flat_map(addresses).collect();
            assert_eq!(covered(three).unwrap(), union.len(), "{three:?}");
        }
    }
}

#[test]
fn joining_keeps_just_the_same_addresses() {
    let mut boxes = assorted();
    for start in [0, 3, 10, 20, 30, 100, 110, 300] {
        for (run, lines, planes) in [(3, 2, 3), (4, 3, 3), (3, 3, 1), (10, 2, 3), (3, 1, 3)] {
            boxes.push(set(start, run, &[(planes, 100), (lines, 10)]));
        }
    }
    let mut joins = 0;
    for (a, b) in boxes.iter().flat_map(|a| boxes.iter().map(move |b| (a, b))) {
        let mut sets = vec![a.clone()];
        b.clone().join(&mut sets);
        let all: BTreeSet<_> = sets.iter().flat_map(addresses).collect();
        assert_eq!(all, &addresses(a) | &addresses(b), "{a:?} {b:?}");
        assert_eq!(covered(&sets).unwrap(), all.len(), "{sets:?}");
        joins += usize::from(sets.len() == 1);
    }
    assert!(joins > 2 * boxes.len());
}

#[test]
fn a_writer_conflicts_with_just_the_readers_that_meet_it() {
    let sets = assorted();
    for (writer, reader) in sets.iter().flat_map(|a| sets.iter().map(move |b| (a, b))) {
        let accesses =
            [(writer, true), (reader, false)].map(|(set, writes)| Access { set, writes, tag: () });
        let mut linked = false;
        conflicts(accesses, |(), (), _| Ok(()).inspect(|()| linked = true)).unwrap();
        assert_eq!(
            linked,
            !addresses(writer).is_disjoint(&addresses(reader)),
            "{writer:?} {reader:?}"
        );
    }
}

#[test]
fn a_range_map_splits_and_merges_its_runs() {
    let mut map = RangeMap::default();
    [(0..10, 1), (4..6, 2), (12..14, 2), (5..12, 2)]
        .into_iter()
        .for_each(|(run, value)| map.insert(run, value));
    assert_eq!(map.within(2..20).collect::<Vec<_>>(), [(2..4, 1), (4..14, 2)]);
    assert_eq!(map.gaps(2..20).next(), Some(14..20));
}

#[test]
fn many_columns_conflict_just_where_they_meet() {
    for (at, extra) in
        assorted().iter().chain(&[set(340, 3, &[(5, 96)]), set(347, 2, &[(3, 48)])]).enumerate()
    {
        let columns = (0..20).map(|column| set(300 + 49 * column + at, 1, &[(20 - column, 48)]));
        let sets: Vec<_> = columns.chain([extra.clone()]).collect();
        let accesses =
            sets.iter().enumerate().map(|(tag, set)| Access { set, writes: tag < 20, tag });
        let mut linked = BTreeSet::new();
        conflicts(accesses, |writer, other, at| {
            assert!(
                other == 20
                    && (!linked.is_empty()
                        || [writer, other]
                            .iter()
                            .all(|&one| addresses(&sets[one]).contains(&at.start)))
            );
            linked.insert(writer);
            Ok(())
        })
        .unwrap();
        let meeting =
            (0..20).filter(|&column| !addresses(&sets[column]).is_disjoint(&addresses(extra)));
        assert_eq!(linked, meeting.collect(), "{extra:?}");
    }
}
