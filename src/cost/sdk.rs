//! Which SDK made a listing, and how to do each fix in it. `interop/recipes` runs every piece of code here.

use std::sync::Arc;

use crate::protocol::Entry;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sdk {
    /// The official Python SDK.
    Pydantic,
    FastMcp,
    /// The official TypeScript SDK, or anything else on zod.
    Zod,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Task {
    Describe,
    Choices,
    Bounds,
    Annotate,
    Optional,
    Fail,
    ZonedTime,
    PlainList,
    DropTitles,
    DropPattern,
    DropDialect,
    Inline,
    Dedent,
}

const PYTHON: &[Sdk] = &[Sdk::Pydantic, Sdk::FastMcp];
const ZOD: &[Sdk] = &[Sdk::Zod];

#[rustfmt::skip]
pub(crate) static RECIPES: &[(Task, &[Sdk], &str)] = &[
    (Task::Describe, PYTHON, r#"city: Annotated[str, Field(description="Such as Oslo.")]"#),
    (Task::Describe, ZOD, r#"z.string().describe("Such as Oslo.")"#),
    (Task::Choices, PYTHON, r#"mode: Literal["fast", "safe"]"#),
    (Task::Choices, ZOD, r#"z.enum(["fast", "safe"])"#),
    (Task::Bounds, PYTHON, "limit: Annotated[int, Field(ge=1, le=50)]"),
    (Task::Bounds, ZOD, "z.number().int().min(1).max(50)"),
    (Task::Annotate, PYTHON, "@server.tool(annotations=ToolAnnotations(readOnlyHint=True))"),
    (Task::Annotate, ZOD, "annotations: { readOnlyHint: true }"),
    (Task::Optional, &[Sdk::FastMcp], "note: str | SkipJsonSchema[None] = Field(default_factory=lambda: None)"),
    (Task::Optional, &[Sdk::Pydantic],  r#"note: Annotated[str | SkipJsonSchema[None], Field(json_schema_extra=lambda it: it.pop("default", None))] = None"#),
    (Task::Optional, ZOD, "z.string().optional()"),
    (Task::Fail, PYTHON, r#"raise ToolError("No such order; call find_orders.")"#),
    (Task::Fail, ZOD, r#"throw new Error("No such order; call find_orders.")"#),
    (Task::ZonedTime, PYTHON, "datetime.now(timezone.utc)"),
    (Task::ZonedTime, ZOD, "new Date().toISOString()"),
    (Task::PlainList, PYTHON, "pair: Annotated[list[int], Field(min_length=2, max_length=2)]"),
    (Task::PlainList, ZOD, "z.array(z.number()).length(2)"),
    (Task::DropTitles, &[Sdk::Pydantic], r#"for tool in server._tool_manager.list_tools(): tool.parameters = json.loads(json.dumps(tool.parameters), object_hook=lambda it: {k: v for k, v in it.items() if k != "title" or not isinstance(v, str)})"#),
    (Task::DropDialect, ZOD, "z.object(shape).meta({ $schema: undefined })"),
    (Task::Inline, PYTHON, "to: Annotated[Address, WithJsonSchema(TypeAdapter(Address).json_schema())]"),
    (Task::DropPattern, ZOD, "z.iso.date().meta({ pattern: undefined })"),
    (Task::Dedent, PYTHON, r#"@server.tool(description="What it does, and when to use it.")"#),
];

/// Version 1 gives the schema a title. Version 2 shows only in how it writes `None`, and wraps a plain result.
fn is_from_python_sdk(tool: &Entry) -> bool {
    let schema = &tool.value()["inputSchema"];
    let is_titled = schema["title"]
        .as_str()
        .is_some_and(|title| title.ends_with("Arguments"));
    let has_none = schema
        .to_string()
        .contains(r#"{"type":"null"}],"default":null"#);
    let is_wrapped = tool.value()["outputSchema"]["required"] == serde_json::json!(["result"]);
    is_titled || (schema.get("$schema").is_none() && (has_none || is_wrapped))
}

impl Sdk {
    /// By the marks that each generator leaves. None where there is none.
    pub(crate) fn of(tools: &[Arc<Entry>]) -> Option<Self> {
        const LOOKED_AT: usize = 50;
        tools.iter().take(LOOKED_AT).find_map(|tool| {
            let (meta, schema) = (&tool.value()["_meta"], &tool.value()["inputSchema"]);
            let is_from_fastmcp = meta.get("fastmcp").or(meta.get("_fastmcp")).is_some()
                || tool.json.text().contains("x-fastmcp-");
            if is_from_fastmcp {
                Some(Self::FastMcp)
            } else if is_from_python_sdk(tool) {
                Some(Self::Pydantic)
            } else {
                // Rust's and Go's generators name the dialect too, but they add a title or integer formats.
                let is_other = schema.get("title").is_some()
                    || ["\"uint", "\"int32", "\"int64"]
                        .iter()
                        .any(|it| tool.json.text().contains(it));
                let has_its_bounds = tool.json.text().contains("9007199254740991");
                ((schema["$schema"].is_string() || has_its_bounds) && !is_other)
                    .then_some(Self::Zod)
            }
        })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Pydantic => "the Python SDK",
            Self::FastMcp => "FastMCP",
            Self::Zod => "zod",
        }
    }
}

/// A fix, followed by how to do it in this SDK where we know.
pub(crate) fn with_recipe(fix: &str, task: Option<Task>, sdk: Option<Sdk>) -> String {
    let recipe = RECIPES
        .iter()
        .find(|(own, sdks, _)| Some(*own) == task && sdk.is_some_and(|sdk| sdks.contains(&sdk)));
    match recipe.zip(sdk) {
        Some(((.., code), sdk)) => format!("{fix} With {}: `{code}`", sdk.name()),
        None => fix.to_owned(),
    }
}

#[test]
fn every_recipe_stands_in_a_server_that_the_interoperability_run_starts() {
    let servers = [
        include_str!("../../interop/recipes.py"),
        include_str!("../../interop/recipes.js"),
    ]
    .concat();
    for (.., code) in RECIPES {
        assert!(servers.contains(code), "{code}");
    }
}
