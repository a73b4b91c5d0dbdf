//! A document that is kept up to date, and built on another thread when it is large.

use crate::render::{Doc, Role};
use crate::tui::actions::Action;
use crate::tui::job::Job;
use crate::tui::offers::{Hint, Offers};
use crate::tui::widgets::Direction;
use crate::tui::widgets::pager::Pager;

/// A document made from more bytes than this is built on another thread.
const BUILT_AT_ONCE: usize = 48 << 10;

/// A document of more bytes than this is let go before its next version is built, so that there are never two.
const KEPT_WHILE_BUILDING: usize = 4 << 20;

pub(crate) type Write = Box<dyn FnOnce(&mut Doc) + Send>;

/// Another `Subject` starts at the top. Another `Version` keeps the place.
pub(crate) struct TextPane<Subject, Version> {
    pub pager: Pager,
    subject: Option<Subject>,
    version: Option<Version>,
    job: Job<Version, Doc>,
    /// The place and the search in a document that was let go.
    parked: Option<Pager>,
}

impl<Subject, Version> Default for TextPane<Subject, Version> {
    fn default() -> Self {
        Self {
            pager: Pager::default(),
            subject: None,
            version: None,
            job: Job::default(),
            parked: None,
        }
    }
}

fn written(write: Write) -> Doc {
    let mut doc = Doc::default();
    write(&mut doc);
    doc
}

impl<Subject: PartialEq, Version: PartialEq + Clone> TextPane<Subject, Version> {
    /// `bytes` is how much the document is made from.
    pub(crate) fn show(
        &mut self,
        subject: Subject,
        version: Version,
        bytes: usize,
        prepare: impl FnOnce() -> Write,
    ) {
        if self.subject.as_ref() != Some(&subject) {
            *self = Self {
                pager: self.placeholder(),
                subject: Some(subject),
                ..Self::default()
            };
        }
        if let Some((version, doc)) = self.job.take() {
            self.replace(doc);
            self.version = Some(version);
        }
        if self.version.as_ref() == Some(&version) {
            return;
        }
        if bytes <= BUILT_AT_ONCE {
            self.replace(written(prepare()));
            (self.version, self.job) = (Some(version), Job::default());
        } else {
            if self.pager.doc.text().len() > KEPT_WHILE_BUILDING {
                let placeholder = self.placeholder();
                let mut parked = std::mem::replace(&mut self.pager, placeholder);
                parked.doc = Doc::default();
                (self.parked, self.version) = (Some(parked), None);
            }
            self.job.want(version, || {
                let write = prepare();
                move || written(write)
            });
        }
    }

    fn placeholder(&self) -> Pager {
        let mut pager = Pager::of(Doc::of(Role::Dim, "…"));
        pager.area = self.pager.area;
        pager
    }

    fn replace(&mut self, doc: Doc) {
        if let Some(parked) = self.parked.take() {
            self.pager = parked;
        }
        self.pager.replace(doc);
    }
}

/// The actions of a text that has the focus.
pub(crate) fn offer(pager: &Pager, offers: &mut Offers) {
    offers.add_with(Action::Fold, Hint::shown_if(pager.can_fold()));
    offers.add(&[Action::FoldAll, Action::Page]);
    if pager.can_fold() {
        offers.add_with(Action::Open, Hint::Hidden);
    }
    if pager.matches > 0 {
        offers.add(&[Action::NextMatch, Action::PreviousMatch]);
    }
}

/// False if it is not a text's action.
pub(crate) fn perform(pager: &mut Pager, action: Action) -> bool {
    let page = (pager.area.height as isize - 1).max(1);
    match action {
        Action::Down => pager.step(1),
        Action::Up => pager.step(-1),
        Action::PageDown => pager.scroll(page),
        Action::PageUp => pager.scroll(-page),
        Action::Top => pager.jump(Direction::Backward),
        Action::Bottom => pager.jump(Direction::Forward),
        Action::NextMatch => pager.next_match(Direction::Forward),
        Action::PreviousMatch => pager.next_match(Direction::Backward),
        Action::Fold | Action::Open => pager.fold(),
        Action::FoldAll => pager.fold_all(),
        _ => return false,
    }
    true
}
