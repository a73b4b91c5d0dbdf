//! Forms and questions: opening them, sending them, and keeping them in step with the server.

use std::sync::Arc;

use serde_json::{Value, json};

use super::actions::{Action, Tab};
use super::dashboard::{Asking, Dashboard, Focus, Offers, lists_of};
use super::form::FormView;
use super::job::stamp;
use super::overlay::{Choice, Overlay};
use super::roster::Item;
use crate::app::answers::{self, Asked};
use crate::event::Origin;
use crate::event::redact::placeholder_in;
use crate::os::desktop;
use crate::protocol::json::{each, plain};
use crate::protocol::{COMPLETE, Entry, ListKind, Request};
use crate::render::{Doc, Role};
use crate::session::leads::{self, Lead};
use crate::session::{CallId, Question};

impl Dashboard {
    pub fn open_form(&mut self, entry: Arc<Entry>, values: Option<&Value>) {
        self.close_form();
        let mut form = FormView::new(entry.input_schema());
        if let Some(values) =
            values.or(self.desk.drafts.get(&entry).map(|draft| &draft.current)).filter(|values| values.is_object())
        {
            form.load(values);
        }
        self.notice = form.warnings().first().map(|warning| (Role::Warn, format!("! {warning}")));
        (self.desk.form, self.desk.focus) = (Some((entry, form)), Focus::Form);
    }

    pub fn close_form(&mut self) {
        if let Some((entry, form)) = self.desk.form.take() {
            self.desk.drafts.set(&entry, form.value());
        }
        self.desk.focus = Focus::List;
    }

    pub fn show_tab(&mut self, tab: Tab) {
        self.close_form();
        (self.tab, self.is_filtering) = (tab, false);
        self.refresh_roster();
    }

    /// Selects an entry in its tab, clearing a filter that would hide it.
    pub fn show_entry(&mut self, kind: ListKind, key: &str) -> Option<Arc<Entry>> {
        let entry = self.session().listing(kind).find(key)?.clone();
        self.show_tab(Tab::ALL.into_iter().find(|tab| lists_of(*tab).contains(&kind))?);
        self.roster().filter.clear();
        self.refresh_roster();
        self.roster().select(&Item::Entry(entry.clone()));
        Some(entry)
    }

    pub fn show_call(&mut self, id: CallId) {
        self.show_tab(Tab::Calls);
        self.roster().filter.clear();
        self.refresh_roster();
        self.roster().select(&Item::Call(id));
        let cursor = self.roster().cursor;
        self.roster().go(cursor, true);
    }

    pub fn take_into_form(&mut self, request: &Request) {
        let mut arguments = request.arguments().clone();
        self.setup.secrets.lock().fill(&mut arguments);
        match request.list().and_then(|kind| self.show_entry(kind, request.subject())) {
            Some(entry) if entry.kind != ListKind::Resources => self.open_form(entry, Some(&arguments)),
            Some(_) => {}
            None => self.complain(format!("the server does not list {}, so it has no form", request.subject())),
        }
    }

    pub fn send(&mut self, request: Request) -> Option<CallId> {
        let sent = self.source.client_mut()?.call(request);
        let hint = if self.source.client()?.end().is_some() {
            format!("; {} restarts it", self.key(Action::Restart))
        } else {
            String::new()
        };
        let id = sent.inspect_err(|why| self.complain(format!("{why}{hint}"))).ok()?;
        if self.tab == Tab::Calls {
            let focus = self.desk.focus;
            self.show_call(id);
            self.desk.focus = focus;
        }
        Some(id)
    }

    /// The focused form's values, unless the user must mend something first.
    fn checked_values(&mut self, is_forced: bool) -> Option<Value> {
        let spellings = self.form_in_focus()?.spellings();
        self.source.client_mut()?.spellings = spellings;
        let form = self.focused_form()?;
        let values = form.value();
        let unfilled = placeholder_in(&values.to_string())
            .map(|name| format!("a value is only the placeholder for the secret {name}"));
        // What does not parse cannot be sent even on purpose.
        let is_parsed = !form.is_json || form.json_error.is_none();
        let Some(why) = (!is_forced || !is_parsed).then(|| form.refusal().or(unfilled)).flatten() else {
            return Some(values);
        };
        let anyway =
            if is_parsed { format!("{} sends it anyway: ", self.key(Action::ForceSend)) } else { String::new() };
        self.notice = Some((Role::Bad, format!("✗ not sent; {anyway}{why}")));
        None
    }

    pub fn send_form(&mut self, is_forced: bool) {
        let Some((values, entry)) =
            self.checked_values(is_forced).zip(self.desk.form.as_ref().map(|(entry, _)| entry.clone()))
        else {
            return;
        };
        self.desk.drafts.note_sent(&entry, &values);
        if let Some(id) = self.send(entry.request(values)).filter(|_| entry.kind == ListKind::Templates) {
            self.desk.template_reads.insert(entry.key.clone(), id);
        }
    }

