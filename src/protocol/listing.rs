//! Tools, resources, templates and prompts as listed. A malformed entry is kept, with its problem.

use iri_string::spec::UriSpec;
use iri_string::template::UriTemplateStr;
use iri_string::template::simple_context::{self, SimpleContext};
use serde_json::{Map, Value, json};

use super::json::{Json, MAX_DEPTH, each, pairs, plain};
use super::task::TaskSupport;
use super::text::quotation;
use super::{Request, headers};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum ListKind {
    Tools,
    Resources,
    Templates,
    Prompts,
    Skills,
}

/// What the protocol calls the parts of one kind of listing.
struct Names {
    method: &'static str,
    member: &'static str,
    capability: &'static str,
    noun: &'static str,
    key: &'static str,
}

/// One value for each kind of listing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash)]
pub struct PerKind<T>([T; ListKind::ALL.len()]);

impl<T> PerKind<T> {
    pub fn from_fn(value: impl FnMut(ListKind) -> T) -> Self {
        Self(ListKind::ALL.map(value))
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }
}

impl<T> std::ops::Index<ListKind> for PerKind<T> {
    type Output = T;

    fn index(&self, kind: ListKind) -> &T {
        &self.0[kind as usize]
    }
}

impl<T> std::ops::IndexMut<ListKind> for PerKind<T> {
    fn index_mut(&mut self, kind: ListKind) -> &mut T {
        &mut self.0[kind as usize]
    }
}

impl ListKind {
    /// In the order of their declaration.
    pub const ALL: [Self; 5] = [
        Self::Tools,
        Self::Resources,
        Self::Templates,
        Self::Prompts,
        Self::Skills,
    ];

    fn names(self) -> Names {
        let names = |method, member, capability, noun, key| Names {
            method,
            member,
            capability,
            noun,
            key,
        };
        match self {
            Self::Tools => names("tools/list", "tools", "tools", "tool", "name"),
            Self::Resources => names(
                "resources/list",
                "resources",
                "resources",
                "resource",
                "uri",
            ),
            Self::Templates => names(
                "resources/templates/list",
                "resourceTemplates",
                "resources",
                "template",
                "uriTemplate",
            ),
            Self::Prompts => names("prompts/list", "prompts", "prompts", "prompt", "name"),
            Self::Skills => names(
                "skills/list",
                "skills",
                super::extensions::SKILLS,
                "skill",
                "uri",
            ),
        }
    }

    pub fn listed_by(method: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.method() == method)
    }

    /// The listings that a notification declares stale.
    pub fn changed_by(method: &str) -> impl Iterator<Item = Self> {
        let capability = method
            .strip_prefix("notifications/")
            .and_then(|rest| rest.strip_suffix("/list_changed"));
        Self::ALL
            .into_iter()
            .filter(move |kind| Some(kind.capability()) == capability)
    }

    pub fn method(self) -> &'static str {
        self.names().method
    }

    /// The member of a page that holds the entries.
    pub fn member(self) -> &'static str {
        self.names().member
    }

    pub fn capability(self) -> &'static str {
        self.names().capability
    }

    pub fn noun(self) -> &'static str {
        self.names().noun
    }

    fn key(self) -> &'static str {
        self.names().key
    }
}

#[derive(Debug)]
pub struct Entry {
    pub kind: ListKind,
    /// The name of a tool or prompt, or the address of a resource or template.
    pub key: String,
    pub json: Json,
    pub problem: Option<String>,
}

impl Entry {
    pub fn new(kind: ListKind, json: Json) -> Self {
        let members = json.members();
        let named = members.get(kind.key());
        let key = named.map_or_else(
            || quotation(json.text(), 24),
            |name| plain(name.value()).into_owned(),
        );
        let problem = if !json.is_object() {
            Some(format!(
                "is not an object, as each of {} must be",
                kind.member()
            ))
        } else if json.is_too_deep() {
            Some(format!("nests deeper than the limit of {MAX_DEPTH} levels"))
        } else if named.and_then(Json::string).is_none() {
            Some(format!("has no string for its {}", kind.key()))
        } else if kind == ListKind::Tools {
            match members.get("inputSchema") {
                None => Some("has no inputSchema".to_owned()),
                Some(schema) if !schema.is_object() => {
                    Some("has an inputSchema that is not an object".to_owned())
                }
                Some(_) => None,
            }
        } else if kind == ListKind::Templates {
            UriTemplateStr::new(&key)
                .err()
                .map(|error| format!("is not an RFC 6570 template: {error}"))
        } else {
            None
        };
        Self {
            kind,
            key,
            json,
            problem,
        }
    }

    /// With the problem that it has only under 2026-07-28, which defines `x-mcp-header`.
    pub fn in_modern_era(mut self) -> Self {
        self.problem = self.problem.take().or_else(|| self.header_problem());
        self
    }

    /// A copy that is parsed apart from this one, so that one look at each entry of a large listing keeps no memory.
    pub fn for_one_look(&self) -> Self {
        Self {
            kind: self.kind,
            key: self.key.clone(),
            json: self.json.unshared(),
            problem: self.problem.clone(),
        }
    }

    pub fn value(&self) -> &Value {
        self.json.value()
    }

