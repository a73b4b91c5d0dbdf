//! Asks a provider's count-tokens API what the definitions cost.

use std::sync::Arc;

use anyhow::{Result, bail};
use serde_json::{Value, json};
use url::Url;

use super::http::{KeyHeader, Service, key_in, naming_the_tool};
use super::{Conversation, Message, Tool, callable_name, messages, responses, text};
use crate::cost::Family;
use crate::event::{Cause, Failure};
use crate::protocol::Entry;
use crate::protocol::json::each;
use crate::secrets::Secrets;

/// The key for `--exact-url`. A provider's own variable never goes to another address.
const GATEWAY_KEY: &str = "MCPLOUPE_EXACT_KEY";

const MAX_PAGES: usize = 50;

pub(crate) struct Counter {
    family: Family,
    model: Option<String>,
    service: Service,
}

/// The short numbers in a model's id. A longer one is a date.
fn version(id: &str) -> Vec<u32> {
    id.split(['-', '.'])
        .filter(|part| part.len() <= 2)
        .filter_map(|part| part.parse().ok())
        .collect()
}

/// The newest general model of a family that is still served.
fn newest(family: Family, listed: &[Value]) -> Option<String> {
    let now = jiff::Timestamp::now().to_string();
    let is_served = |model: &&Value| {
        model["lifecycle"] != "retired"
            && model["shutdown_date"]
                .as_str()
                .is_none_or(|date| date > now.as_str())
    };
    let ids: Vec<&str> = listed
        .iter()
        .filter(is_served)
        .map(|model| text(model.get("id").unwrap_or(&model["name"])).trim_start_matches("models/"))
        .collect();
    let is_number = |rest: &str| {
        rest.chars()
            .all(|letter| letter.is_ascii_digit() || letter == '.')
    };
    let fits = |id: &&&str| match family {
        Family::Claude47 => id.starts_with("claude") && version(id) >= vec![4, 7],
        Family::Claude46 => id.starts_with("claude") && version(id) < vec![4, 7],
        Family::Gpt => id.strip_prefix("gpt-").is_some_and(is_number),
        Family::Gemini => id
            .strip_prefix("gemini-")
            .and_then(|rest| rest.strip_suffix("-flash"))
            .is_some_and(is_number),
    };
    let only = ids.first().filter(|_| ids.len() == 1);
    ids.iter()
        .filter(fits)
        .max_by_key(|id| version(id))
        .or(only)
        .map(|id| (*id).to_owned())
}

impl Counter {
    pub(crate) fn new(
        family: Family,
        model: Option<String>,
        gateway: Option<&Url>,
        secrets: &Secrets,
    ) -> Result<Self> {
        let (origin, variable, header, root) = match family {
            Family::Claude47 | Family::Claude46 => (
                "https://api.anthropic.com",
                "ANTHROPIC_API_KEY",
                KeyHeader::Anthropic,
                "v1",
            ),
            Family::Gpt => (
                "https://api.openai.com",
                "OPENAI_API_KEY",
                KeyHeader::Bearer,
                "v1",
            ),
            Family::Gemini => (
                "https://generativelanguage.googleapis.com",
                "GEMINI_API_KEY",
                KeyHeader::Google,
                "v1beta",
            ),
        };
        let (origin, variable) = gateway.map_or((origin, variable), |url| {
            (url.as_str().trim_end_matches('/'), GATEWAY_KEY)
        });
        let Some(key) = key_in(variable, secrets) else {
            bail!("--exact needs a key in {variable}")
        };
        Ok(Self {
            family,
            model,
            service: Service::new(
                Url::parse(&format!("{origin}/{root}"))?,
                header,
                Some(key),
                secrets,
            )?,
        })
    }

