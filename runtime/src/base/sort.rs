//! One sort for the whole runtime. `std`'s is compiled anew for each type and key, and each copy adds
//! a quarter of a second to every user's clean build.

/// Up to so many items are sorted where they lie, with no allocation.
const FEW: usize = 12;

/// A stable sort. For a falling order, give `!key`; for two keys, sort by the lesser one first.
pub(crate) fn sort_by_key<T>(items: &mut [T], key: impl Fn(&T) -> usize) {
    sort(items, &key);
}

#[inline(never)]
fn sort<T>(items: &mut [T], key: &dyn Fn(&T) -> usize) {
    if items.len() <= FEW {
        for mut at in 1..items.len() {
            while at > 0 && key(&items[at - 1]) > key(&items[at]) {
                items.swap(at - 1, at);
                at -= 1;
            }
        }
        return;
    }
    let partners = partners(items.len(), &|at| key(&items[at]));
    for (at, &(_, partner)) in partners.iter().enumerate() {
        items.swap(at, partner);
    }
}

/// For each place in turn, its key and the place to swap it with.
fn partners(len: usize, key: &dyn Fn(usize) -> usize) -> Vec<(usize, usize)> {
    if (1..len).all(|at| key(at - 1) <= key(at)) {
        return Vec::new();
    }
    let mut keyed: Vec<(usize, usize)> = (0..len).map(|at| (key(at), at)).collect();
    keyed.sort_by_key(|&(key, _)| key);
    for at in 0..len {
        // What stood at an earlier place has been swapped away from there.
        let mut source = keyed[at].1;
        while source < at {
            source = keyed[source].1;
        }
        keyed[at].1 = source;
    }
    keyed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_standard_sort() {
        for len in 0..200 {
            let mut ours: Vec<_> = (0..len).map(|at| (at * 7919 % 31, at)).collect();
            let mut expected = ours.clone();
            sort_by_key(&mut ours, |item| item.0);
            expected.sort_by_key(|item| item.0);
            assert_eq!(ours, expected);
        }
    }
}
