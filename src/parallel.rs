//! Spreads work over every core, with the result that one core would give.

use std::iter;

use rayon::prelude::*;

const BATCH_PER_CORE: usize = 64;

/// As `Iterator::map`. It works a batch ahead, so the results never pile up, and an error stops it soon.
pub fn map<T: Send, U: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> U + Sync,
) -> impl Iterator<Item = U> {
    let mut items = items.into_iter();
    let batches = iter::from_fn(move || {
        let batch_size = BATCH_PER_CORE * rayon::current_num_threads();
        let batch: Vec<_> = items.by_ref().take(batch_size).collect();
        (!batch.is_empty()).then(|| batch.into_par_iter().map(&work).collect::<Vec<_>>())
    });
    batches.flatten()
}