    pub fn take_edited(&mut self, edited: std::io::Result<String>) {
        match edited {
            Ok(text) => self.focused_form().into_iter().for_each(|form| form.set_json(&text)),
            Err(error) => self.complain(error),
        }
    }

    /// A changed definition gives a new form with the old values. A removed one keeps its form, since the user may be typing.
    pub fn follow_definition(&mut self) {
        let Some((entry, form)) = &self.desk.form else { return };
        match self.selected_entry().filter(|selected| selected.key == entry.key) {
            Some(now) if Arc::ptr_eq(&now, entry) => {}
            Some(now) if now.input_schema() == entry.input_schema() => {
                self.desk.form.iter_mut().for_each(|(entry, _)| *entry = now.clone())
            }
            Some(now) => {
                let mut fresh = FormView::new(now.input_schema());
                fresh.continue_from(form);
                self.desk.form = Some((now, fresh));
            }
            None => {}
        }
    }

    pub fn follow(&mut self, lead: Lead) {
        match lead {
            Lead::Read(uri) => self.send(Request::read(&uri)).into_iter().for_each(|id| self.show_call(id)),
            Lead::Form { tool, arguments } => self.take_into_form(&Request::tool(&tool, arguments)),
            Lead::Browse(address) => self.confirm_visit(address, |_| {}),
        }
    }

    fn confirm_visit(&mut self, address: String, then: impl FnOnce(&mut Self) + 'static) {
        self.overlay = Some(Overlay::confirm(
            "Open this address in your browser?",
            Doc::of(Role::Link, &address),
            move |dashboard| match desktop::browse(&address) {
                Ok(()) => then(dashboard),
                Err(error) => dashboard.complain(error),
            },
        ));
    }

    /// The question that takes the result's place: one of the call in view, or of no call at all.
    pub fn shown_question(&self) -> Option<&Question> {
        let (call, has_result) =
            (self.shown_call().map(|call| call.id), self.tab == Tab::Calls || !self.lists().is_empty());
        self.source
            .client()
            .filter(|_| has_result)?
            .questions()
            .find(|question| question.call.is_none() || question.call == call)
    }

    pub fn follow_question(&mut self) {
        let question = self.shown_question().cloned();
        if let Some(question) =
            question.as_ref().filter(|it| self.desk.asking.as_ref().is_none_or(|asking| asking.id != it.id))
        {
            let mut form = FormView::new(answers::schema_of(question));
            form.fill_defaults();
            self.desk.asking = Some(Asking { id: question.id, form, is_armed: false });
            let is_awaited = question.call.is_some()
                && !self.is_filtering
                && self.overlay.is_none()
                && self.desk.focus != Focus::List;
            if is_awaited {
                self.desk.focus = Focus::Question;
            }
        }
        if question.is_none() && self.desk.focus == Focus::Question {
            self.leave_question();
        }
    }

    pub fn leave_question(&mut self) {
        self.desk.focus = if self.desk.form.is_some() { Focus::Form } else { Focus::List };
    }

    pub fn show_question(&mut self) {
        if self.shown_question().is_none() {
            match self.source.client().and_then(|client| client.questions().next()?.call) {
                Some(call) => self.show_call(call),
                None => self.show_tab(Tab::Calls),
            }
        }
        self.follow_question();
        self.desk.focus = if self.shown_question().is_some() { Focus::Question } else { self.desk.focus };
    }

    pub fn has_unarmed_question(&self) -> bool {
        self.desk.focus == Focus::Question && self.desk.asking.as_ref().is_some_and(|asking| !asking.is_armed)
    }

    pub fn arm_question(&mut self) {
        let is_seen = self.desk.focus == Focus::Question && !self.areas.result.is_empty();
        self.desk.asking.iter_mut().for_each(|asking| asking.is_armed = is_seen);
    }

    pub fn accept_question(&mut self, is_forced: bool) {
        let Some(question) = self.shown_question().filter(|_| !self.has_unarmed_question()).cloned() else { return };
        let Some(values) = self.checked_values(is_forced) else { return };
        let (id, answer) = (question.id, answers::accepting(&question, values));
        let accept = move |dashboard: &mut Self| {
            dashboard.source.client_mut().into_iter().for_each(|client| client.answer(id, answer.clone()));
            // Not back to the form, where one Enter too many would send the call again.
            dashboard.desk.focus = Focus::Result;
        };
        match answers::asked(&question) {
            Asked::Visit(address) => self.confirm_visit(address.to_owned(), accept),
            _ => accept(self),
        }
    }

    pub fn decline_question(&mut self, action: &str) {
        if let Some((id, client)) = self.shown_question().map(|question| question.id).zip(self.source.client_mut()) {
            client.decline(id, action);
        }
    }

