//! Lays out the panes for the tab, the focus and the size of the terminal, and draws them.

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::widgets::{Block, BorderType, Widget};

use super::actions::Tab;
use super::dashboard::{Dashboard, Focus, View};
use super::form_draw::{put_row, wrapped};
use super::roster::Item;
use crate::protocol::json::is_invisible;
use crate::render::rows::Row;
use crate::render::text::{self, count};
use crate::render::{Doc, Role, Theme, definition, result};
use crate::session::ListingState;

/// On a narrower terminal, the list makes way for a form or for the text being read.
const BOTH_COLUMNS: u16 = 100;
const SMALLEST: (u16, u16) = (40, 12);

/// Where things were last drawn, for the mouse. What is not in view is empty.
#[derive(Clone, Default)]
pub struct Areas {
    pub tabs: Vec<(Rect, Tab)>,
    pub list: Rect,
    pub form: Rect,
    pub about: Rect,
    pub result: Rect,
}

pub fn width_of(row: &[(Role, String)]) -> usize {
    row.iter().map(|(_, text)| text::widest([text.as_str()], usize::MAX)).sum()
}

pub fn cut_row(row: Row, mut room: usize) -> Row {
    let cut = |(role, text): (Role, String)| {
        let text = text::cut(&text, room);
        room = if text.ends_with('…') && text::widest([text.as_str()], usize::MAX) + 1 >= room {
            0
        } else {
            room - text::widest([text.as_str()], room)
        };
        (role, text)
    };
    row.into_iter().map(cut).collect()
}

/// A border with texts set into it.
#[derive(Default)]
pub struct Pane {
    pub title: Row,
    pub aside: Row,
    pub foot: Row,
    pub is_focused: bool,
}

impl Pane {
    /// Gives the area inside.
    pub fn draw(self, buffer: &mut Buffer, area: Rect, theme: &Theme) -> Rect {
        // The weight shows the focus where there is no colour.
        let (kind, role) =
            if self.is_focused { (BorderType::Thick, Role::Bar) } else { (BorderType::Rounded, Role::Border) };
        let block = Block::bordered().border_type(kind).border_style(theme.style(role));
        let (inner, room) = (block.inner(area), usize::from(area.width).saturating_sub(4));
        block.render(area, buffer);
        let title = cut_row(self.title, room);
        let aside = Some(self.aside).filter(|aside| width_of(aside) + width_of(&title) + 3 <= room).unwrap_or_default();
        let right = area.right().saturating_sub(width_of(&aside) as u16 + 3);
        for (row, x, y) in [
            (title, area.x + 1, area.y),
            (aside, right, area.y),
            (cut_row(self.foot, room), area.x + 1, area.bottom().saturating_sub(1)),
        ] {
            Self::set_in(buffer, Rect { x, y, ..area }.intersection(area), theme, row);
        }
        inner
    }

    fn set_in(buffer: &mut Buffer, area: Rect, theme: &Theme, row: Row) {
        if width_of(&row) > 0 {
            let row = [vec![(Role::Plain, " ".into())], row, vec![(Role::Plain, " ".into())]].concat();
            let cells = Rect { width: width_of(&row) as u16, height: 1, ..area }.intersection(area);
            ratatui::widgets::Clear.render(cells, buffer);
            buffer.set_style(cells, theme.background());
            put_row(buffer, area, area.y, theme, &row);
        }
    }

    /// A few words at the bottom right.
    pub fn corner(buffer: &mut Buffer, area: Rect, theme: &Theme, text: Option<String>) {
        let row: Row = text.into_iter().map(|text| (Role::Dim, text)).collect();
        let x = area.right().saturating_sub(width_of(&row) as u16 + 3);
        Self::set_in(buffer, Rect { x, y: area.bottom().saturating_sub(1), ..area }.intersection(area), theme, row);
    }
}

impl Dashboard {
    pub fn draw(&mut self, frame: &mut Frame<'_>) {
        let (whole, buffer) = (frame.area(), frame.buffer_mut());
        buffer.set_style(whole, self.theme.background());
        self.areas = Areas::default();
        if whole.width < SMALLEST.0 || whole.height < SMALLEST.1 {
            return put_row(
                buffer,
                whole,
                whole.y,
                &self.theme,
                &vec![(Role::Warn, "The window is too small.".into())],
            );
        }
        let line = Constraint::Length(1);
        let said = self.status_lines(whole.width);
        let [header, tabs, body, status, footer] = whole.layout(&Layout::vertical([
            line,
            line,
            Constraint::Fill(1),
            Constraint::Length(said.len() as u16),
            line,
        ]));
        self.draw_header(buffer, header);
        self.draw_tabs(buffer, tabs);
        self.draw_body(buffer, body);
        status.rows().zip(said).for_each(|(line, (left, right))| self.put_ends(buffer, line, left, right));
        self.draw_footer(buffer, footer);
        self.overlay.iter_mut().for_each(|overlay| overlay.draw(buffer, body, &self.theme));
        // Text areas draw their text as it is, and that text may have come from a server.
        for cell in buffer
            .content
            .iter_mut()
            .filter(|cell| cell.symbol().contains(|letter: char| is_invisible(letter) || letter.is_control()))
        {
            cell.set_symbol("\u{fffd}");
        }
        // Terminals disagree on the width of joined emoji, and leave parts of them behind.
        self.needs_wipe = buffer.content.iter().any(|cell| cell.symbol().len() > 7);
        self.picture.draw(buffer, self.overlay.is_some());
    }

