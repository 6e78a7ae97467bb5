//! A flag for each sample of a large array, in an eighth of the memory of `bool`.

/// Flags that start unset.
pub struct Flags(Vec<u64>);

impl FromIterator<bool> for Flags {
    fn from_iter<I: IntoIterator<Item = bool>>(flags: I) -> Self {
        let mut words = Vec::new();
        for (at, flag) in flags.into_iter().enumerate() {
            words.resize(at / 64 + 1, 0);
            words[at / 64] |= u64::from(flag) << (at % 64);
        }
        Self(words)
    }
}

impl Flags {
    pub fn new(len: usize) -> Self {
        Self(vec![0; len.div_ceil(64)])
    }

    pub fn get(&self, at: usize) -> bool {
        self.0[at / 64] >> (at % 64) & 1 == 1
    }

    pub fn set(&mut self, at: usize) {
        self.0[at / 64] |= 1 << (at % 64);
    }

    /// Unsets a flag, and says whether it was set.
    pub fn take(&mut self, at: usize) -> bool {
        let was_set = self.get(at);
        self.0[at / 64] &= !(1 << (at % 64));
        was_set
    }

    /// The places of those that are set, in order.
    pub fn places(&self) -> impl Iterator<Item = usize> {
        let words = self.0.iter().enumerate().filter(|(_, word)| **word != 0);
        words
            .flat_map(|(index, _)| 64 * index..64 * (index + 1))
            .filter(|&at| self.get(at))
    }
}
