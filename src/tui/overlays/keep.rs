//! The questions that turn calls, or a conversation, into a test.

use heck::ToSnakeCase;

use super::menu::{Choice, Menu};
use super::prompt::Prompt;
use crate::app::suite::keep::{self, Kept};
use crate::app::work::chat::{self, Item, ModelCall};
use crate::protocol::text::excerpt;
use crate::render::text::plural;
use crate::render::{Doc, Role};
use crate::session::{Call, CallId};
use crate::suite::write::{Check, DataField, can_be_a_step, fields};
use crate::tui::context::Context;
use crate::tui::effect::{Effect, Effects, Keep};
use crate::tui::widgets::text_field::TextField;

fn name_prompt(file: &str, name: &str, then: impl Fn(String) -> Keep + 'static) -> Effects {
    let about = Doc::of(Role::Dim, format!("It is added to tests/mcp/{file}."));
    vec![Effect::open(Prompt::new(
        "Name the test",
        about,
        TextField::new(name).selected(),
        move |name, _| {
            vec![if name.trim().is_empty() {
                Effect::complain("a test needs a name")
            } else {
                Effect::Keep(then(name.trim().to_owned()))
            }]
        },
    ))]
}

fn with_sources(cx: &Context, chosen: &[CallId]) -> Vec<std::sync::Arc<crate::session::Call>> {
    // A change of caller starts a new connection, and yet the ids from before it hold.
    let has_changed_caller = cx.source.live().is_some_and(|live| live.callers.len() > 1);
    keep::with_sources(cx.session(), chosen, has_changed_caller)
}

fn name_calls(chosen: &[CallId], check: Check, cx: &Context) -> Effects {
    let calls = with_sources(cx, chosen);
    name_test(&keep::name_for(&calls), calls, check)
}

/// Keeps a finding as a test that fails until it is mended.
pub(crate) fn finding(finding: &crate::audit::Finding, cx: &Context) -> Option<Effects> {
    let calls = finding
        .before
        .iter()
        .chain([&finding.call?])
        .map(|id| cx.session().calls[*id].clone())
        .collect();
    Some(name_test(
        &format!("{} has no {}", finding.subject, finding.rule.name),
        calls,
        Check::Keys(finding.test.clone()?),
    ))
}

fn name_test(name: &str, calls: Vec<std::sync::Arc<Call>>, check: Check) -> Effects {
    let tool = calls
        .last()
        .filter(|call| call.is_tool())
        .map(|call| call.request.subject().to_snake_case());
    let file = format!(
        "{}.toml",
        tool.filter(|name| (1..100).contains(&name.len()))
            .unwrap_or("kept".into())
    );
    name_prompt(&file.clone(), name, move |name| {
        Keep::Test(
            file.clone(),
            Kept {
                name,
                calls: calls.clone(),
                check: check.clone(),
            },
        )
    })
}

fn fields_of(call: &Call) -> Vec<DataField> {
    fields(call, jiff::tz::TimeZone::system())
}

fn choice_of(field: &DataField) -> Choice {
    let about = if field.varies {
        "It varies, so only its type is checked.".to_owned()
    } else {
        excerpt(&field.value.to_string(), 200)
    };
    Choice::new(&field.path, "", about)
}

fn pick_fields(chosen: Vec<CallId>, picked: Vec<DataField>, cx: &Context) -> Effects {
    let paths: Vec<&str> = picked.iter().map(|field| field.path.as_str()).collect();
    let mut left = fields_of(&cx.session().calls[chosen[0]]);
    left.retain(|field| !paths.contains(&field.path.as_str()));
    let done = (!picked.is_empty())
        .then(|| Choice::new("Done", plural(picked.len(), "field"), paths.join(", ")));
    let before = usize::from(done.is_some());
    let choices = done.into_iter().chain(left.iter().map(choice_of)).collect();
    vec![Effect::open(Menu::new(
        "Which field must stay as it is?",
        choices,
        move |index, cx| match index.checked_sub(before) {
            Some(index) => pick_fields(
                chosen.clone(),
                [&picked[..], std::slice::from_ref(&left[index])].concat(),
                cx,
            ),
            None => name_calls(&chosen, Check::Fields(picked.clone()), cx),
        },
    ))]
}

