//! Routes each key, paste and click to the overlay, to an action, or to the tab.

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEventKind,
};
use ratatui::layout::Position;

use super::App;
use crate::tui::actions::Action;
use crate::tui::effect::{Input, Outcome};
use crate::tui::keymap::Letters;
use crate::tui::widgets::text_field::typed;

const WHEEL_ROWS: isize = 3;

impl App {
    /// False if there is nothing new to draw.
    pub(crate) fn handle(&mut self, event: Event) -> bool {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.handle_key(key),
            Event::Paste(text) => self.deliver(Input::Paste(text)),
            Event::Mouse(mouse) => {
                let point = Position::new(mouse.column, mouse.row);
                match (
                    mouse.kind,
                    self.tab_bar
                        .tab_at(point)
                        .filter(|_| self.overlay.is_none()),
                ) {
                    (MouseEventKind::Down(MouseButton::Left), Some(tab)) => self.show_tab(tab),
                    (MouseEventKind::Down(MouseButton::Left), None) => {
                        self.deliver(Input::Click(point));
                    }
                    (MouseEventKind::ScrollDown, _) => {
                        self.deliver(Input::Scroll(point, WHEEL_ROWS));
                    }
                    (MouseEventKind::ScrollUp, _) => {
                        self.deliver(Input::Scroll(point, -WHEEL_ROWS));
                    }
                    _ => return false,
                }
            }
            Event::Resize(..) => {}
            _ => return false,
        }
        // The next key may be waiting already, and must meet what this one did.
        self.tabs[self.current].refresh(&self.cx);
        true
    }

    fn handle_key(&mut self, key: KeyEvent) {
        self.is_untouched = false;
        let actions = self.cx.keymap.actions(key);
        if actions.contains(&Action::ForceQuit) {
            self.is_leaving = true;
            return;
        }
        // Esc followed at once by a letter arrives as Alt with that letter. Text fields use three of them.
        if key.modifiers == KeyModifiers::ALT
            && actions.is_empty()
            && key
                .code
                .as_char()
                .is_some_and(|letter| !matches!(letter, 'b' | 'f' | 'd'))
        {
            self.handle_key(KeyCode::Esc.into());
            self.handle_key(key.code.into());
            return;
        }
        self.status.key_pressed(&self.cx);
        let tab = self.tab_state();
        let is_text = match tab.letters {
            Letters::Commands => false,
            Letters::Text => typed(key).is_some(),
            Letters::Choice => typed(key).is_some() && !actions.contains(&Action::Help),
        };
        if self.overlay.is_some() || tab.is_filtering() || is_text {
            self.deliver(Input::Key(key));
            return;
        }
        let offers = self.offers();
        match actions.into_iter().find(|action| offers.has(*action)) {
            Some(action) => self.perform(action, key),
            None => self.deliver(Input::Key(key)),
        }
    }

    fn deliver(&mut self, input: Input) {
        let effects = match &mut self.overlay {
            Some(overlay) => {
                let Outcome::Closed(effects) = overlay.handle(input, &self.cx) else {
                    return;
                };
                self.set_overlay(None);
                effects
            }
            None => self.tabs[self.current].handle(input, &self.cx),
        };
        self.apply(effects);
    }
}
