//! The replies that a service keeps, so that a caller who lost one need not pay again.
//!
//! Guarantees that an answer is written here only in the transaction that releases it. Until then
//! its place holds the reply of a call that failed, which is what remains if the service is killed.
//! Relies on a request's digest to tell it from every other request.

use anyhow::Result;
use rusqlite::{OptionalExtension, params};

use super::{Admission, CallId, View};
use crate::disclosure::{Reply, Request};

pub struct Kept {
    pub reply: Reply,
    /// False while the call's turn is open, and for good if that turn was interrupted.
    pub is_released: bool,
}

impl Admission<'_> {
    /// From here on, the same request in this run gets this call's reply.
    pub fn keep_reply(&self, call: CallId, request: &Request) -> Result<()> {
        let if_interrupted = Reply::from(request.terms.fallback.clone()).to_string();
        let sql = "INSERT INTO replies (call, run, request, reply) VALUES (?, ?, ?, ?)";
        self.view.execute(sql, params![call.0, self.view.run, request.digest(), if_interrupted])
    }
}

impl View<'_> {
    /// The answer in it has been through the validator again.
    pub fn kept_reply(self, request: &Request) -> Result<Option<Kept>> {
        let sql = "SELECT reply, mark IS NOT NULL FROM replies JOIN calls ON calls.id = call
                   WHERE replies.run = ?1 AND request = ?2";
        let read = |row: &rusqlite::Row| {
            let reply = request.schema.validate_reply(row.get_ref(0)?.as_bytes()?).into();
            Ok(Kept { reply, is_released: row.get(1)? })
        };
        let mut query = self.connection.prepare_cached(sql)?;
        Ok(query.query_row(params![self.run, request.digest()], read).optional()?)
    }

    /// Does nothing for a call whose reply is not kept.
    pub(super) fn replace_kept_reply(self, call: CallId, reply: &Reply) -> Result<()> {
        let sql = "UPDATE replies SET reply = ?2 WHERE call = ?1";
        self.execute(sql, params![call.0, reply.to_string()])
    }
}