    /// Whether the lower pane has a call, a question or trouble to show.
    pub fn has_result(&self) -> bool {
        self.trouble().is_some() || self.shown_call().is_some() || self.shown_question().is_some()
    }

    fn draw_body(&mut self, buffer: &mut Buffer, body: Rect) {
        let (focus, has_result) = (self.desk.focus, self.has_result());
        if self.roster().len() == 0 && self.roster().filter.is_empty() {
            return if has_result { self.draw_result(buffer, body) } else { self.draw_about(buffer, body) };
        }
        let (list, side) = if self.tab == Tab::Wire {
            let share = if focus == Focus::About { 30 } else { 62 };
            body.layout(&Layout::vertical([Constraint::Percentage(share), Constraint::Fill(1)])).into()
        } else {
            let is_wide = matches!(self.tab, Tab::Resources | Tab::Calls | Tab::Cost);
            let width = if focus != Focus::List && body.width < BOTH_COLUMNS {
                0
            } else {
                (body.width * if is_wide { 9 } else { 8 } / 20).min(if is_wide { 60 } else { 48 })
            };
            body.layout(&Layout::horizontal([Constraint::Length(width), Constraint::Fill(1)])).into()
        };
        if !list.is_empty() {
            self.draw_list(buffer, list);
        }
        let inner_width = side.width.saturating_sub(2);
        let upper = match &self.desk.form {
            Some(_) if focus != Focus::Form => self.form_height(inner_width, side.height).min(side.height / 3),
            Some(_) => self.form_height(inner_width, side.height).min(if has_result {
                side.height * 3 / 5
            } else {
                side.height
            }),
            None if !has_result => side.height,
            None => {
                let unused = if self.shown_question().is_some() || self.picture.wanted.is_some() {
                    0
                } else {
                    side.height.saturating_sub(self.desk.result.rows_up_to(inner_width, side.height).max(3) + 2)
                };
                (self.desk.about.rows_up_to(inner_width, side.height) + 2)
                    .min(unused.max(side.height * if focus == Focus::About { 3 } else { 1 } / 4))
            }
        };
        let upper = if !has_result && side.height - upper < 5 { side.height } else { upper.max(3) };
        let [upper, lower] = side.layout(&Layout::vertical([Constraint::Length(upper), Constraint::Fill(1)]));
        if self.desk.form.is_some() {
            self.draw_form(buffer, upper)
        } else {
            self.draw_about(buffer, upper)
        }
        if has_result {
            self.draw_result(buffer, lower);
        } else if !lower.is_empty() {
            self.draw_about(buffer, lower);
        }
    }

    fn draw_list(&mut self, buffer: &mut Buffer, area: Rect) {
        let (is_focused, tab) = (self.desk.focus == Focus::List, self.tab);
        let listing = self.lists().first().map(|kind| self.session().listing(*kind));
        let paging =
            listing.filter(|it| it.pages.len() > 1 || it.state == ListingState::Loading).map(definition::paging);
        let results = Some(self.desk.analysis.results_total)
            .filter(|total| *total > 0 && tab == Tab::Calls)
            .map(|total| format!("{} in all", text::tokens(total)));
        let aside = match tab {
            Tab::Cost => self.pricing_label(),
            Tab::Resources if self.desk.analysis.has_read => "≈ listed +read".into(),
            Tab::Resources => "≈ to list".into(),
            Tab::Tools | Tab::Prompts => if self.roster().is_sorted { "≈ tokens ↓" } else { "≈ tokens" }.into(),
            _ => results.unwrap_or_default(),
        };
        let roster = self.roster();
        let filter = if roster.filter.is_empty() { String::new() } else { format!(" /{}", roster.filter) };
        let title = vec![(Role::Strong, tab.title().to_owned()), (Role::Accent, filter)];
        let inner = Pane {
            title,
            aside: vec![(Role::Dim, aside)],
            foot: paging.map(|it| (Role::Dim, it)).into_iter().collect(),
            is_focused,
        }
        .draw(buffer, area, &self.theme);
        let roster = self.roster();
        let (window, cursor, length) = (roster.window(inner), roster.cursor, roster.len());
        let items: Vec<(usize, Item)> = window.filter_map(|index| Some((index, roster.get(index)?))).collect();
        Pane::corner(
            buffer,
            area,
            &self.theme,
            (length > items.len()).then(|| format!("{}/{}", count(cursor + 1), count(length))),
        );
        for (y, (index, item)) in (inner.y..).zip(items) {
            let width = usize::from(inner.width) - 2;
            let mut row = cut_row(self.row(&item, width), width);
            row.insert(0, (Role::Accent, if index == cursor { "▸" } else { " " }.into()));
            if index == cursor && is_focused {
                row.push((Role::Plain, " ".repeat(width + 2 - width_of(&row))));
                row.iter_mut().filter(|(role, _)| *role != Role::Bar).for_each(|(role, _)| *role = Role::Selected);
            }
            put_row(buffer, inner, y, &self.theme, &row);
        }
        self.areas.list = area;
    }

