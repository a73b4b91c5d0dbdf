//! A form under the user's fingers: which row has the cursor, what each key does to it, and what is wrong so far.

mod draw;

use crossterm::event::{KeyCode, KeyEvent};
use serde_json::Value;

use super::Direction;
use super::text_field::{TextField, typed};
use crate::protocol::Json;
use crate::protocol::json::{MAX_DEPTH, Spellings};
use crate::protocol::text::visible;
use crate::schema::form::{Form, Name, Node, Part, Row};
use crate::schema::{Problem, Signature};

/// What is kept of a form while it is closed.
#[derive(Clone)]
pub(crate) struct FormState {
    pub values: Value,
    /// JSON that does not parse yet.
    pub unparsed: Option<String>,
}

pub(crate) struct FormView {
    form: Form,
    signature: Signature,
    rows: Vec<Row>,
    cursor: usize,
    editor: TextField,
    /// The whole value as text, while it is edited that way or does not parse yet.
    json: Option<TextField>,
    pub is_json: bool,
    json_error: Option<String>,
    problems: Vec<Problem>,
    /// Missing fields are pointed out only once the user has tried to send.
    pub was_refused: bool,
    /// The letters typed so far to pick a choice.
    typed: String,
    top: usize,
    /// The screen line of each row that was drawn.
    drawn: Vec<(u16, usize)>,
}

impl FormView {
    pub(crate) fn new(schema: Value) -> Self {
        let signature = Signature::of(schema);
        let form = Form::new(signature.root.clone());
        let (rows, editor, problems, typed, drawn) = Default::default();
        let mut view = Self {
            form,
            signature,
            rows,
            cursor: 0,
            editor,
            json: None,
            is_json: false,
            json_error: None,
            problems,
            was_refused: false,
            typed,
            top: 0,
            drawn,
        };
        view.restructure();
        view
    }

    pub(crate) fn value(&self) -> Value {
        self.form.value()
    }

    pub(crate) fn state(&self) -> FormState {
        FormState {
            values: self.value(),
            unparsed: self.json_error.is_some().then(|| self.json_text()),
        }
    }

    pub(crate) fn restore(&mut self, state: &FormState) {
        self.load(&state.values);
        if let Some(text) = &state.unparsed {
            self.set_json(text);
        }
        self.editor.deselect();
    }

    pub(crate) fn is_parsed(&self) -> bool {
        !self.is_json || self.json_error.is_none()
    }

    pub(crate) fn spellings(&self) -> Spellings {
        let mut spellings = Spellings::default();
        for row in &self.rows {
            let node = self.form.node(&row.place);
            if !matches!(node.field().kind, crate::schema::FieldKind::Text) {
                spellings.learn(&node.text());
            }
        }
        if let Some(json) = &self.json {
            spellings.learn(&json.text());
        }
        spellings
    }

    /// The value as it will cross the wire, for showing. A string is cut where no screen would show more.
    pub(crate) fn text(&self) -> String {
        const SHOWN: usize = 4 << 10;
        let mut value = self.value();
        crate::protocol::json::walk_mut("", &mut value, &mut |_, part| {
            if let Value::String(text) = part {
                text.truncate(text.floor_char_boundary(SHOWN));
            }
        });
        visible(&self.spellings().write(&value)).into_owned()
    }

    pub(crate) fn load(&mut self, value: &Value) {
        self.form.load(value);
        (self.json, self.is_json, self.json_error) = (None, false, None);
        self.restructure();
    }

    pub(crate) fn fill_defaults(&mut self) {
        self.form.fill_defaults();
        self.restructure();
    }

    /// Takes over where the form of an earlier definition was.
    pub(crate) fn continue_from(&mut self, old: Self) {
        self.load(&old.value());
        let place = |row: &Row| {
            self.rows
                .iter()
                .position(|it| (&it.path, it.part) == (&row.path, row.part))
        };
        let same = old.rows.get(old.cursor).and_then(place);
        self.go(same.unwrap_or(0));
        if same.is_some() && self.editor.text() == old.editor.text() {
            self.editor = old.editor;
        }
        (self.json, self.is_json, self.json_error) = (old.json, old.is_json, old.json_error);
    }

    pub(crate) fn warnings(&self) -> &[String] {
        self.signature.warnings()
    }

    pub(crate) fn row(&self) -> Option<&Row> {
        self.rows.get(self.cursor).filter(|_| !self.is_json)
    }

    pub(crate) fn node(&self) -> Option<&Node> {
        self.row().map(|row| self.form.node(&row.place))
    }