fn earlier_calls(chosen: &[CallId], cx: &Context) -> Vec<CallId> {
    let steps: Vec<CallId> = with_sources(cx, chosen)
        .iter()
        .map(|call| call.id)
        .collect();
    let mut earlier: Vec<CallId> = cx
        .session()
        .history()
        .filter(|call| call.id < chosen[0] && can_be_a_step(call) && !steps.contains(&call.id))
        .map(|call| call.id)
        .collect();
    earlier.reverse();
    earlier
}

fn add_step(chosen: Vec<CallId>, cx: &Context) -> Effects {
    let earlier = earlier_calls(&chosen, cx);
    let choices = earlier
        .iter()
        .map(|id| &cx.session().calls[*id].request)
        .map(|request| {
            Choice::new(
                request.subject(),
                "",
                excerpt(&request.arguments().to_string(), 200),
            )
        })
        .collect();
    vec![Effect::open(Menu::new(
        "Which call comes before it?",
        choices,
        move |index, cx| calls([&chosen[..], &[earlier[index]]].concat(), cx),
    ))]
}

/// The first of the chosen calls is the test's last step.
pub(crate) fn calls(chosen: Vec<CallId>, cx: &Context) -> Effects {
    type Next = fn(Vec<CallId>, &Context) -> Effects;
    let mut ways: Vec<(Choice, Next)> = vec![(
        Choice::new(
            "With a snapshot",
            "",
            "The whole answer must stay, but for ids and times.",
        ),
        |chosen, cx| name_calls(&chosen, Check::Snapshot, cx),
    )];
    if !fields_of(&cx.session().calls[chosen[0]]).is_empty() {
        ways.push((
            Choice::new(
                "With some fields",
                "",
                "Only the fields that you pick must stay.",
            ),
            |chosen, cx| pick_fields(chosen, Vec::new(), cx),
        ));
    }
    if !earlier_calls(&chosen, cx).is_empty() {
        ways.push((
            Choice::new(
                "Add an earlier call",
                "",
                "It runs first, as a step of the test.",
            ),
            add_step,
        ));
    }
    let title = format!(
        "Keep as a test: {}",
        keep::name_for(&with_sources(cx, &chosen))
    );
    let (choices, nexts): (Vec<Choice>, Vec<Next>) = ways.into_iter().unzip();
    vec![Effect::open(Menu::new(title, choices, move |index, cx| {
        nexts[index](chosen.clone(), cx)
    }))]
}

/// A test has one request, so only the calls for the first one count.
pub(crate) fn conversation(request: &str, items: &[Item]) -> Effects {
    let end = items
        .iter()
        .skip(1)
        .position(|item| matches!(item, Item::Request(_)))
        .map_or(items.len(), |place| place + 1);
    let mut made: Vec<ModelCall> = chat::calls(&items[..end])
        .filter(|call| call.entry.is_some() && call.arguments.is_object())
        .cloned()
        .collect();
    made.reverse();
    let choices = made
        .iter()
        .map(|call| Choice::new(&call.tool, "", call.arguments.to_string()))
        .chain([Choice::new(
            "No call",
            "",
            "The model should answer without a tool.",
        )])
        .collect();
    let request = request.to_owned();
    vec![Effect::open(Menu::new(
        "Which call should the request lead to?",
        choices,
        move |index, _| {
            let (request, call) = (
                request.clone(),
                made.get(index)
                    .map(|call| (call.tool.clone(), call.arguments.clone())),
            );
            name_prompt(keep::ASK_FILE, &excerpt(&request, 60), move |name| {
                Keep::Ask {
                    name,
                    request: request.clone(),
                    call: call.clone(),
                }
            })
        },
    ))]
}
