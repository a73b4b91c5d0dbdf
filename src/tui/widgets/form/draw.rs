//! Draws a form: a line for each field, its problem right under it, and the cursor's field explained at the bottom.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use serde_json::Value;

use super::FormView;
use crate::protocol::json::plain;
use crate::render::rows::Row as Styled;
use crate::render::text::{self, plural};
use crate::render::{Doc, Role, Theme, definition};
use crate::schema::form::{Name, Node, Part, Row, State};
use crate::schema::{FieldKind, Problem, format};
use crate::tui::widgets::paint::{Focus, put_row, wrapped};

const EDITOR_LINES: usize = 6;
const HELP_LINES: usize = 3;

/// The options side by side where they fit, else the chosen one between arrows.
fn options(names: &[String], chosen: usize, width: usize) -> Styled {
    if names
        .iter()
        .map(|name| text::widest([name.as_str()], usize::MAX) + 2)
        .sum::<usize>()
        <= width
    {
        let option = |(index, name): (usize, &String)| {
            if index == chosen {
                (Role::Accent, format!("[{name}]"))
            } else {
                (Role::Dim, format!(" {name} "))
            }
        };
        return names.iter().enumerate().map(option).collect();
    }
    vec![
        (
            Role::Accent,
            format!(
                "‹ {} ›",
                text::cut(&names[chosen], width.saturating_sub(12))
            ),
        ),
        (Role::Dim, format!("  {}/{}", chosen + 1, names.len())),
    ]
}

fn unset(node: &Node) -> (Role, String) {
    let field = node.field();
    let kind = match field.schema["format"].as_str() {
        _ if !field.choices().is_empty() => String::new(),
        Some(format) if matches!(field.kind, FieldKind::Text) => {
            format!("  {}", field.label().replacen("string", format, 1))
        }
        _ => format!("  {}", field.label()),
    };
    (
        Role::Dim,
        node.declared().default().map_or("unset".into(), |default| {
            format!("unset, default {default}")
        }) + &kind,
    )
}

impl FormView {
    fn label(&self, index: usize) -> String {
        let row = &self.rows[index];
        let node = self.form.node(&row.place);
        let is_first = index == 0 || self.rows[index - 1].place != row.place;
        let name = match (row.part, &node.name) {
            (Part::Add, _) => String::new(),
            (Part::Key, _) => "key".into(),
            (Part::Variant, _) if row.place.is_empty() || !is_first => "as".into(),
            _ if !is_first => "value".into(),
            (_, Name::Listed(name)) => format!("{name}{}", if node.required { " *" } else { "" }),
            _ => format!("#{}", row.place.last().map_or(0, |index| index + 1)),
        };
        format!("{}{name}", " ".repeat(row.depth))
    }

    fn shown_value(&self, row: &Row, width: usize) -> Styled {
        let node = self.form.node(&row.place);
        let quoted = |text: &str| {
            if text.trim() == text && !text.is_empty() {
                text.replace('\n', "↵")
            } else {
                Value::from(text).to_string()
            }
        };
        let choices = node.field().choices();
        let chosen = choices
            .iter()
            .position(|choice| node.state == State::Literal(choice.value.clone()));
        match (row.part, &node.state) {
            (Part::Add, _) => {
                let what = if matches!(node.field().kind, FieldKind::Array) {
                    "item"
                } else {
                    "entry"
                };
                vec![(
                    Role::Dim,
                    format!(
                        "+ {what}{}",
                        node.key()
                            .map(|name| format!(" in {name}"))
                            .unwrap_or_default()
                    ),
                )]
            }
            (Part::Key, _) => vec![(Role::Key, quoted(node.key().unwrap_or_default()))],
            (Part::Variant, State::Literal(Value::Null)) if node.is_container() => {
                vec![(Role::Number, "null".into())]
            }
            (Part::Variant, _) => options(
                &node
                    .declared()
                    .alternatives()
                    .iter()
                    .map(crate::schema::field::Field::variant_name)
                    .collect::<Vec<_>>(),
                node.variant,
                width,
            ),
            (_, State::Literal(value)) if chosen.is_none() => {
                vec![(Role::Number, text::cut(&value.to_string(), width))]
            }
            (_, State::Text(typed)) => vec![(Role::Plain, text::cut(&quoted(typed), width))],
            _ if !choices.is_empty() => {
                let are_words = choices
                    .iter()
                    .all(|choice| choice.value.as_str().is_some_and(|text| !text.is_empty()));
                let spell = |value: &Value| {
                    if are_words {
                        plain(value).into_owned()
                    } else {
                        value.to_string()
                    }
                };
                let names: Vec<String> = choices
                    .iter()
                    .map(|choice| choice.title.clone().unwrap_or_else(|| spell(&choice.value)))
                    .collect();
                let (role, state) = unset(node);
                chosen.map_or_else(
                    || {
                        vec![(
                            role,
                            text::cut(&format!("{state}  {}", names.join(" | ")), width),
                        )]
                    },
                    |chosen| options(&names, chosen, width),
                )
            }
            _ if !node.has_value() => vec![unset(node)],
            _ if matches!(node.field().kind, FieldKind::Array) => {
                vec![(
                    Role::Dim,
                    format!("[{}]", plural(node.child_count(), "item")),
                )]
            }
            _ => vec![(Role::Dim, "{…}".into())],
        }
    }