    /// Whether letters belong to the form rather than to the keymap.
    pub(crate) fn takes_letters(&self) -> bool {
        self.is_json || !self.rows.is_empty()
    }

    pub(crate) fn is_on_text(&self) -> bool {
        self.is_json || self.row().is_some_and(|row| self.is_text(row))
    }

    fn is_text(&self, row: &Row) -> bool {
        row.part == Part::Key || row.part == Part::Value && self.form.node(&row.place).is_typed()
    }

    pub(crate) fn go(&mut self, row: usize) {
        self.cursor = row.min(self.rows.len().saturating_sub(1));
        self.typed.clear();
        let text = self.row().zip(self.node()).map(|(row, node)| {
            if row.part == Part::Key {
                node.key().unwrap_or_default().to_owned()
            } else {
                node.text()
            }
        });
        self.editor = TextField::new(&text.unwrap_or_default()).selected();
    }

    /// Goes to the next row or the one before. False at either end.
    pub(crate) fn step(&mut self, direction: Direction) -> bool {
        let by = if direction == Direction::Forward {
            1
        } else {
            -1
        };
        let Some(next) = self
            .cursor
            .checked_add_signed(by)
            .filter(|next| *next < self.rows.len())
        else {
            return false;
        };
        self.go(next);
        true
    }

    /// Like [`FormView::step`], but within a text of several lines first.
    pub(crate) fn step_line(&mut self, direction: Direction) {
        if !self.is_on_text() || !self.editor.change_line(direction) {
            self.step(direction);
        }
    }

    pub(crate) fn click(&mut self, line: u16) {
        match self.drawn.iter().rfind(|(start, _)| *start <= line) {
            // A second click moves a choice on, or adds to a list.
            Some((_, row)) if *row == self.cursor && !self.is_on_text() => {
                self.input(KeyCode::Right.into());
            }
            Some((_, row)) => self.go(*row),
            None => {}
        }
    }

    fn restructure(&mut self) {
        self.check();
        self.go(self.cursor);
    }

    fn check(&mut self) {
        // An edit in the form replaces text that never parsed.
        self.json_error.take_if(|_| !self.is_json);
        self.rows = self.form.rows();
        self.problems = self.signature.problems(&self.value());
        self.form
            .blame_chosen_variants(&self.rows, &mut self.problems);
        let repeated = self.form.repeated_keys(&self.rows).into_iter();
        self.problems.extend(
            repeated.map(|row| Problem::new(row.path.clone(), "this key is used twice".into())),
        );
    }

    /// Why the form cannot be sent as it is. The cursor goes to the field at fault.
    pub(crate) fn refusal(&mut self) -> Option<String> {
        if let Some(error) = self.json_error.clone().filter(|_| self.is_json) {
            return Some(error);
        }
        let first = self
            .problems
            .iter()
            .min_by_key(|problem| self.row_of(problem).unwrap_or(usize::MAX))?
            .clone();
        self.was_refused = true;
        // The field that is being typed in stays as it is, so that Backspace erases a letter and not the whole.
        if let Some(row) = self.row_of(&first).filter(|row| *row != self.cursor) {
            self.go(row);
        }
        Some(first.to_string())
    }

    /// The row of the field at fault, or else of the nearest one around it.
    fn row_of(&self, problem: &Problem) -> Option<usize> {
        let around = self.rows.iter().enumerate().filter(|(_, row)| {
            row.part != Part::Add && !row.path.is_empty() && problem.path.starts_with(&row.path)
        });
        around
            .max_by_key(|(_, row)| row.path.len())
            .map(|(index, _)| index)
    }

    fn edit(&mut self, change: impl FnOnce(&mut Form, &[usize])) {
        if let Some(place) = self
            .row()
            .filter(|row| row.part != Part::Add && !row.place.is_empty())
            .map(|row| row.place.clone())
        {
            change(&mut self.form, &place);
            self.restructure();
        }
    }

    pub(crate) fn set_null(&mut self) {
        self.edit(|form, place| form.node_mut(place).set_null());
    }

    pub(crate) fn unset(&mut self) {
        self.edit(Form::unset);
    }

    /// Gives the field a value that the user chose from a list.
    pub(crate) fn fill(&mut self, text: &str) {
        self.edit(|form, place| {
            let value = form.node(place).field().read(text);
            form.node_mut(place).load(&value);
        });
    }

    pub(crate) fn toggle_json(&mut self) {
        self.is_json = !self.is_json;
        if self.is_json && self.json_error.is_none() {
            self.json = Some(TextField::new(&format!("{:#}", self.value())).at_start());
        }
        self.go(self.cursor);
        self.editor.deselect();
    }

