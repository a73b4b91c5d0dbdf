//! What the app asks of a tab.

use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use crate::protocol::ListKind;
use crate::render::Role;
use crate::render::rows::Row;
use crate::session::CallId;
use crate::tui::actions::Action;
use crate::tui::context::Context;
use crate::tui::effect::{Effects, Input, Location, Message};
use crate::tui::keymap::Letters;
use crate::tui::offers::Offers;

pub(crate) trait Tab {
    fn badge(&self, cx: &Context) -> Option<Badge>;

    fn state(&self, cx: &Context) -> TabState;

    /// What it adds to the header, whichever tab is in view.
    fn headline(&self, cx: &Context) -> Row;

    /// Takes in the events of its work, whether or not it is in view. It runs for every batch of events, so it must be cheap.
    fn react(&mut self, cx: &Context) -> Effects;

    fn receive(&mut self, message: &Message, cx: &Context) -> Effects;

    fn is_working(&self) -> bool;

    /// Brings up to date what the next key may act on. It runs after every key, so it must be cheap.
    fn refresh(&mut self, cx: &Context);

    /// Brings up to date everything that is drawn.
    fn update(&mut self, cx: &Context) -> Effects;

    fn offer(&self, cx: &Context, offers: &mut Offers);

    /// None leaves the action to the app. Some actions tell an arrow from Tab by the `key`.
    fn perform(&mut self, action: Action, key: KeyEvent, cx: &Context) -> Option<Effects>;

    fn handle(&mut self, input: Input, cx: &Context) -> Effects;

    fn has(&self, location: &Location, cx: &Context) -> bool;

    /// Goes to a location that it has.
    fn show(&mut self, location: &Location, cx: &Context) -> Effects;

    /// A call has been sent while the tab is in view.
    fn sent(&mut self, call: CallId, cx: &Context);

    /// The tab goes out of view. The effects keep what the user has typed.
    fn leave(&mut self) -> Effects;

    fn draw(&mut self, buffer: &mut Buffer, area: Rect, cx: &Context);

    /// After all else, since it puts the terminal's own escape sequences into the buffer.
    fn draw_picture(&mut self, buffer: &mut Buffer, cx: &Context);
}

/// The number beside a tab's title.
#[derive(Clone, Copy)]
pub(crate) struct Badge {
    pub count: usize,
    pub role: Role,
    /// Where not all badges fit, the least important go first.
    pub importance: u8,
}

/// A filter that is being typed, or a search in a text.
pub(crate) struct Search {
    /// None for a jq filter, which shows in its pane.
    pub query: Option<String>,
    pub found: String,
    /// The word for what Enter does, while the query is being typed.
    pub typing: Option<&'static str>,
}

/// What the lines around a tab, and the routing of keys, need to know of it.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(crate) struct TabState {
    pub letters: Letters,
    pub search: Option<Search>,
    /// A form has the focus, be it a tool's or a question's.
    pub in_form: bool,
    pub in_json: bool,
    pub in_question: bool,
    /// A question has the focus and has not been drawn yet.
    pub has_unseen_question: bool,
    /// It tells of a failed connection, so the status line need not.
    pub shows_failure: bool,
    /// It has more work to do, and wants to be updated again at once.
    pub is_busy: bool,
    pub lists: &'static [ListKind],
    /// Takes the place of the server's tokens in the header.
    pub tokens: Option<usize>,
    pub open_form: Option<Location>,
}

impl TabState {
    pub(crate) fn is_filtering(&self) -> bool {
        self.search
            .as_ref()
            .is_some_and(|search| search.typing.is_some())
    }
}
