//! A value for each numbered group.

use std::collections::HashMap;

/// How far the numbers in the vector may outrun the groups: by this factor, and by [`SLACK`].
const SPREAD: usize = 4;
const SLACK: usize = 4096;

/// Hosts mostly number their groups from 0 and visit them in that order, where a hash map would miss the processor's
/// cache each time. So low numbers index a vector. Memory stays in proportion to the groups, whatever their numbers.
#[doc(hidden)]
pub struct GroupMap<T> {
    low: Vec<Option<T>>,
    others: HashMap<u64, T>,
    len: usize,
}

impl<T> Default for GroupMap<T> {
    fn default() -> Self {
        Self { low: Vec::new(), others: HashMap::new(), len: 0 }
    }
}

impl<T> GroupMap<T> {
    /// The group's value.
    pub fn get(&self, group: u64) -> Option<&T> {
        self.low.get(index(group)).and_then(Option::as_ref).or_else(|| self.others.get(&group))
    }

    /// The group's value, which `new` makes if there is none.
    pub fn get_or_insert_with(&mut self, group: u64, new: impl FnOnce() -> T) -> &mut T {
        let is_low = index(group) < self.low.len().max(SPREAD * self.len + SLACK);
        let new = || {
            self.len += 1;
            new()
        };
        if !is_low || self.others.contains_key(&group) {
            return self.others.entry(group).or_insert_with(new);
        }
        if index(group) >= self.low.len() {
            self.low.resize_with(index(group) + 1, || None);
        }
        self.low[index(group)].get_or_insert_with(new)
    }

    /// The groups that have a value.
    pub fn groups(&self) -> impl Iterator<Item = u64> {
        let low = (0..).zip(&self.low).filter_map(|(group, value)| value.as_ref().map(|_| group));
        low.chain(self.others.keys().copied())
    }

    pub(crate) fn get_mut(&mut self, group: u64) -> Option<&mut T> {
        let low = self.low.get_mut(index(group)).and_then(Option::as_mut);
        low.or_else(|| self.others.get_mut(&group))
    }

    pub(crate) fn remove(&mut self, group: u64) {
        let low = self.low.get_mut(index(group)).and_then(Option::take);
        self.len -= usize::from(low.or_else(|| self.others.remove(&group)).is_some());
    }
}

fn index(group: u64) -> usize {
    group.try_into().unwrap_or(usize::MAX)
}

#[cfg(test)]
mod tests {
    use super::GroupMap;

    #[test]
    fn a_group_keeps_its_value_when_the_low_numbers_reach_it() {
        let mut map = GroupMap::default();
        for group in [u64::MAX, 9_000].into_iter().chain(0..10_000) {
            *map.get_or_insert_with(group, || 0) += 1;
        }
        assert_eq!(
            [0, 9_000, 9_999, u64::MAX].map(|it| map.get(it).copied()),
            [1, 2, 1, 1].map(Some)
        );
        assert_eq!(map.groups().count(), 10_001);
        for group in [7, 9_000] {
            map.remove(group);
            assert_eq!(map.get_mut(group), None);
        }
    }
}