    fn about_titles(&self) -> (String, String) {
        let raw = |usual: String| if self.is_raw { "raw".to_owned() } else { usual };
        match self.selected() {
            Some(Item::Entry(entry)) if self.tab == Tab::Cost => {
                (entry.key.clone(), raw(self.price_of(&entry).map(text::tokens).unwrap_or_default()))
            }
            Some(Item::Entry(_)) if self.desk.form.is_some() => ("Definition".into(), raw(String::new())),
            Some(Item::Entry(entry) | Item::Removed(entry)) => (entry.key.clone(), raw(definition::traits(&entry))),
            Some(Item::Call(id)) => {
                let call = &self.session().calls[id];
                (call.request.subject().to_owned(), crate::os::clock::local(call.started, "%H:%M:%S"))
            }
            Some(Item::Event(index)) => (
                format!("Event {}", count(index + 1)),
                raw(text::size(self.source.log().map_or(0, |log| log.rows()[index].size()))),
            ),
            Some(Item::Total) => ("What the server costs".into(), String::new()),
            Some(Item::Saving(_)) => ("Saving".into(), String::new()),
            Some(Item::Findings(..)) => {
                ("Findings".into(), crate::render::findings::tally(&self.desk.analysis.review.findings))
            }
            None => (self.tab.title().into(), String::new()),
        }
    }

    fn draw_about(&mut self, buffer: &mut Buffer, area: Rect) {
        let ((title, aside), is_focused) = (self.about_titles(), self.desk.focus == Focus::About);
        let inner =
            Pane { title: vec![(Role::Strong, title)], aside: vec![(Role::Dim, aside)], is_focused, ..Pane::default() }
                .draw(buffer, area, &self.theme);
        self.desk.about.draw(buffer, inner, &self.theme, is_focused);
        Pane::corner(buffer, area, &self.theme, self.desk.about.position());
        self.areas.about = area;
    }

    /// The JSON to be sent, where it is too long for the border and there is room inside.
    fn sent_rows(&self, width: u16, room: u16) -> Vec<Row> {
        let Some((_, form)) = self.desk.form.as_ref().filter(|(_, form)| !form.is_json) else { return Vec::new() };
        let spare = usize::from(room / 2).saturating_sub(form.height(width).into()).min(6);
        let sent = self.sent_text();
        if spare < 2 || sent.len() + 10 <= width.into() {
            Vec::new()
        } else {
            wrapped(
                &Doc::of(Role::Dim, format!("sends\u{a0}{}", text::cut(&sent, 2000))),
                width.saturating_sub(1),
                spare,
            )
        }
    }

    fn sent_text(&self) -> String {
        let Some((entry, form)) = &self.desk.form else { return String::new() };
        match entry.kind {
            crate::protocol::ListKind::Templates => entry.request(form.value()).subject().to_owned(),
            _ => form.text(),
        }
    }

    fn form_height(&self, width: u16, room: u16) -> u16 {
        self.desk.form.as_ref().map_or(0, |(_, form)| form.height(width)) + self.sent_rows(width, room).len() as u16 + 2
    }