    /// The model, and what the tools add to a one-word message, the provider's preamble included.
    pub(crate) async fn count(&self, tools: &[Arc<Entry>]) -> Result<(String, usize), Failure> {
        let model = match &self.model {
            Some(model) => model.clone(),
            None => self.listed_model().await.map_err(|failure| {
                Failure::new(
                    failure.cause,
                    format!("{failure}; --exact-model names a model"),
                )
            })?,
        };
        let tool = |tool: &Arc<Entry>| Tool {
            name: callable_name(&tool.key),
            description: tool.description().to_owned(),
            schema: tool.value()["inputSchema"].clone(),
        };
        let tools: Vec<Tool> = tools
            .iter()
            .filter(|tool| tool.problem.is_none())
            .map(tool)
            .collect();
        let with = self
            .ask(&model, &tools)
            .await
            .map_err(|failure| naming_the_tool(failure, &tools))?;
        let without = self.ask(&model, &[]).await?;
        Ok((model, with.saturating_sub(without)))
    }

    async fn listed_model(&self) -> Result<String, Failure> {
        let (mut url, mut listed) = (self.service.address("models"), Vec::new());
        for _ in 0..MAX_PAGES {
            let page = self.service.json(&url, None).await?;
            listed.extend(each(&page["data"]).chain(each(&page["models"])).cloned());
            let next = if page["has_more"] == true {
                ("after_id", text(&page["last_id"]))
            } else {
                ("pageToken", text(&page["nextPageToken"]))
            };
            if next.1.is_empty() {
                break;
            }
            url = self.service.address("models");
            url.query_pairs_mut().append_pair(next.0, next.1);
        }
        newest(self.family, &listed).ok_or_else(|| {
            self.service.failure(
                Cause::Unusable,
                format!("lists no model of {}", self.family.name()),
            )
        })
    }

    async fn ask(&self, model: &str, tools: &[Tool]) -> Result<usize, Failure> {
        let conversation = Conversation {
            tools: tools.to_vec(),
            messages: vec![Message::User("Hi".into())],
            ..Conversation::default()
        };
        let counted = |mut body: Value| {
            if let Some(members) = body.as_object_mut() {
                members.retain(|key, _| matches!(key.as_str(), "messages" | "input" | "tools"));
            }
            body["model"] = model.into();
            body
        };
        let (path, body) = match self.family {
            Family::Claude47 | Family::Claude46 => (
                "messages/count_tokens".to_owned(),
                counted((messages::SHAPE.body)(&conversation)),
            ),
            Family::Gpt => (
                "responses/input_tokens".to_owned(),
                counted((responses::SHAPE.body)(&conversation)),
            ),
            // The compatible endpoint cannot count.
            Family::Gemini => {
                let mut request = json!({ "model": format!("models/{model}"), "contents": [{ "role": "user", "parts": [{ "text": "Hi" }] }] });
                if !tools.is_empty() {
                    let declared: Value = tools.iter().map(|tool| json!({ "name": tool.name, "description": tool.description, "parametersJsonSchema": tool.schema })).collect();
                    request["tools"] = json!([{ "functionDeclarations": declared }]);
                }
                (
                    format!("models/{model}:countTokens"),
                    json!({ "generateContentRequest": request }),
                )
            }
        };
        let answer = self
            .service
            .json(&self.service.address(&path), Some(&body))
            .await?;
        let count = answer["input_tokens"]
            .as_u64()
            .or(answer["totalTokens"].as_u64());
        count
            .map(|count| count as usize)
            .ok_or_else(|| self.service.failure(Cause::Unusable, "gave no count"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_is_the_newest_model_of_the_family_that_is_still_served() {
        let mut listed = [
            "claude-opus-4-7",
            "claude-sonnet-4-5-20250929",
            "gpt-5.2",
            "gpt-6-audio",
            "gpt-4.1",
        ]
        .map(|id| json!({ "id": id }))
        .to_vec();
        listed.push(json!({ "id": "claude-opus-4-6", "lifecycle": "retired" }));
        listed.push(json!({ "id": "gpt-7", "shutdown_date": "2020-01-01" }));
        listed[2]["shutdown_date"] = "2999-01-01".into();
        assert_eq!(
            newest(Family::Claude47, &listed).unwrap(),
            "claude-opus-4-7"
        );
        assert_eq!(
            newest(Family::Claude46, &listed).unwrap(),
            "claude-sonnet-4-5-20250929"
        );
        assert_eq!(newest(Family::Gpt, &listed).unwrap(), "gpt-5.2");
        assert_eq!(newest(Family::Gemini, &listed), None);
    }
}