    /// The name of the field that has the cursor; an item goes by its list's.
    fn field_name(&self) -> Option<&String> {
        self.form_in_focus()?.row()?.path.iter().rfind(|part| *part != "-" && part.parse::<usize>().is_err())
    }

    pub fn follow_offers(&mut self) {
        if let Some(offers) = self.desk.offers_job.take() {
            self.desk.offers = offers;
        }
        let (Some(name), session) = (self.field_name().cloned(), self.source.session()) else { return };
        self.desk.offers_job.want(stamp((&name, session.version)), || {
            let recent = leads::recent(session);
            move || Offers { values: leads::offered_for(&recent, &name), field: name }
        });
    }

    /// Values in earlier results that fit the field that has the cursor.
    pub fn offered(&self) -> &[String] {
        let takes_text = self.form_in_focus().and_then(FormView::node).is_some_and(|node| node.is_typed());
        if takes_text && self.field_name() == Some(&self.desk.offers.field) { &self.desk.offers.values } else { &[] }
    }

    /// The entry whose arguments the server can complete.
    fn completable(&self) -> Option<&Arc<Entry>> {
        let (entry, _) = self.desk.form.as_ref().filter(|_| self.desk.focus == Focus::Form)?;
        (entry.kind != ListKind::Tools && self.session().server()?.declares("completions")).then_some(entry)
    }

    fn known_values(&self) -> Vec<String> {
        let Some(node) = self.form_in_focus().and_then(FormView::node).filter(|node| !node.is_container()) else {
            return Vec::new();
        };
        let (field, choices) = (node.field(), node.field().choices());
        let examples =
            each(&field.schema["examples"]).chain(field.default().filter(|it| choices.is_empty() && !it.is_null()));
        let in_schema =
            choices.iter().map(|choice| &choice.value).chain(examples).map(|value| plain(value).into_owned());
        self.offered().iter().cloned().chain(in_schema).collect()
    }

    pub fn can_suggest(&self) -> bool {
        self.field_name().is_some() && (self.completable().is_some() || !self.known_values().is_empty())
    }

    pub fn suggest(&mut self) {
        let (Some(entry), Some(name), Some(form)) = (self.completable(), self.field_name(), self.form_in_focus())
        else {
            return self.offer(Vec::new());
        };
        let reference = if entry.kind == ListKind::Prompts {
            json!({ "type": "ref/prompt", "name": entry.key })
        } else {
            json!({ "type": "ref/resource", "uri": entry.key })
        };
        let mut others = form.value();
        others
            .as_object_mut()
            .into_iter()
            .for_each(|others| others.retain(|other, value| other != name && value.is_string()));
        let params = json!({ "ref": reference, "argument": { "name": name, "value": form.node().map(|node| node.text()) }, "context": { "arguments": others } });
        let path = form.row().map(|row| row.path.clone()).unwrap_or_default();
        match self.source.client_mut().map(|client| client.call_as(Origin::Own, Request::new(COMPLETE, params))) {
            Some(Ok(call)) => self.desk.completing = Some((call, path)),
            Some(Err(why)) => self.complain(why),
            None => {}
        }
    }

    pub fn follow_completion(&mut self) {
        let session = self.source.session();
        let Some((call, path)) = self.desk.completing.take_if(|(call, _)| session.calls[*call].outcome().is_some())
        else {
            return;
        };
        let values =
            session.calls[call].answer().into_iter().flat_map(|answer| each(&answer.value()["completion"]["values"]));
        if self.overlay.is_none() && self.form_in_focus().and_then(FormView::row).is_some_and(|row| row.path == path) {
            self.offer(values.map(|value| plain(value).into_owned()).collect());
        }
    }

    fn offer(&mut self, mut values: Vec<String>) {
        values.extend(self.known_values().into_iter().filter(|value| !values.contains(value)).collect::<Vec<_>>());
        if values.is_empty() {
            return self.tell("The server has nothing to suggest.");
        }
        let title = self.field_name().cloned().unwrap_or_default();
        self.overlay =
            Some(Overlay::menu(title, values.iter().map(Choice::plain).collect(), move |dashboard, index| {
                dashboard.focused_form().into_iter().for_each(|form| form.fill(&values[index]));
            }));
    }

    pub fn earlier_values(&self) -> &[Value] {
        let draft = self.desk.form.as_ref().and_then(|(entry, _)| self.desk.drafts.get(entry));
        draft.map_or(&[], |draft| &draft.earlier)
    }

    pub fn offer_earlier(&mut self) {
        let values = self.earlier_values().to_vec();
        self.overlay = Some(Overlay::menu(
            "Sent earlier",
            values.iter().map(|it| Choice::plain(it.to_string())).collect(),
            move |dashboard, index| {
                dashboard.focused_form().into_iter().for_each(|form| form.load(&values[index]));
            },
        ));
    }
}
