//! A recording of some of a session's calls, with all that a replay of them needs.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::Path;

use super::format;
use super::log::Log;
use crate::event::What;
use crate::os::files;
use crate::secrets::Secrets;
use crate::session::{CallId, Session};

/// Keeps these calls, their stderr, and whatever belongs to no call, such as handshakes and listings.
pub(crate) fn save(
    path: &Path,
    log: &Log,
    calls: &BTreeSet<CallId>,
    secrets: &Secrets,
) -> io::Result<()> {
    log.learn_secrets(secrets)?;
    files::replace(path, |out| {
        out.write_all(format::header().as_bytes())?;
        let (mut session, mut numbered, mut kept) = (Session::default(), HashMap::new(), 0);
        for event in log.redacted(secrets) {
            let mut event = event?;
            let mut owners: Vec<CallId> = session
                .apply(&event)
                .iter()
                .filter_map(|seen| seen.call)
                .collect();
            let number = event.call.map(|number| (event.connection, number));
            match (&event.what, number) {
                (What::Stderr(_), _) => owners.extend(
                    session
                        .running()
                        .chain(session.calls.last())
                        .map(|call| call.id),
                ),
                (_, Some(number)) if owners.is_empty() => owners.extend(numbered.get(&number)),
                (_, Some(number)) => drop(numbered.insert(number, owners[0])),
                _ => {}
            }
            if owners.is_empty() || owners.iter().any(|call| calls.contains(call)) {
                (event.seq, kept) = (kept, kept + 1);
                format::write(out, &event)?;
            }
        }
        Ok(())
    })
}
