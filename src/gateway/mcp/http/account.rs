//! The requests that each caller has open. A caller with none takes no memory here.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::http::HeaderValue;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

/// How many of one caller's open requests may have a large body.
pub const MAX_LARGE_BODIES: usize = 4;

/// How a cancellation names a request: by session and request ID.
pub type Key = (Option<HeaderValue>, String);

/// By the caller's name.
#[derive(Clone, Default)]
pub struct Accounts(Arc<Mutex<HashMap<String, Account>>>);

struct Account {
    open: usize,
    large_bodies: Arc<Semaphore>,
    cancellable: HashMap<Key, CancellationToken>,
}

/// Counts as one of its caller's open requests. Dropping it cancels the call.
pub struct OpenRequest {
    accounts: Accounts,
    caller: String,
    count: usize,
    large_bodies: Arc<Semaphore>,
    large_body: Option<OwnedSemaphorePermit>,
    key: Option<Key>,
    abandoned: CancellationToken,
}

impl Accounts {
    pub fn open(&self, caller: String) -> OpenRequest {
        let mut accounts = self.lock();
        let account = accounts.entry(caller.clone()).or_insert_with(|| Account {
            open: 0,
            large_bodies: Arc::new(Semaphore::new(MAX_LARGE_BODIES)),
            cancellable: HashMap::new(),
        });
        account.open += 1;
        OpenRequest {
            accounts: self.clone(),
            caller,
            count: account.open,
            large_bodies: Arc::clone(&account.large_bodies),
            large_body: None,
            key: None,
            abandoned: CancellationToken::new(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, Account>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl OpenRequest {
    /// How many requests the caller had open when this one came, with this one.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Waits until the caller may have another large body in memory.
    pub async fn allow_large_body(&mut self) {
        self.large_body = Arc::clone(&self.large_bodies).acquire_owned().await.ok();
    }

    /// Lets the same caller cancel this request by `key`. Returns the signal of that.
    pub fn register(&mut self, key: Key) -> CancellationToken {
        if let Some(account) = self.accounts.lock().get_mut(&self.caller) {
            account.cancellable.insert(key.clone(), self.abandoned.clone());
        }
        self.key = Some(key);
        self.abandoned.clone()
    }

    /// Cancels another request of the same caller.
    pub fn cancel_other(&self, key: &Key) {
        let accounts = self.accounts.lock();
        let other = accounts.get(&self.caller).and_then(|account| account.cancellable.get(key));
        other.inspect(|other| other.cancel());
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.abandoned.cancel();
        let mut accounts = self.accounts.lock();
        let Some(account) = accounts.get_mut(&self.caller) else { return };
        // A later request may have taken the same ID, and must stay cancellable.
        if let Some(key) = &self.key
            && account.cancellable.get(key).is_some_and(CancellationToken::is_cancelled)
        {
            account.cancellable.remove(key);
        }
        account.open -= 1;
        if account.open == 0 {
            accounts.remove(&self.caller);
        }
    }
}
