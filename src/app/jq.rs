//! Runs a jq filter on a result's data.

use std::sync::OnceLock;

use jaq_core::load::{Arena, Error, File, Loader};
use jaq_core::{Compiler, Ctx, Filter, Vars, data};
use jaq_json::Val;

use crate::protocol::Json;

/// A filter such as `repeat(.)` never ends.
const MAX_OUTPUT: usize = 64 << 20;

/// Data that is parsed once, however many filters run on it.
pub(crate) struct Input {
    data: Json,
    parsed: OnceLock<Result<Val, String>>,
}

fn compile(code: &str) -> Result<Filter<data::JustLut<Val>>, String> {
    let (arena, definitions) = (
        Arena::default(),
        jaq_core::defs()
            .chain(jaq_std::defs())
            .chain(jaq_json::defs()),
    );
    let modules = Loader::new(definitions)
        .load(&arena, File { code, path: () })
        .map_err(|errors| {
            let expected = match errors.first() {
                Some((_, Error::Lex(found))) => found.first().map(|(what, _)| what.as_str()),
                Some((_, Error::Parse(found))) => found.first().map(|(what, _)| what.as_str()),
                _ => None,
            };
            format!("expected {}", expected.unwrap_or("a filter"))
        })?;
    let functions = jaq_core::funs()
        .chain(jaq_std::funs())
        .chain(jaq_json::funs());
    Compiler::default()
        .with_funs(functions)
        .compile(modules)
        .map_err(|errors| {
            let unknown = errors
                .iter()
                .flat_map(|(_, found)| found)
                .map(|(name, kind)| format!("there is no {} {name}", kind.as_str()));
            unknown.collect::<Vec<_>>().join("; ")
        })
}

/// Why a filter cannot be run.
pub(crate) fn problem(code: &str) -> Option<String> {
    compile(code).err()
}

impl Input {
    pub(crate) fn of(data: Json) -> Self {
        Self {
            data,
            parsed: OnceLock::new(),
        }
    }

    /// The filter's one output, or else a list of all of them.
    pub(crate) fn run(&self, code: &str) -> Result<Json, String> {
        let parse = || {
            jaq_json::read::parse_single(self.data.text().as_bytes())
                .map_err(|error| error.to_string())
        };
        let (filter, input) = (compile(code)?, self.parsed.get_or_init(parse).clone()?);
        let (mut outputs, mut bytes) = (Vec::new(), 0);
        for output in filter.id.run((
            Ctx::<data::JustLut<Val>>::new(&filter.lut, Vars::new([])),
            input,
        )) {
            let output = output
                .map_err(|stop| {
                    stop.get_err()
                        .map_or("the filter halted".into(), |error| error.to_string())
                })?
                .to_string();
            bytes += output.len() + size_of::<String>();
            if bytes > MAX_OUTPUT {
                return Err(format!(
                    "the filter gives more than {} MiB",
                    MAX_OUTPUT >> 20
                ));
            }
            outputs.push(output);
        }
        let text = if outputs.len() == 1 {
            outputs.concat()
        } else {
            format!("[{}]", outputs.join(","))
        };
        Json::parse(text).map_err(|error| format!("the filter's output is not JSON: {error}"))
    }
}
