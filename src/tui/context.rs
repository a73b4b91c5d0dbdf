//! What every tab, pane and overlay may read. Only the app changes it, when it applies their effects.

use std::collections::HashMap;

use anyhow::{Context as _, Result, ensure};

use super::analysis::Analysis;
use super::keymap::Keymap;
use super::source::Source;
use super::widgets::form::FormState;
use super::widgets::picture::Images;
use crate::app::drafts::Drafts;
use crate::app::engine::Handle;
use crate::app::setup::Setup;
use crate::compare::catalog::Change;
use crate::protocol::{Entry, ListKind, PerKind};
use crate::render::Theme;
use crate::session::{QuestionId, Session};

/// How an answer is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum View {
    #[default]
    Result,
    Model,
    Raw,
}

pub(super) struct Context {
    pub setup: Setup,
    pub theme: Theme,
    pub keymap: Keymap,
    pub view: View,
    pub images: Images,
    pub has_overlay: bool,
    /// A tab runs tests, or waits for a model.
    pub are_tabs_working: bool,
    pub source: Source,
    pub analysis: Analysis,
    pub typed: Typed,
    /// The versions of the listings whose changes are old news.
    pub seen_versions: PerKind<u64>,
}

/// What the user has typed into forms that are not open now.
#[derive(Default)]
pub(super) struct Typed {
    pub drafts: Drafts,
    /// JSON that did not parse yet when its form was closed.
    pub unparsed: HashMap<(ListKind, String), String>,
    pub answers: HashMap<QuestionId, FormState>,
}

/// Changes whenever a text that is made from the analysis may.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct AnalysisVersion {
    analysis: u64,
    seen: PerKind<u64>,
}

impl Typed {
    pub(super) fn keep_draft(&mut self, entry: &Entry, state: FormState) {
        self.drafts.set(entry, state.values);
        let key = (entry.kind, entry.key.clone());
        match state.unparsed {
            Some(text) => self.unparsed.insert(key, text),
            None => self.unparsed.remove(&key),
        };
    }
}

impl Context {
    pub(super) fn new(setup: Setup, theme: Theme, keymap: Keymap) -> Self {
        Self {
            setup,
            theme,
            keymap,
            view: View::default(),
            images: Images::default(),
            has_overlay: false,
            are_tabs_working: false,
            source: Source::default(),
            analysis: Analysis::default(),
            typed: Typed::default(),
            seen_versions: PerKind::default(),
        }
    }

    pub(super) fn can_subscribe(&self) -> bool {
        self.source.is_live()
            && self
                .session()
                .server()
                .is_some_and(|server| server.capabilities()["resources"]["subscribe"] == true)
    }

    /// The live server, for a model to use once its tools are known.
    pub(super) fn server_for_model(&self) -> Result<Handle> {
        let engine = &self
            .source
            .live()
            .context("there is no running server")?
            .engine;
        ensure!(
            engine.client().has_listed_tools(),
            "the server has not listed its tools yet"
        );
        Ok(engine.handle())
    }

    pub(super) fn can_probe(&self) -> bool {
        self.source
            .live()
            .is_some_and(|live| !live.is_probing() && live.engine.client().has_listed())
    }

    /// Whether the server or a tab is at work, so that a spinner turns.
    pub(super) fn is_busy(&self) -> bool {
        self.are_tabs_working || self.source.is_busy()
    }

    pub(super) fn session(&self) -> &Session {
        self.source.session()
    }

    pub(super) fn version(&self) -> AnalysisVersion {
        AnalysisVersion {
            analysis: self.analysis.version,
            seen: self.seen_versions,
        }
    }

    /// What changed in a listing, unless that is old news.
    pub(super) fn changes(&self, kind: ListKind) -> &[Change] {
        match self
            .analysis
            .prices
            .as_ref()
            .map(|prices| &prices.listings[kind])
        {
            Some(listing) if listing.version != self.seen_versions[kind] => &listing.changes,
            _ => &[],
        }
    }

    pub(super) fn change_of(&self, entry: &Entry) -> Option<&Change> {
        self.changes(entry.kind)
            .iter()
            .find(|change| change.key == entry.key)
    }

    pub(super) fn price_of(&self, entry: &Entry) -> Option<usize> {
        self.analysis.prices.as_ref()?.listings[entry.kind]
            .by_key
            .get(&entry.key)
            .copied()
    }

    pub(super) fn pricing_label(&self) -> String {
        let pricing = self.setup.pricing;
        pricing.family.name().to_owned()
            + &pricing
                .host
                .map(|host| format!(" in {}", host.title()))
                .unwrap_or_default()
    }

    pub(super) fn has_listed_tools(&self) -> bool {
        let tools = self.session().listing(ListKind::Tools);
        !tools.fetches.is_empty() || !tools.entries.is_empty()
    }

    /// Why there are no tools to price or review yet.
    pub(super) fn awaited_tools(&self) -> String {
        self.session()
            .listing(ListKind::Tools)
            .state
            .trouble()
            .unwrap_or("Waiting for the list of tools.")
            .to_owned()
    }
}
