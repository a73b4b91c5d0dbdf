//! Keeps secrets out of whatever is stored or reported, and puts them back for a replay.
//!
//! A *given* secret is one that the user handed us (`given.rs`). A *spotted* one shows up in traffic (`spot.rs`).
//! Either is then found by its value (`redact.rs`). Its [`Source`] decides what may fill its placeholder (`restore.rs`).

mod encoding;
mod given;
mod known;
pub(crate) mod look;
mod names;
pub mod placeholder;
mod redact;
mod restore;
mod search;
mod shapes;
mod spot;

use std::sync::{Arc, Mutex, PoisonError};

pub use self::given::GivenBy;
use self::known::Known;
pub use self::known::is_searchable;
pub use self::placeholder::Source;
pub use self::spot::spotted_in;

/// The secrets of one run. Clones share them, so that each sink knows what the others have seen.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Arc<Known>>>);

impl Secrets {
    /// The lock is held for a change alone. A search works on a snapshot, so a large message blocks no other thread.
    fn change<T>(&self, change: impl FnOnce(&mut Known) -> T) -> T {
        let mut shared = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = Arc::make_mut(&mut shared);
        known.learn_inherited();
        change(known)
    }

    fn snapshot(&self) -> Arc<Known> {
        let mut shared = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !shared.inherited.is_empty() {
            Arc::make_mut(&mut shared).learn_inherited();
        }
        Arc::clone(&shared)
    }

    /// Registers a secret.
    pub fn add(&self, name: &str, value: &str, source: Source) {
        self.change(|known| known.add(name, value, source));
    }

    /// Keeps the names of a recording's placeholders from being given to other values.
    pub fn reserve_names_in(&self, text: &str) {
        for found in placeholder::placeholders(text) {
            self.change(|known| known.reserved.insert(found.name.to_owned()));
        }
    }

    /// Rises whenever a secret is learnt.
    pub fn count(&self) -> usize {
        self.snapshot().count()
    }
}