    /// Takes the whole value as text. Text that does not parse is kept for the user to mend.
    pub(crate) fn set_json(&mut self, text: &str) {
        self.json = Some(TextField::new(text.trim_end()).at_start());
        self.is_json = true;
        self.read_json();
        self.is_json = self.json_error.is_some();
        self.go(self.cursor);
    }

    pub(crate) fn json_text(&self) -> String {
        self.json
            .as_ref()
            .filter(|_| self.json_error.is_some())
            .map_or_else(|| format!("{:#}", self.value()), TextField::text)
    }

    fn read_json(&mut self) {
        self.json_error =
            match Json::parse(self.json.as_ref().map(TextField::text).unwrap_or_default()) {
                Ok(json) if json.is_too_deep() => Some(format!(
                    "the JSON nests deeper than the limit of {MAX_DEPTH} levels"
                )),
                Ok(json) if json.is_object() => {
                    self.form.load(json.value());
                    None
                }
                Ok(_) => Some("the arguments must be a JSON object".into()),
                Err(error) => Some(format!("not JSON: {error}")),
            };
        self.check();
    }

    fn read_editor(&mut self) {
        let Some(row) = self.row().cloned() else {
            return;
        };
        let (node, text) = (self.form.node_mut(&row.place), self.editor.text());
        if row.part == Part::Key {
            node.name = Name::Key(text);
        } else {
            node.set_text(text);
        }
        self.check();
    }

    pub(crate) fn break_line(&mut self) {
        self.editor.deselect();
        self.insert("\n");
    }

    /// Pasted text. It never sends.
    pub(crate) fn insert(&mut self, text: &str) {
        if let Some(json) = self.json.as_mut().filter(|_| self.is_json) {
            json.insert(text);
            return self.read_json();
        }
        if self.row().is_some_and(|row| row.part == Part::Add) {
            self.grow();
        }
        let whole = Json::embedded(text)
            .filter(|json| !json.is_too_deep() && self.node().is_some_and(Node::is_container));
        match whole {
            Some(json) => self.edit(|form, place| form.node_mut(place).load(json.value())),
            None if self.is_on_text() || self.grow() && self.is_on_text() => {
                self.editor.insert(text);
                self.read_editor();
            }
            None => self.pick(text.trim()),
        }
    }

    /// Opens the object or adds to the list that has the cursor, and goes there.
    fn grow(&mut self) -> bool {
        let Some(row) = self
            .row()
            .filter(|row| row.part != Part::Variant && self.form.node(&row.place).is_container())
            .cloned()
        else {
            return false;
        };
        let child = self
            .form
            .node_mut(&row.place)
            .grow()
            .map(|child| [row.place.as_slice(), &[child]].concat());
        self.check();
        self.go(self
            .rows
            .iter()
            .position(|row| Some(&row.place) == child.as_ref())
            .unwrap_or(self.cursor));
        true
    }

    fn pick(&mut self, letters: &str) {
        let Some(place) = self
            .row()
            .filter(|row| row.part == Part::Value)
            .map(|row| row.place.clone())
        else {
            return;
        };
        self.typed.push_str(letters);
        if !self.form.node_mut(&place).choose(&self.typed)
            && self.form.node_mut(&place).choose(letters)
        {
            letters.clone_into(&mut self.typed);
        }
        self.check();
    }

    pub(crate) fn input(&mut self, key: KeyEvent) {
        if let Some(json) = self.json.as_mut().filter(|_| self.is_json) {
            return if json.input(key) {
                self.read_json();
            };
        }
        let Some(row) = self.row().cloned() else {
            return;
        };
        let is_container = self.form.node(&row.place).is_container();
        let direction = if key.code == KeyCode::Left {
            Direction::Backward
        } else {
            Direction::Forward
        };
        match (key.code, typed(key)) {
            _ if self.is_text(&row) => {
                return if self.editor.input(key) {
                    self.read_editor();
                };
            }
            (KeyCode::Left | KeyCode::Right | KeyCode::Char(' '), _)
                if row.part == Part::Variant =>
            {
                self.form.node_mut(&row.place).step_variant(direction);
            }
            (KeyCode::Right | KeyCode::Char(' '), _) if is_container => {
                self.grow();
                return;
            }
            (KeyCode::Left | KeyCode::Right | KeyCode::Char(' '), _) if !is_container => {
                self.form.node_mut(&row.place).step_choice(direction);
            }
            (KeyCode::Backspace | KeyCode::Delete, _)
                if !is_container && row.part == Part::Value =>
            {
                return self.unset();
            }
            (_, Some(letter)) => return self.insert(&letter.to_string()),
            _ => return,
        }
        self.restructure();
    }
}
