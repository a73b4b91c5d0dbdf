//! Hands a server's sampling request to the model.

use serde_json::{Value, json};

use super::take_turn;
use crate::app::engine::Handle;
use crate::event::Failure;
use crate::llm::provider::Provider;
use crate::llm::{Conversation, Message};
use crate::session::{Question, QuestionId};

pub(crate) struct Sampling {
    question: QuestionId,
    provider: Provider,
    conversation: Conversation,
}

fn words_of(message: &Value) -> Option<String> {
    let content = &message["content"];
    let blocks = content
        .as_array()
        .map_or(std::slice::from_ref(content), Vec::as_slice);
    Some(
        blocks
            .iter()
            .map(|block| block["text"].as_str())
            .collect::<Option<Vec<_>>>()?
            .join("\n"),
    )
}

impl Sampling {
    pub(crate) fn of(provider: &Provider, question: &Question) -> Result<Self, &'static str> {
        let params = question.params.value();
        let message = |message: &Value| {
            let words = words_of(message)?;
            Some(if message["role"] == "assistant" {
                provider.said(&words)
            } else {
                Message::User(words)
            })
        };
        let messages = params["messages"]
            .as_array()
            .and_then(|messages| messages.iter().map(message).collect::<Option<Vec<_>>>());
        let conversation = Conversation {
            system: params["systemPrompt"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
            tools: Vec::new(),
            messages: messages
                .filter(|_| params.get("tools").is_none())
                .ok_or("only a sampling request of text, without tools, can go to the model")?,
            max_tokens: params["maxTokens"].as_u64(),
        };
        Ok(Self {
            question: question.id,
            provider: provider.clone(),
            conversation,
        })
    }

    /// Answers the server once the model has, unless the question is withdrawn first. After a failure it is still open.
    pub(crate) async fn run(self, server: &Handle) -> Result<(), Failure> {
        let question = self.question;
        let turn = tokio::select! {
            turn = take_turn(&self.provider, &self.conversation, server, |_| {}) => turn?,
            _ = server.until(move |client| client.unanswered(question).is_none().then_some(())) => return Ok(()),
        };
        let reason = if turn.is_cut { "maxTokens" } else { "endTurn" };
        let answer = json!({ "role": "assistant", "content": { "type": "text", "text": turn.words }, "model": self.provider.model, "stopReason": reason });
        server.command(move |client| client.answer(question, answer));
        Ok(())
    }
}