    pub fn description(&self) -> &str {
        let described = if self.kind == ListKind::Skills {
            &self.value()["frontmatter"]
        } else {
            self.value()
        };
        described["description"].as_str().unwrap_or_default()
    }

    pub fn hint(&self, name: &str) -> Option<bool> {
        self.value()["annotations"][name].as_bool()
    }

    /// Whether it asks Claude Code to load its definition at the start.
    pub fn is_always_loaded(&self) -> bool {
        self.json.text().contains("alwaysLoad")
            && self.value()["_meta"]["anthropic/alwaysLoad"] == true
    }

    pub fn is_read_only(&self) -> bool {
        self.kind != ListKind::Tools || self.hint("readOnlyHint") == Some(true)
    }

    pub fn task_support(&self) -> TaskSupport {
        match self.value()["execution"]["taskSupport"].as_str() {
            Some("required") => TaskSupport::Required,
            Some("optional") => TaskSupport::Optional,
            _ => TaskSupport::Forbidden,
        }
    }

    pub fn output_schema(&self) -> Option<&Value> {
        self.value()
            .get("outputSchema")
            .filter(|schema| !schema.is_null())
    }

    /// Why the tool's `x-mcp-header` annotations bar calling it over HTTP.
    pub fn header_problem(&self) -> Option<String> {
        let annotated =
            self.kind == ListKind::Tools && self.json.text().contains(headers::ANNOTATION);
        annotated
            .then(|| headers::mirrored(&self.value()["inputSchema"]).err())
            .flatten()
    }

    /// What the entry takes, as a JSON Schema, so that one form serves tools, prompts and templates.
    pub fn input_schema(&self) -> Value {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        match self.kind {
            ListKind::Tools => {
                return self
                    .value()
                    .get("inputSchema")
                    .cloned()
                    .unwrap_or_else(|| json!({}));
            }
            ListKind::Resources | ListKind::Skills => {}
            ListKind::Templates => {
                for name in UriTemplateStr::new(&self.key)
                    .into_iter()
                    .flat_map(UriTemplateStr::variables)
                {
                    let name = name.as_str();
                    let is_list = self.key.contains(&format!("{name}*"));
                    let text = json!({ "type": "string" });
                    properties.insert(
                        name.into(),
                        if is_list {
                            json!({ "type": "array", "items": text })
                        } else {
                            text
                        },
                    );
                    if self.key.contains(&format!("{{{name}}}"))
                        || self.key.contains(&format!("{{+{name}}}"))
                    {
                        required.push(name.to_owned());
                    }
                }
            }
            ListKind::Prompts => {
                for argument in each(&self.value()["arguments"]) {
                    let Some(name) = argument["name"].as_str() else {
                        continue;
                    };
                    let description = argument["description"].as_str().unwrap_or_default();
                    properties.insert(
                        name.into(),
                        json!({ "type": "string", "description": description }),
                    );
                    required.extend((argument["required"] == true).then(|| name.to_owned()));
                }
            }
        }
        required.sort();
        required.dedup();
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
    }

    pub fn request(&self, arguments: Value) -> Request {
        match self.kind {
            ListKind::Tools => Request::tool(&self.key, arguments),
            ListKind::Prompts => Request::prompt(&self.key, arguments),
            ListKind::Resources | ListKind::Skills => Request::read(&self.key),
            ListKind::Templates => {
                Request::read(&expand(&self.key, &arguments).unwrap_or_else(|| self.key.clone()))
            }
        }
    }

    /// Asks how an argument that starts with `typed` might go on. `values` are all that the form holds.
    pub fn completion(&self, argument: &str, typed: &str, mut values: Value) -> Request {
        let reference = match self.kind {
            ListKind::Prompts => json!({ "type": "ref/prompt", "name": self.key }),
            _ => json!({ "type": "ref/resource", "uri": self.key }),
        };
        if let Some(others) = values.as_object_mut() {
            others.retain(|name, value| name != argument && value.is_string());
        }
        let argument = json!({ "name": argument, "value": typed });
        Request::new(
            super::COMPLETE,
            json!({ "ref": reference, "argument": argument, "context": { "arguments": values } }),
        )
    }
}

/// Whether an argument of this name makes a repeated call do nothing new.
pub(crate) fn is_idempotency_key(name: &str) -> bool {
    let name = heck::ToSnakeCase::to_snake_case(name);
    let is_key = ["key", "id", "token", "idempotency"]
        .iter()
        .any(|end| name.ends_with(end));
    is_key && (name.contains("idempoten") || name.starts_with("dedup"))
        || name == "client_request_id"
}

fn expand(template: &str, arguments: &Value) -> Option<String> {
    let mut context = SimpleContext::new();
    for (name, value) in pairs(arguments).filter(|(_, value)| !value.is_null()) {
        match value.as_array() {
            Some(items) => context.insert(
                name,
                simple_context::Value::List(items.iter().map(|it| plain(it).into()).collect()),
            ),
            None => context.insert(name, plain(value).into_owned()),
        };
    }
    Some(
        UriTemplateStr::new(template)
            .ok()?
            .expand::<UriSpec, _>(&context)
            .ok()?
            .to_string(),
    )
}
