//! What could be cut from the definitions. Each cut is made on what the earlier cuts left, so nothing counts twice.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;
use unicode_segmentation::UnicodeSegmentation;

use super::Family;
use super::cuts;
use super::definition::Definition;
use super::sdk::{self, Sdk, Task};
use crate::protocol::Entry;

use crate::protocol::text::excerpt;
use crate::schema::reference::{self, visit_mut};

/// A smaller saving is not worth an edit.
const SMALLEST_SAVING: usize = 10;
const LONG_INSTRUCTIONS: usize = 500;
/// A sentence is worth saying once when it is this long and stands in this many tools.
const REPEATED_LENGTH: usize = 24;
const REPEATED_IN: usize = 3;

#[derive(Clone, Debug)]
pub(crate) struct Saving {
    pub subject: String,
    pub tokens: usize,
    pub fix: String,
    /// Whether the cut leaves every schema meaning what it meant.
    pub is_safe: bool,
    /// Where it applies, dearest first.
    pub tools: Vec<(String, usize)>,
}

#[derive(Clone, PartialEq)]
struct Draft {
    name: String,
    description: String,
    schema: Value,
}

impl Draft {
    fn tokens(&self, family: Family) -> usize {
        Definition {
            name: &self.name,
            description: &self.description,
            schema: &self.schema,
        }
        .tokens(family)
    }

    fn each_description(&mut self, change: &mut impl FnMut(&mut String)) {
        change(&mut self.description);
        visit_mut(None, &mut self.schema, &mut |_, schema| {
            if let Some(Value::String(text)) = schema.get_mut("description") {
                change(text);
            }
        });
    }
}

#[derive(Clone, Copy, PartialEq)]
enum SavingKind {
    Safe,
    Judgement,
}

struct Trimmer {
    sdk: Option<Sdk>,
    family: Family,
    drafts: Vec<(Draft, usize)>,
    savings: Vec<Saving>,
}

impl Trimmer {
    fn cut(
        &mut self,
        subject: &str,
        kind: SavingKind,
        fix: &str,
        task: Option<Task>,
        mut change: impl FnMut(&mut Draft),
    ) {
        let mut tools = Vec::new();
        for (draft, tokens) in &mut self.drafts {
            let mut trimmed = draft.clone();
            change(&mut trimmed);
            let after = if trimmed == *draft {
                *tokens
            } else {
                trimmed.tokens(self.family)
            };
            tools.extend((after < *tokens).then(|| (draft.name.clone(), *tokens - after)));
            (*draft, *tokens) = (trimmed, after);
        }
        tools.sort_by_key(|(_, tokens)| std::cmp::Reverse(*tokens));
        let subject = match tools.as_slice() {
            [] => return,
            [(only, _)] => format!("{subject} in {only}"),
            several => format!("{subject} in {} tools", several.len()),
        };
        let tokens = tools.iter().map(|(_, tokens)| tokens).sum();
        self.savings.push(Saving {
            subject,
            tokens,
            fix: sdk::with_recipe(fix, task, self.sdk),
            is_safe: kind == SavingKind::Safe,
            tools,
        });
    }

    fn cut_repeats(&mut self) {
        let mut counts: HashMap<String, usize> = HashMap::new();
        for (draft, _) in &self.drafts {
            let mut own = HashSet::new();
            draft.clone().each_description(&mut |text| {
                own.extend(text.unicode_sentences().map(|it| it.trim().to_owned()));
            });
            for it in own.into_iter().filter(|it| it.len() >= REPEATED_LENGTH) {
                *counts.entry(it).or_default() += 1;
            }
        }
        counts.retain(|_, count| *count >= REPEATED_IN);
        let Some((worst, count)) = counts
            .iter()
            .max_by_key(|(sentence, count)| (sentence.len() * **count, *sentence))
        else {
            return;
        };
        let fix = format!(
            "Say it once, in the server's instructions. The worst is said {count} times: \"{}\"",
            excerpt(worst, 70)
        );
        let mut said = HashSet::new();
        self.cut(
            "repeated text",
            SavingKind::Judgement,
            &fix,
            None,
            |draft| {
                draft.each_description(&mut |text| {
                    let kept = text.split_sentence_bounds().filter(|it| {
                        !counts.contains_key(it.trim()) || said.insert(it.trim().to_owned())
                    });
                    // A description that would be left empty stays, since `check` would ask for it again.
                    let kept: String = kept.collect();
                    if !kept.trim().is_empty() {
                        *text = kept;
                    }
                });
            },
        );
    }
    fn cut_instructions(&mut self, instructions: &str) {
        let tokens = self
            .family
            .count(instructions)
            .saturating_sub(LONG_INSTRUCTIONS);
        if tokens > 0 {
            let fix = format!(
                "Keep about {LONG_INSTRUCTIONS} tokens on when to use the server, and move the rest to a resource or a skill."
            );
            self.savings.push(Saving {
                subject: "long instructions".into(),
                tokens,
                fix,
                is_safe: false,
                tools: Vec::new(),
            });
        }
    }