    fn visible_problems(&self) -> impl Iterator<Item = &Problem> {
        self.problems
            .iter()
            .filter(|problem| self.was_refused || self.is_json || !problem.is_absence)
    }

    /// `offered` are values from earlier results that fit the cursor's field.
    fn help(&self, offered: &[String]) -> Doc {
        let mut doc = Doc::default();
        let loose = self
            .visible_problems()
            .filter(|problem| self.is_json || self.row_of(problem).is_none())
            .map(ToString::to_string);
        for problem in self.json_error.iter().cloned().chain(loose).take(1) {
            doc.line(Role::Bad, format!("✗ {problem}"));
        }
        let Some((row, node)) = self.row().zip(self.node()) else {
            return doc;
        };
        let how = match row.part {
            Part::Variant => "←→ choose  ",
            Part::Value if node.state == State::Text(String::new()) => "sent as an empty string  ",
            Part::Value if node.name == Name::Item && !node.has_value() => "left out while unset  ",
            _ if self.is_text(row) => "",
            _ if node.is_container() => "space adds  ",
            _ => "←→ choose  ",
        };
        if !offered.is_empty() {
            doc.flow(crate::render::doc::Flow::Cut)
                .put(Role::Dim, "seen in results: ")
                .line(Role::String, offered.join("  "));
        }
        let facts = [node.field().label(), definition::constraints(node.field())];
        let facts: Vec<&str> = facts
            .iter()
            .map(String::as_str)
            .skip(usize::from(!node.field().choices().is_empty()))
            .filter(|it| !it.is_empty())
            .collect();
        let description = [node.field(), node.declared()]
            .into_iter()
            .map(crate::schema::field::Field::description)
            .find(|text| !text.is_empty());
        doc.put(Role::Accent, how)
            .put(Role::Number, facts.join(", "))
            .put(Role::Plain, if facts.is_empty() { "" } else { "  " });
        doc.line(
            Role::Dim,
            description
                .unwrap_or_default()
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" "),
        );
        doc
    }

    fn columns(&self, width: u16) -> (u16, u16) {
        let labels: Vec<String> = (0..self.rows.len())
            .map(|index| self.label(index))
            .collect();
        let names = text::widest(
            labels.iter().map(String::as_str),
            usize::from(width) * 2 / 5,
        ) as u16
            + 3;
        (names, width.saturating_sub(names + 1))
    }

    fn under(&self, width: u16) -> Vec<Vec<Styled>> {
        let mut under = vec![Vec::new(); self.rows.len()];
        for (problem, index) in self
            .visible_problems()
            .filter_map(|problem| Some((problem, self.row_of(problem)?)))
        {
            let is_own = problem.path.len() == self.rows[index].path.len();
            let doc = Doc::of(
                Role::Bad,
                format!(
                    "✗ {}",
                    if is_own {
                        problem.message.clone()
                    } else {
                        problem.to_string()
                    }
                ),
            );
            if under[index].is_empty() {
                under[index] = wrapped(&doc, width, if index == self.cursor { 3 } else { 1 });
            }
        }
        for (row, under) in self
            .rows
            .iter()
            .zip(&mut under)
            .filter(|(row, under)| row.part == Part::Value && under.is_empty())
        {
            let node = self.form.node(&row.place);
            if let (State::Text(typed), FieldKind::Text, Some(format)) = (
                &node.state,
                &node.field().kind,
                node.field().schema["format"].as_str(),
            ) && let Some(mismatch) = format::mismatch(format, typed)
            {
                *under = wrapped(&Doc::of(Role::Warn, format!("! {mismatch}")), width, 1);
            }
        }
        under
    }

    fn value_height(&self, index: usize, width: u16) -> usize {
        if index == self.cursor && self.is_on_text() {
            self.editor.height(width).min(EDITOR_LINES)
        } else {
            1
        }
    }

    /// The lines that it would like. The help's room does not vary, so that the result stays put as the cursor moves.
    pub(crate) fn height(&self, width: u16) -> u16 {
        let value_width = self.columns(width).1;
        let lines = match self.json.as_ref().filter(|_| self.is_json) {
            Some(json) => json.height(width).max(6) + 2,
            None if self.rows.is_empty() => 1,
            None => {
                self.rows.len()
                    + self.value_height(self.cursor, value_width)
                    + self.under(value_width).concat().len()
                    + HELP_LINES
                    - 2
            }
        };
        lines.min(500) as u16
    }

    pub(crate) fn draw(
        &mut self,
        buffer: &mut Buffer,
        mut area: Rect,
        theme: &Theme,
        focus: Focus,
        offered: &[String],
    ) {
        let inner = Rect {
            x: area.x + 1,
            width: area.width.saturating_sub(1),
            ..area
        };
        let spare = usize::from(area.height)
            .saturating_sub(if self.is_json { 1 } else { self.rows.len() })
            .clamp(2, HELP_LINES);
        let help = wrapped(
            &self.help(offered),
            inner.width,
            spare.min(usize::from(area.height).saturating_sub(1)),
        );
        area.height -= help.len() as u16;
        for (y, row) in (area.bottom()..).zip(&help) {
            put_row(buffer, inner, y, theme, row);
        }
        match self.json.as_mut().filter(|_| self.is_json) {
            Some(json) => json.draw(
                buffer,
                Rect {
                    height: area.height,
                    ..inner
                },
                focus,
            ),
            None if self.rows.is_empty() => put_row(
                buffer,
                inner,
                area.y,
                theme,
                &vec![(Role::Dim, "Nothing to fill in.".into())],
            ),
            None => self.draw_rows(buffer, area, theme, focus),
        }
    }

    fn draw_rows(&mut self, buffer: &mut Buffer, area: Rect, theme: &Theme, focus: Focus) {
        let (names, width) = self.columns(area.width);
        let under = self.under(width);
        let heights: Vec<usize> = under
            .iter()
            .enumerate()
            .map(|(index, under)| self.value_height(index, width) + under.len())
            .collect();
        let fits = |rows: &[usize]| rows.iter().sum::<usize>() <= usize::from(area.height);
        let earliest = |last: usize| {
            (0..=last)
                .rev()
                .take_while(|top| fits(&heights[*top..=last]))
                .last()
                .unwrap_or(last)
        };
        // The row after the cursor stays in view too, so that the user sees that there is more.
        let lowest = earliest((self.cursor + 1).min(heights.len() - 1)).min(self.cursor);
        self.top = self
            .top
            .clamp(lowest, self.cursor)
            .min(earliest(heights.len() - 1).max(lowest));
        self.drawn.clear();
        let (values, mut y) = (
            Rect {
                x: area.x + names,
                width,
                ..area
            }
            .intersection(area),
            area.y,
        );
        for index in self.top..self.rows.len() {
            if y >= area.bottom() {
                break;
            }
            let is_current = focus == Focus::Here && index == self.cursor;
            let is_last =
                y as usize + heights[index] >= area.bottom().into() && index + 1 < self.rows.len();
            let mark = if is_current {
                "▸"
            } else if is_last {
                "↓"
            } else if index == self.top && index > 0 {
                "↑"
            } else {
                " "
            };
            let label = text::cut(&self.label(index), usize::from(names) - 3);
            put_row(
                buffer,
                area,
                y,
                theme,
                &vec![
                    (Role::Accent, mark.into()),
                    (
                        if is_current {
                            Role::Accent
                        } else {
                            Role::Plain
                        },
                        label,
                    ),
                ],
            );
            let (row, lines) = (
                self.rows[index].clone(),
                self.value_height(index, width) as u16,
            );
            let mut shown = self.shown_value(&row, width.into());
            if is_current && self.is_text(&row) {
                self.editor.draw(
                    buffer,
                    Rect {
                        y,
                        height: lines,
                        ..values
                    }
                    .intersection(area),
                    Focus::Here,
                );
                // An empty editor is unset, null or an empty string.
                shown.retain(|_| self.editor.text().is_empty());
                put_row(
                    buffer,
                    Rect {
                        x: values.x + 2,
                        ..values
                    }
                    .intersection(area),
                    y,
                    theme,
                    &shown,
                );
            } else {
                put_row(buffer, values, y, theme, &shown);
            }
            for (y, row) in (y + lines..).zip(&under[index]) {
                put_row(buffer, values, y, theme, row);
            }
            self.drawn.push((y, index));
            y += heights[index] as u16;
        }
    }
}
