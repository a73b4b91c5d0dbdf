//! Lays out the panes for the focus and the size of the terminal.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout as Split, Rect};

use super::{Browser, Items, Layout, Pane, Style};
use crate::render::Role;
use crate::tui::context::Context;
use crate::tui::panes::list;
use crate::tui::widgets::paint::{Border, Focus};

/// On a narrower terminal, the list makes way for a form or for the text being read.
const BOTH_COLUMNS: u16 = 100;

impl<I: Items> Browser<I> {
    pub(super) fn draw_panes(&mut self, buffer: &mut Buffer, body: Rect, cx: &Context) {
        self.areas = self.lay_out(body, cx);
        for (pane, area) in self.areas.clone() {
            let focus = if pane == self.focus {
                Focus::Here
            } else {
                Focus::Elsewhere
            };
            match (pane, &mut self.form, &mut self.question) {
                (Pane::List, ..) => self.draw_list(buffer, area, focus, cx),
                (Pane::Detail, ..) => self.draw_detail(buffer, area, focus, cx),
                (Pane::Form, Some(form), _) => form.draw(buffer, area, focus, cx),
                (Pane::Question, _, Some(question)) => question.draw(buffer, area, focus, cx),
                _ => {
                    if let Some(shown) = self.shown_result(cx) {
                        self.result.draw(buffer, area, &shown, focus, cx);
                    }
                }
            }
        }
    }

    fn lay_out(&self, body: Rect, cx: &Context) -> Vec<(Pane, Rect)> {
        let lower_pane = if self.question.is_some() {
            Pane::Question
        } else if self.shown_result(cx).is_some() {
            Pane::Result
        } else {
            Pane::Detail
        };
        if self.selection.len() == 0 && self.selection.filter.is_empty() {
            return vec![(lower_pane, body)];
        }
        if self.is_zoomed {
            return vec![(self.focus, body)];
        }
        let rest = Constraint::Fill(1);
        let beside = |width: u16| Split::horizontal([Constraint::Length(width), rest]);
        let [list, side] = body.layout(&match self.items.layout() {
            Layout::ListAbove => Split::vertical([
                Constraint::Percentage(if self.focus == Pane::Detail { 30 } else { 62 }),
                rest,
            ]),
            _ if self.focus != Pane::List && body.width < BOTH_COLUMNS => beside(0),
            Layout::NarrowList => beside(
                (body.width * 8 / 20)
                    .min(48)
                    .max(self.items.wanted_width(cx).min(body.width / 2)),
            ),
            Layout::WideList => beside((body.width * 9 / 20).min(60)),
        });
        let [upper, lower] = side.layout(&Split::vertical([
            Constraint::Length(self.upper_height(side, lower_pane)),
            rest,
        ]));
        let upper_pane = if self.form.is_some() {
            Pane::Form
        } else {
            Pane::Detail
        };
        [(Pane::List, list), (upper_pane, upper), (lower_pane, lower)]
            .into_iter()
            .filter(|(_, area)| !area.is_empty())
            .collect()
    }

    fn upper_height(&self, side: Rect, lower: Pane) -> u16 {
        let (width, has_result) = (side.width.saturating_sub(2), lower != Pane::Detail);
        let height = match &self.form {
            Some(form)
                if lower == Pane::Result && (self.focus != Pane::Form || self.is_form_sent) =>
            {
                let unused = side
                    .height
                    .saturating_sub(self.result.pager().rows_up_to(width, side.height) + 3);
                form.height(width, side.height).min(
                    unused
                        .min(side.height * 3 / 5)
                        .max(if self.focus == Pane::Form { 5 } else { 3 }),
                )
            }
            Some(form) if self.focus != Pane::Form => {
                form.height(width, side.height).min(side.height / 3)
            }
            Some(form) if has_result => form.height(width, side.height).min(side.height * 3 / 5),
            Some(form) => form.height(width, side.height).min(side.height),
            None if has_result => {
                let unused = if lower == Pane::Question || self.result.picture.wanted.is_some() {
                    0
                } else {
                    side.height.saturating_sub(
                        self.result.pager().rows_up_to(width, side.height).max(3) + 2,
                    )
                };
                let quarters = match self.focus {
                    Pane::Detail => 3,
                    Pane::Result => 0,
                    _ => 1,
                };
                (self.detail.pager.rows_up_to(width, side.height) + 2)
                    .min(unused.max(side.height * quarters / 4))
            }
            None => side.height,
        };
        if !has_result && side.height - height < 5 {
            side.height
        } else {
            height.max(3)
        }
    }

    fn draw_list(&mut self, buffer: &mut Buffer, area: Rect, focus: Focus, cx: &Context) {
        let items = &self.items;
        let border = Border {
            title: vec![(Role::Strong, items.title().to_owned())],
            aside: vec![(Role::Dim, items.aside(cx))],
            foot: items
                .foot(cx)
                .map(|foot| (Role::Dim, foot))
                .into_iter()
                .collect(),
            focus,
        };
        let row_of = |index, width| {
            items
                .get(index)
                .map(|item| items.row(&item, width, cx))
                .unwrap_or_default()
        };
        list::draw(buffer, area, &cx.theme, border, &mut self.selection, row_of);
    }

    fn draw_detail(&mut self, buffer: &mut Buffer, area: Rect, focus: Focus, cx: &Context) {
        let (title, aside) = match self.selected().map(|item| self.items.detail(&item, cx)) {
            Some(_) if self.form.is_some() => ("Definition".to_owned(), String::new()),
            Some(detail) => (detail.title, detail.aside),
            None => (self.items.title().to_owned(), String::new()),
        };
        let aside = if self.detail_style == Style::Raw {
            "raw".to_owned()
        } else {
            aside
        };
        let border = Border {
            title: vec![(Role::Strong, title)],
            aside: vec![(Role::Dim, aside)],
            focus,
            ..Border::default()
        };
        let inner = border.draw(buffer, area, &cx.theme);
        self.detail.pager.draw(buffer, inner, &cx.theme, focus);
        Border::corner(buffer, area, &cx.theme, self.detail.pager.position());
    }
}
