//! The bottom line: the keys that matter here, as many as fit.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::render::rows::Row;
use crate::render::{Role, Theme};
use crate::tui::actions::Action;
use crate::tui::keymap::Keymap;
use crate::tui::offers::Offers;
use crate::tui::tabs::TabState;
use crate::tui::widgets::paint::{put_row, width_of};

/// What the moment calls for comes before what is always there.
const URGENT: [Action; 12] = [
    Action::Mark,
    Action::Compare,
    Action::Replay,
    Action::SaveMarked,
    Action::Report,
    Action::Answer,
    Action::Send,
    Action::Open,
    Action::Cancel,
    Action::NextPage,
    Action::ShowQuestion,
    Action::Restart,
];

/// Keys and their words.
#[derive(Default)]
pub(crate) struct Footer {
    /// The last of these go first when the line is too short.
    hints: Vec<(String, &'static str)>,
    always: Vec<(String, &'static str)>,
}

impl Footer {
    pub(crate) fn fixed(hints: &[(&str, &'static str)]) -> Self {
        Self {
            hints: hints
                .iter()
                .map(|(key, word)| ((*key).to_owned(), *word))
                .collect(),
            always: Vec::new(),
        }
    }

    pub(crate) fn of_tab(tab: &TabState, offers: &Offers, keymap: &Keymap) -> Self {
        if let Some(enter) = tab.search.as_ref().and_then(|search| search.typing) {
            return Self::fixed(&[("enter", enter), ("↑↓", "move"), ("esc", "clear")]);
        }
        let mut bindings: Vec<_> = keymap.bindings().collect();
        bindings.sort_by_key(|binding| !URGENT.contains(&binding.action));
        let mut footer = Self::default();
        for binding in bindings {
            let Some(word) = offers.hint(binding) else {
                continue;
            };
            let Some(key) = keymap.usable_key(binding.action, tab.letters) else {
                continue;
            };
            match binding.action {
                Action::Back | Action::Help => footer.always.push((key, word)),
                _ => footer.hints.push((key, word)),
            }
        }
        if tab.in_json {
            let hints = [
                (Action::EditJson, "form, to send"),
                (Action::ForceSend, "send unchecked"),
                (Action::Editor, "$EDITOR"),
            ];
            footer.hints = hints
                .map(|(action, word)| (keymap.key(action), word))
                .into();
        }
        footer
    }

    fn row(&self) -> Row {
        self.hints
            .iter()
            .chain(&self.always)
            .flat_map(|(key, word)| {
                [
                    (Role::Accent, key.clone()),
                    (Role::Dim, format!(" {word}  ")),
                ]
            })
            .collect()
    }

    pub(crate) fn draw(mut self, buffer: &mut Buffer, line: Rect, theme: &Theme) {
        while width_of(&self.row()) > usize::from(line.width) + 1 && !self.hints.is_empty() {
            self.hints.pop();
        }
        put_row(
            buffer,
            Rect {
                x: line.x + 1,
                ..line
            }
            .intersection(line),
            line.y,
            theme,
            &self.row(),
        );
    }
}