    fn new(tools: &[Arc<Entry>], family: Family) -> Self {
        let draft = |tool: &Arc<Entry>| {
            let definition = Definition::of(tool);
            let draft = Draft {
                name: definition.name.into(),
                description: definition.description.into(),
                schema: definition.schema.clone(),
            };
            (draft, definition.tokens(family))
        };
        Self {
            family,
            sdk: Sdk::of(tools),
            drafts: tools.iter().map(draft).collect(),
            savings: Vec::new(),
        }
    }

    #[rustfmt::skip]
    fn cut_all(&mut self) {
        use SavingKind::{Judgement, Safe};
        self.cut("unused $defs", Safe, "Give each tool only the definitions that its schema refers to.", None,
            |draft| draft.schema = reference::pruned(&draft.schema));
        self.cut("generated titles", Safe, "Drop each title that only repeats its name.", Some(Task::DropTitles),
            |draft| cuts::generated_titles(&draft.name, &mut draft.schema));
        self.cut("$schema", Safe, "Drop $schema: these schemas mean the same in the default dialect.", Some(Task::DropDialect),
            |draft| cuts::dialect(&mut draft.schema));
        self.cut("null for \"not given\"", Judgement, "Let an optional argument be left out, with no null variant and no null default. `diff` calls that breaking, as the schema no longer allows null.", Some(Task::Optional),
            |draft| cuts::optional_nulls(&mut draft.schema));
        self.cut("$defs used once", Safe, "Write a definition that is used once where it is used, the innermost first. Then drop any titles that came with it.", Some(Task::Inline),
            |draft| cuts::definitions_used_once(&mut draft.schema));
        self.cut("unions of constants", Safe, "List the constants in one enum.", Some(Task::Choices),
            |draft| cuts::unions_of_constants(&mut draft.schema));
        self.cut("bounds of ±2^53", Judgement, "Give the integer its real bounds, in place of JavaScript's. `diff` calls that breaking, as fewer values are valid.", Some(Task::Bounds),
            |draft| cuts::safe_integer_bounds(&mut draft.schema));
                self.cut("patterns beside a format", Judgement, "List the format alone: a model knows it, and the server can still check the pattern.", Some(Task::DropPattern),
            |draft| cuts::patterns_beside_formats(&mut draft.schema));
        self.cut("docstring indentation", Safe, "Send the description without the indentation of its source.", Some(Task::Dedent),
            |draft| draft.each_description(&mut cuts::indentation));
        self.cut("Returns and Raises blocks", Judgement, "Drop them: the model sees what a tool returns when it calls it.", Some(Task::Dedent),
            |draft| cuts::returns_block(&mut draft.description));

        self.cut_repeats();
        self.cut("huge enums", Judgement, "Take a string, and answer a wrong one with the nearest valid values.", None,
            |draft| cuts::huge_enums(&mut draft.schema));
    }
}

/// The safe savings first, then those that need judgement; within each, the largest first.
pub(crate) fn savings(tools: &[Arc<Entry>], instructions: &str, family: Family) -> Vec<Saving> {
    let mut trimmer = Trimmer::new(tools, family);
    trimmer.cut_all();
    trimmer.cut_instructions(instructions);
    trimmer
        .savings
        .retain(|saving| saving.tokens >= SMALLEST_SAVING);
    trimmer
        .savings
        .sort_by_key(|saving| (!saving.is_safe, std::cmp::Reverse(saving.tokens)));
    trimmer.savings
}

/// The tools as they would be after every cut.
#[cfg(test)]
pub(crate) fn trimmed(tools: &[Arc<Entry>]) -> Vec<Value> {
    let mut trimmer = Trimmer::new(tools, super::Pricing::default().family);
    trimmer.cut_all();
    let tool = |(draft, _): (Draft, usize)| serde_json::json!({ "name": draft.name, "description": draft.description, "inputSchema": draft.schema });
    trimmer.drafts.into_iter().map(tool).collect()
}