    fn draw_form(&mut self, buffer: &mut Buffer, area: Rect) {
        let (is_focused, offered) = (self.desk.focus == Focus::Form, self.offered().to_vec());
        let sent = if is_focused {
            self.sent_rows(area.width.saturating_sub(2), buffer.area.height.saturating_sub(4))
        } else {
            Vec::new()
        };
        let foot = if sent.is_empty() {
            vec![(Role::Dim, "sends ".into()), (Role::Plain, self.sent_text())]
        } else {
            Vec::new()
        };
        let is_gone = matches!(self.selected(), Some(Item::Removed(_)));
        let Some((entry, form)) = &mut self.desk.form else { return };
        let aside =
            if is_gone { (Role::Removed, "no longer listed".into()) } else { (Role::Dim, definition::traits(entry)) };
        let mut inner = Pane { title: vec![(Role::Strong, entry.key.clone())], aside: vec![aside], foot, is_focused }
            .draw(buffer, area, &self.theme);
        let whole = Rect { x: inner.x + 1, ..inner }.intersection(inner);
        inner.height = inner.height.saturating_sub(sent.len() as u16);
        (inner.bottom()..).zip(&sent).for_each(|(y, row)| put_row(buffer, whole, y, &self.theme, row));
        form.draw(buffer, inner, &self.theme, is_focused, &offered);
        self.areas.form = area;
    }

    fn result_titles(&self) -> (Row, Row) {
        let Some(call) = self.shown_call().filter(|_| self.trouble().is_none()) else {
            let has_ended = self.trouble().is_some_and(|connection| connection.closed.is_some());
            return (
                vec![if has_ended {
                    (Role::Bad, "✗ not connected".into())
                } else {
                    (Role::Warn, format!("{} connecting", self.spinner()))
                }],
                Row::new(),
            );
        };
        let took = (Role::Dim, format!("  {}", text::duration(call.took(self.source.now()))));
        let Some(outcome) = call.outcome() else {
            let state = call.task.as_ref().map_or("running".into(), |task| format!("task {}", task.state.status));
            return (vec![(Role::Accent, format!("{} {state}", self.spinner())), took], Row::new());
        };
        let cost = self
            .desk
            .analysis
            .facts
            .get(&call.id)
            .filter(|_| call.answer().is_some())
            .map(|facts| (Role::Plain, format!("  {}", result::price(&facts.cost))));
        let views = [(View::Result, "result"), (View::Model, "model"), (View::Raw, "raw")];
        let views = views.map(|(view, name)| {
            if view == self.view { (Role::Accent, format!("[{name}]")) } else { (Role::Dim, format!(" {name} ")) }
        });
        let aside = match &call.task {
            Some(task) if task.state.status == "expired" => ", the task expired",
            _ if self.desk.analysis.facts.get(&call.id).is_some_and(|facts| facts.is_off_schema) => {
                ", ✗ off its schema"
            }
            _ => "",
        };
        (
            [(result::role_of(outcome), outcome.label().into()), (Role::Bad, aside.into()), took]
                .into_iter()
                .chain(cost)
                .collect(),
            if call.answer().is_some() { views.into() } else { Row::new() },
        )
    }

    fn draw_result(&mut self, buffer: &mut Buffer, area: Rect) {
        self.areas.result = area;
        if let Some(question) = self.shown_question().cloned() {
            return self.draw_question(buffer, area, &question);
        }
        let ((title, mut aside), is_focused) = (self.result_titles(), self.desk.focus == Focus::Result);
        if width_of(&title) + width_of(&aside) + 7 > area.width.into() {
            aside.retain(|(role, _)| *role == Role::Accent);
        }
        let inner = Pane { title, aside, is_focused, ..Pane::default() }.draw(buffer, area, &self.theme);
        let inner = self.picture.make_room(
            inner,
            self.desk.result.rows_up_to(inner.width, inner.height),
            self.theme.has_colour,
        );
        self.desk.result.draw(buffer, inner, &self.theme, is_focused);
        Pane::corner(buffer, area, &self.theme, self.desk.result.position());
    }

    fn draw_question(&mut self, buffer: &mut Buffer, area: Rect, question: &crate::session::Question) {
        let (is_focused, offered) = (self.desk.focus == Focus::Question, self.offered().to_vec());
        let Some(asking) = &mut self.desk.asking else { return };
        let title = vec![(
            Role::Warn,
            format!("? {} asks", self.source.session().server().map_or("the server", |server| server.name())),
        )];
        let foot = vec![(Role::Dim, "answers ".into()), (Role::Plain, asking.form.text())];
        let inner = Pane { title, aside: vec![(Role::Dim, question.method.clone())], foot, is_focused }.draw(
            buffer,
            area,
            &self.theme,
        );
        let form = asking.form.height(inner.width).min(inner.height * 2 / 3);
        let text = Rect { height: self.desk.result.rows_up_to(inner.width, inner.height - form), ..inner };
        self.desk.result.draw(buffer, text, &self.theme, false);
        asking.form.draw(
            buffer,
            Rect { y: text.bottom(), ..inner }.intersection(inner),
            &self.theme,
            is_focused,
            &offered,
        );
    }
}
