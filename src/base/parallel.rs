//! Small tools for threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Applies `work` to each item on up to `threads` threads, and keeps the order.
pub fn map<T: Sync, R: Send>(items: &[T], threads: usize, work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    if threads < 2 || items.len() < 2 {
        return items.iter().map(work).collect();
    }
    let threads = threads.min(items.len());
    let step = (items.len() / (threads * 64)).max(1);
    let next = AtomicUsize::new(0);
    let done = Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for _ in 0..threads {
            scope.spawn(|| {
                while let Some(rest @ [_, ..]) = items.get(next.fetch_add(step, Ordering::Relaxed)..) {
                    let results: Vec<R> = rest.iter().take(step).map(&work).collect();
                    lock(&done).push((items.len() - rest.len(), results));
                }
            });
        }
    });
    let mut done = std::mem::take(&mut *lock(&done));
    done.sort_unstable_by_key(|(start, _)| *start);
    done.into_iter().flat_map(|(_, results)| results).collect()
}

/// Locks even after a panic elsewhere: that panic is reported as the error of its own file.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
