//! Working through a list with a few threads.

use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};

use crate::progress;
use crate::values::RepoName;

/// For work that waits on the network more than on the processor.
pub const NETWORK_THREADS: usize = 8;

/// Locks `mutex` even if a thread panicked while holding it. Pinhole keeps only caches, queues and
/// database connections behind one, and SQLite rolls back what a panic left half done.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Results are in the order of `items`.
pub fn map<T: Send, R: Send>(
    items: Vec<T>,
    threads: usize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let threads = threads.min(items.len());
    if threads <= 1 {
        return items.into_iter().map(work).collect();
    }
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.into_iter().zip(&mut results));
    let next = || lock(&queue).next();
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                std::iter::from_fn(next).for_each(|(item, slot)| *slot = Some(work(item)))
            });
        }
    });
    results.into_iter().flatten().collect()
}

/// Does two things at once, the first on a thread of its own.
pub fn both<A: Send, B>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B,
) -> Result<(A, B)> {
    std::thread::scope(|scope| {
        let first = std::thread::Builder::new().spawn_scoped(scope, first)?;
        let second = second();
        Ok((first.join().map_err(|_| anyhow!("a thread panicked"))?, second))
    })
}

/// For staging, with a progress bar.
pub fn each_repo<R: Send>(repos: &[RepoName], work: impl Fn(&RepoName) -> R + Sync) -> Vec<R> {
    let bar = progress::bar("Repositories", repos.len());
    map(repos.iter().collect(), NETWORK_THREADS, |repo| {
        let result = work(repo);
        bar.inc(1);
        result
    })
}
